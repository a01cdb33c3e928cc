from dataclasses import replace
from pathlib import Path

import pytest
from loopback import Answer
from self_hosted_server import END, MOCKS, NAME
from tokenizers import Tokenizer, models, pre_tokenizers

from longrule.backends.servers.completions import hub_name
from longrule.backends.servers.llamacpp import LlamaCppBackend
from longrule.core.errors import LongruleError, RetryError, SampleError, UsageError

ROUTES = dict.fromkeys(MOCKS, "/v1/completions") | {"llamacpp": "/completion", "ollama": "/api/generate"}
SETTINGS = {
    "vllm": "--max-model-len",
    "sglang": "--context-length",
    "trtllm": "--max_seq_len",
    "llamacpp": "--ctx-size",
    "ollama": "num_ctx",
}
every_server = pytest.mark.parametrize("scheme", MOCKS)


@every_server
@pytest.mark.parametrize("suffix", ["", "/v1", "/v1/"])
def test_a_server_tells_its_window_and_build(rig, scheme, suffix):
    served = rig(scheme)
    info = served.backend(base_url=served.server.url + suffix).describe()
    assert info.window == info.build.get("window") == (None if scheme == "trtllm" else 8192)
    assert SETTINGS[scheme] in info.window_fix
    assert info.remote and info.continues and info.decoding["greedy"]
    assert info.tokenizer == (None if scheme in ("llamacpp", "ollama") else NAME)
    assert info.environment["server_version"] == "1.2.3"
    assert "1.2.3" not in str(info.build) and "secret" not in str(info)


@every_server
def test_an_unknown_model_is_refused_with_those_that_are_served(rig, scheme):
    with pytest.raises(UsageError, match=f"no model 'other'. It serves: {NAME}"):
        rig(scheme).backend("other").describe()


@every_server
def test_another_kind_of_server_is_refused(rig, scheme):
    with pytest.raises(UsageError, match="--base-url"):
        rig(scheme, routes={"/v1/models": {"a": 1}, "/api/tags": {"a": 1}}).backend().describe()


@every_server
def test_decoding_is_explicit(rig, scheme):
    served = rig(scheme)
    reply = served.ask()
    assert (reply.text, reply.finish, reply.output_tokens) == (" 42", "stop", 5)
    assert reply.prompt_tokens == len(served.request().ids())
    fields = served.sent.get("options", served.sent)
    assert fields["temperature"] == fields["presence_penalty"] == fields["frequency_penalty"] == 0
    assert fields.get("repetition_penalty", fields.get("repeat_penalty")) == 1
    assert [fields[name] for name in ("max_tokens", "n_predict", "num_predict") if name in fields] == [20]
    assert reply.first_token_seconds == (0.25 if scheme in ("llamacpp", "ollama") else None)


@every_server
def test_extra_fields_reach_the_request(rig, scheme):
    served = rig(scheme)
    served.ask(extra_body='{"top_k": 7}')
    assert served.sent["top_k"] == 7


@every_server
@pytest.mark.parametrize("style", ["chat", "base"])
def test_the_model_reads_one_bos(rig, scheme, style):
    served = rig(scheme)
    served.started(prompt=style).complete(served.request(style=style))
    assert served.mock.read[-1][0] == 0 and served.mock.read[-1].count(0) == 1


@every_server
@pytest.mark.parametrize("text", ["<think>a</think>b", "<think>a</think>"])
@pytest.mark.parametrize("end", ["", END])
def test_thinking_tags_stay_and_the_end_of_turn_goes(rig, scheme, text, end):
    assert rig(scheme, text=text + end).ask().text == text


@every_server
def test_a_reply_that_fills_its_budget_is_returned(rig, scheme):
    assert rig(scheme, finish="length", written=20).ask().finish == "length"


@every_server
def test_a_reply_that_the_server_shortened_is_not(rig, scheme):
    with pytest.raises(SampleError, match=f"5 of 20 tokens.*{SETTINGS[scheme]}") as error:
        rig(scheme, finish="length").ask()
    assert error.value.cause == "too_long"


@every_server
def test_an_aborted_reply_is_retried(rig, scheme):
    with pytest.raises(RetryError, match="gave up"):
        rig(scheme, finish="abort").ask()


@every_server
def test_an_overflow_names_the_setting(rig, scheme):
    served = rig(scheme, window=1024)
    with pytest.raises(SampleError, match=SETTINGS[scheme]) as error:
        served.started().complete(served.request("word " * 2000))
    assert error.value.cause == "too_long"


BROKEN = [
    {},
    {"choices": [], "content": None, "response": None, "done": True},
    {"choices": [{"text": "4", "finish_reason": None}], "content": "4", "stop": False, "response": "4"},
    {"error": {"message": "engine dead"}},
    Answer(b'{"choices": [{"te'),
    Answer({"error": {"code": 503, "message": "Loading model"}}, 503),
    Answer(None),
]


@every_server
def test_a_broken_body_is_retried(rig, scheme):
    served = rig(scheme)
    backend = served.started()
    for answer in BROKEN:
        served.mock.routes[ROUTES[scheme]] = answer
        with pytest.raises(RetryError):
            backend.complete(served.request())


@pytest.mark.parametrize("scheme", ["vllm", "sglang", "llamacpp", "ollama"])
def test_another_models_tokenizer_is_refused(rig, scheme):
    other = Tokenizer(models.WordLevel({"?": 0, "a": 1}, "?"))
    other.pre_tokenizer = pre_tokenizers.Whitespace()
    with pytest.raises(UsageError, match="--tokenizer"):
        rig(scheme, tokenizer=other).started()


@pytest.mark.parametrize("scheme", ["vllm", "sglang", "llamacpp"])
def test_the_same_vocabulary_split_otherwise_is_accepted(rig, scheme):
    assert (
        rig(scheme, routes={"/tokenize": {"tokens": [7]}, "/v1/tokenize": {"tokens": [7]}}).ask().text
        == " 42"
    )


def test_an_unchecked_tokenizer_is_a_warning(rig):
    assert "cannot confirm" in rig("trtllm").backend().describe().warnings[0]
    assert not rig("trtllm").backend(tokenizer=None).describe().warnings


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("Qwen/Qwen3-8B", "Qwen/Qwen3-8B"),
        ("/cache/hub/models--meta-llama--Llama-3.1-8B/snapshots/0e9e39f", "meta-llama/Llama-3.1-8B"),
        ("/models/qwen", None),
        ("./qwen", None),
        ("qwen", None),
    ],
)
def test_hub_names(source, name):
    assert hub_name(source) == name


def test_an_adapter_has_the_window_and_tokenizer_of_its_base(rig):
    cards = [
        {"id": "base", "root": NAME, "max_model_len": 4096},
        {"id": "lora", "root": "a/b", "parent": "base"},
    ]
    info = rig("vllm", routes={"/v1/models": {"data": cards}}).backend("lora").describe()
    assert (info.window, info.tokenizer) == (4096, NAME)
    assert info.build == {"model": "lora", "root": "a/b", "base": NAME, "window": 4096}


@pytest.mark.parametrize("name", ["lora", "base:lora"])
def test_sglang_is_told_to_apply_an_adapter(rig, name):
    cards = [{"id": "base", "root": NAME}, {"id": "lora", "root": "a/b", "parent": "base"}]
    served = rig("sglang", routes={"/v1/models": {"data": cards}})
    served.ask(name=name)
    assert (served.sent["model"], served.sent["lora_path"]) == ("base", "lora")
    # The base model's scores under this name, from release 1bc4391, must not be added to.
    assert served.backend(name).describe().build["adapter"] == "a/b"
    served.ask(name="base")
    assert "lora_path" not in served.sent


@pytest.mark.parametrize("scheme", ["vllm", "sglang"])
def test_an_alias_over_a_folder_has_its_tokenizer(rig, ours, scheme):
    card = {"id": "alias", "root": ours.name if scheme == "vllm" else "alias"}
    routes = {"/v1/models": {"data": [card]}, "/server_info": {"tokenizer_path": ours.name}}
    assert rig(scheme, routes=routes).backend("alias").describe().tokenizer == ours.name


def test_usage_may_be_detailed_or_missing(rig):
    usage = {"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 4}}
    assert rig("vllm", patch={"usage": usage}).ask().cached_tokens == 4
    assert rig("ollama", patch={"prompt_eval_cached_count": 4}).ask().cached_tokens == 4
    assert rig("vllm", patch={"usage": None}).ask().prompt_tokens is None


def test_sglang_is_limited_by_its_pool_and_warns_of_truncation(rig):
    settings = {"max_total_num_tokens": 6000, "allow_auto_truncate": True, "quantization": "fp8"}
    routes = {"/server_info": Answer({}, 404), "/get_server_info": settings}
    info = rig("sglang", routes=routes).backend().describe()
    assert (info.window, info.shared_tokens) == (6000, 6000)
    assert (info.build["window"], info.build["quantization"]) == (8192, "fp8")
    assert "--allow-auto-truncate" in info.warnings[0]


@every_server
def test_sharing_changes_only_the_prompt_cache_of_llamacpp(rig, scheme):
    served = rig(scheme)
    served.ask()
    plain, backend = served.sent, served.started(share=6)
    backend.complete(served.request())
    assert served.sent == plain
    backend.complete(replace(served.request(), shared=10))
    assert served.sent == plain | ({"cache_prompt": True} if scheme == "llamacpp" else {})


def test_llamacpp_records_when_its_prompt_cache_is_on(rig):
    served = rig("llamacpp")
    served.ask()
    assert served.sent["cache_prompt"] is served.backend().describe().decoding["cache_prompt"] is False
    assert served.backend(share=6).describe().decoding["cache_prompt"] == "shared"


def test_llamacpp_lends_its_tokenizer(rig, ours):
    served = rig("llamacpp").backend(tokenizer=None).tokenizer()
    assert (served.bos, served.control_tokens) == (ours.bos, ours.control_tokens)
    assert served.encode("Hi <think>") == ours.encode("Hi <think>")
    assert served.render("Hi", enable_thinking=False).endswith("<think></think>")


def test_llamacpp_is_found_at_either_default_port(rig, monkeypatch):
    served, busy = rig("llamacpp"), rig("llamacpp", routes={"/v1/models": Answer(None)})
    monkeypatch.setattr(LlamaCppBackend, "service", replace(LlamaCppBackend.service, url=busy.server.url))
    monkeypatch.setattr("longrule.backends.servers.llamacpp._NEWER_PORT", served.server.server_port)
    with pytest.raises(RetryError):
        busy.backend().describe()
    assert not served.server.calls
    assert served.ask(base_url=None).text == " 42"
    served.mock.routes["/v1/models"] = Answer({}, 404)
    with pytest.raises(RetryError, match=busy.server.url):
        served.ask(base_url=None)


def test_the_claimed_length_is_the_models_and_not_the_servers(rig, cli):
    outcome = cli(f"{rig('llamacpp').command} --tasks niah_single_1 --lengths 512 --samples 1")
    assert outcome.json["claimed_length"] == 131072


def test_llamacpp_is_named_by_its_file_and_may_share_its_window(rig):
    routes = {"/v1/models": {"data": [{"id": "C:\\models\\small.gguf"}]}}
    info = rig("llamacpp", routes=routes).backend("small").describe()
    assert (info.build["model"], info.slots, info.shared_tokens) == ("small.gguf", 4, 8192)


@pytest.mark.parametrize(
    ("scheme", "patch", "cause"),
    [
        ("llamacpp", {"truncated": True}, "cut"),
        ("llamacpp", {"stop_type": "word"}, "rejected"),
        ("ollama", {"done": False}, "rejected"),
    ],
)
def test_a_reply_that_was_broken_off_is_unscored(rig, scheme, patch, cause):
    with pytest.raises(SampleError) as error:
        rig(scheme, patch=patch).ask()
    assert error.value.cause == cause


def test_a_loop_that_ollama_breaks_off_is_the_models_miss(rig):
    assert rig("ollama", patch={"done": False, "response": "It is" + " ..." * 31}).ask().finish == "length"


def test_llamacpp_retries_when_its_slots_crowd_each_other(rig):
    crowded = Answer({"error": {"code": 500, "message": "Context size has been exceeded."}}, 500)
    with pytest.raises(RetryError, match="-np 1"):
        rig("llamacpp", routes={"/completion": crowded}).ask()


@pytest.mark.parametrize("style", ["chat", "base"])
def test_ollama_gets_our_bos_if_it_adds_none(rig, style):
    served = rig("ollama", adds_bos=False)
    served.started().complete(served.request(style=style))
    assert served.mock.read[-1] == served.request(style=style).ids()


def test_ollama_gets_no_bos_that_only_the_template_writes(rig, ours, monkeypatch):
    monkeypatch.setattr(ours, "bos", None)
    served = rig("ollama")
    served.ask()
    assert served.mock.read[-1].count(0) == 1


@pytest.mark.parametrize("options", [{}, {"tokenizer": None}])
@pytest.mark.parametrize(("length", "context"), [(512, 4096), (4096, 5120), (8000, 8192)])
def test_ollama_gets_a_context_and_may_not_cut(rig, options, length, context):
    served = rig("ollama", shown={"parameters": 'num_ctx   2048\nstop      "."\nstop      "<|im_end|>"'})
    served.ask(length=length, **options)
    assert served.sent["truncate"] is served.sent["shift"] is False
    assert (served.sent["options"]["num_ctx"], served.sent["options"]["stop"]) == (context, [END])


@pytest.mark.parametrize("digest", ["abc123", "same weights under another name"])
def test_ollama_must_load_the_context(rig, digest):
    served = rig("ollama")
    served.mock.routes["/api/ps"] = {
        "models": [served.mock.entry() | {"digest": digest, "context_length": 2048}]
    }
    with pytest.raises(UsageError, match=r"2,048.*4,096"):
        served.started(4096)


def test_ollama_without_memory_stops_the_run(rig):
    full = Answer({"error": "model requires more system memory (40 GiB) than is available (8 GiB)"}, 500)
    with pytest.raises(LongruleError, match="--lengths") as error:
        rig("ollama", routes={"/api/generate": full}).started()
    assert not isinstance(error.value, SampleError)


def test_ollama_chats_without_a_tokenizer(rig):
    message = {"content": "42", "thinking": "Hm."}
    served = rig("ollama", shown={"system": "Be a pirate."}, patch={"message": message})
    info = served.backend(tokenizer=None).describe()
    assert (info.takes, info.continues, info.stand_in) == ("messages", False, "tiktoken:o200k_base")
    assert (info.build["digest"], info.build["quantization"]) == ("abc123", "Q4_K_M")
    assert "SYSTEM" in info.warnings[0]
    reply = served.ask(tokenizer=None)
    assert (reply.text, reply.thinking) == ("42", "Hm.")
    with pytest.raises(UsageError, match="--tokenizer"):
        served.backend(tokenizer=None, prompt="base").describe()


@pytest.mark.parametrize(
    ("family", "options", "think"),
    [
        ("qwen3", {}, None),
        ("qwen3", {"reasoning": "high"}, True),
        ("qwen3", {"no_reasoning": True}, False),
        ("gptoss", {"reasoning": "max"}, "high"),
        ("gptoss", {"no_reasoning": True}, "low"),
    ],
)
def test_ollama_is_told_whether_to_think(rig, family, options, think):
    served = rig("ollama", family=family)
    served.ask(tokenizer=None, **options)
    assert served.sent.get("think") == think


def test_ollama_refuses_reasoning_for_a_model_that_has_none(rig):
    with pytest.raises(UsageError, match="cannot think"):
        rig("ollama", shown={"capabilities": ["completion"]}).ask(tokenizer=None, reasoning="low")


@every_server
def test_a_run_is_scored_and_its_vt_prompt_ends_with_the_prefix(rig, cli, ours, scheme):
    served = rig(scheme)
    more = ("--tokenizer", ours.name) if scheme == "ollama" else ()
    outcome = cli(f"{served.command} --tasks niah_single_1,vt --lengths 1k --samples 1", *more)
    assert outcome.code == 0, outcome.err
    assert {cell["task"]: cell["score"] for cell in outcome.json["cells"]} == {"niah_single_1": 100, "vt": 0}
    assert sum(served.mock.decode(ids).endswith("they are: ") for ids in served.mock.read) == 1
    assert all(ids[0] == 0 and ids.count(0) == 1 for ids in served.mock.read)


def test_a_run_on_ollama_needs_only_an_address_and_a_name(rig, cli, encodings):
    outcome = cli(f"{rig('ollama').command} --tasks niah_single_1 --lengths 1k --samples 2")
    assert outcome.code == 0, outcome.err
    assert (outcome.json["cells"][0]["score"], outcome.json["protocol"]["prefix"]) == (100, "user")


@every_server
def test_a_length_past_the_window_is_refused_before_the_run(rig, cli, scheme):
    served = rig(scheme)
    outcome = cli(f"{served.command} --tasks vt --lengths 32k", *["--window", "8192"] * (scheme == "trtllm"))
    assert outcome.code == 2
    assert all(part in outcome.err for part in ("32,768", "8,192", SETTINGS[scheme]))
    assert not served.mock.read


def test_an_overflow_is_recorded_and_never_retried(rig, cli):
    served = rig("trtllm", window=512)
    outcome = cli(f"{served.command} --tasks niah_single_1 --lengths 1k --samples 1")
    assert (outcome.code, outcome.json["cells"][0]["score"]) == (1, None)
    assert (
        sum(call.path == "/v1/completions" and call.body["max_tokens"] == 128 for call in served.server.calls)
        == 1
    )
    assert "--max_seq_len" in Path("run/records.jsonl").read_text()


def test_a_run_does_not_resume_on_another_build(rig, cli):
    served = rig("sglang")
    command = f"{served.command} --tasks niah_single_1 --lengths 1k --samples"
    assert cli(command, 1).code == 0
    served.mock.read.clear()
    served.mock.routes["/server_info"] = {"model_path": NAME, "quantization": "fp8"}
    assert cli(command, 2).code == 2
    assert not served.mock.read


@every_server
def test_log_probabilities_come_in_one_form(rig, scheme):
    served, top = rig(scheme), {" 41": -2.5, " 42": -0.1, "never": None}
    others = [{"token": token, "logprob": value} for token, value in top.items()]
    steps = [{"token": " 42", "logprob": -0.1, "top_logprobs": others}]
    columns = {"tokens": [" 42"], "token_logprobs": [-0.1], "top_logprobs": [top]}
    field, served.mock.patch = {
        "llamacpp": ("n_probs", {"completion_probabilities": steps}),
        "ollama": ("top_logprobs", {"logprobs": steps}),
    }.get(scheme, ("logprobs", {"choices": [{"text": " 42", "finish_reason": "stop", "logprobs": columns}]}))
    backend = served.started()
    (step,) = backend.complete(replace(served.request(), top_logprobs=3)).logprobs
    assert (step.token, step.logprob, list(step.top.items())) == (" 42", -0.1, [(" 42", -0.1), (" 41", -2.5)])
    assert served.server.calls[-1].body[field] == 3
    served.mock.patch = {"completion_probabilities": "junk", "logprobs": [{"token": 1}]}
    assert backend.complete(served.request()).logprobs == ()
    assert field not in served.server.calls[-1].body
