"""The hf: back end, on tiny random models and once on a real one."""

import json
import logging
import os
import shutil
import subprocess
import sys
import threading
import weakref
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import torch
from huggingface_hub import constants as hub_constants
from huggingface_hub import file_download
from huggingface_hub.utils import are_progress_bars_disabled
from safetensors.torch import load_file, save_file
from tiny_model import COMMIT, SMOLLM2, build
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import CONFIG_MAPPING, AutoConfig, AutoModelForCausalLM, AutoTokenizer, TokenizersBackend
from transformers.models.llama import modeling_llama
from transformers.utils import logging as transformers_logging

from longrule import store
from longrule.backends.hf import HuggingFaceBackend, fingerprint
from longrule.backends.hf.checkpoint import Checkpoint
from longrule.backends.hf.device import choose_dtype
from longrule.backends.hf.quiet import quiet
from longrule.backends.hf.vocabulary import Vocabulary, own_tokenizer
from longrule.core.backend import Request
from longrule.core.errors import LongruleError, SampleError, UsageError
from longrule.core.options import RunOptions
from longrule.store.settings import differences

# It holds the padding token, 2, as every chat prompt does.
PROMPT = [1, 4093, 198, 2, *range(500, 520)]


def backend(model, **options):
    return HuggingFaceBackend(str(model), RunOptions(**{"device_map": "cpu", **options}))


def started(model, **options):
    result = backend(model, **options)
    result.start(32)
    return result


def request(ids=PROMPT, budget=8, text=""):
    return Request(message=text, prefix="", text=text, ids=lambda: list(ids), max_tokens=budget)


def edit(path, **changes):
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


def config_only(folder, model_type, **settings):
    (folder / "config.json").write_text(json.dumps({"model_type": model_type, **settings}))
    return folder


def argmax_loop(folder, steps):
    model, ids = AutoModelForCausalLM.from_pretrained(folder), list(PROMPT)
    with torch.no_grad():
        for _ in range(steps):
            ids.append(int(model(torch.tensor([ids])).logits[0, -1].argmax()))
    return ids[len(PROMPT) :]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return build(tmp_path_factory.mktemp("tiny"), window=64)


@pytest.fixture(scope="module")
def tokenizer(tiny):
    return AutoTokenizer.from_pretrained(tiny)


@pytest.fixture(scope="module")
def running(tiny):
    return started(tiny)


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "model")


# Decoding


def test_decoding_is_greedy_whatever_the_checkpoint_says(folder, tokenizer, capfd):
    expected = argmax_loop(folder, 12)
    edit(
        folder / "generation_config.json",
        do_sample=True,
        temperature=5.0,
        num_beams=3,
        repetition_penalty=0.01,
        no_repeat_ngram_size=1,
        suppress_tokens=expected[:1],
        begin_suppress_tokens=expected[:1],
        bad_words_ids=[expected[1:2]],
        sequence_bias=[[[77], 100.0]],
        forced_eos_token_id=2,
        min_new_tokens=50,
        max_time=1e-9,
        stop_strings=[tokenizer.decode(expected[2])],
        return_dict_in_generate=True,
    )
    capfd.readouterr()
    reply = started(folder).complete(request(budget=12))
    assert reply.text == tokenizer.decode(expected)
    assert (reply.finish, reply.prompt_tokens, reply.output_tokens) == ("length", len(PROMPT), 12)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("owner", ["checkpoint", "tokenizer"])
def test_an_end_token_stops_the_reply_even_as_the_last_of_the_budget(folder, tokenizer, owner):
    expected = argmax_loop(folder, 4)
    if owner == "checkpoint":
        edit(folder / "generation_config.json", eos_token_id=[2, expected[3]], min_new_tokens=8)
    else:
        (folder / "special_tokens_map.json").unlink()
        edit(folder / "tokenizer_config.json", eos_token=tokenizer.convert_ids_to_tokens(expected[3]))
    model = started(folder)
    for budget in (4, 8):
        reply = model.complete(request(budget=budget))
        assert (reply.text, reply.finish, reply.output_tokens) == (tokenizer.decode(expected[:3]), "stop", 4)


def test_the_model_gets_the_ids_unchanged_and_computes_one_row_of_logits(running):
    seen, rows = [], []
    embed, head = running.model.get_input_embeddings(), running.model.get_output_embeddings()
    with (
        embed.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].tolist())),
        head.register_forward_pre_hook(lambda _, inputs: rows.append(inputs[0].shape[1])),
    ):
        running.complete(request(budget=3))
    assert seen[0] == [PROMPT]
    assert rows == [1, 1, 1]


def test_reply_keeps_its_leading_space_and_reasoning_markup(tmp_path):
    pieces = Tokenizer(models.WordLevel({"<unk>": 0, "▁a": 1, "▁42": 2, "▁.": 3}, "<unk>"))
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    saved = TokenizersBackend(tokenizer_object=pieces, eos_token="</s>")
    saved.add_special_tokens({"extra_special_tokens": ["<think>", "</think>"]})
    saved.save_pretrained(tmp_path)
    ids = saved.convert_tokens_to_ids(["▁42", "<think>", "▁a", "</think>", "▁.", "</s>"])
    vocabulary = Vocabulary(own_tokenizer(Checkpoint(str(tmp_path), None, False), None), set(), None)
    assert vocabulary.reply_text(ids) == " 42<think> a</think> ."


def test_real_model_finds_a_needle(tokenizer):
    noise = "The grass is green. The sky is blue. The sun is yellow. Here we go. " * 4
    message = f"{noise}The magic number for otter is 4817263. {noise}What is the magic number for otter?"
    turn = [{"role": "user", "content": message}]
    text = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
    ids = tokenizer.encode(text + "The magic number for otter is", add_special_tokens=False)
    model = started(SMOLLM2, revision=COMMIT)
    info, reply = model.describe(), model.complete(request(ids, 12))
    model.close()
    assert (info.window, info.tokenizer, info.build["revision"]) == (8192, SMOLLM2, COMMIT)
    assert reply.text.startswith(" 4817263")
    assert reply.prompt_tokens == len(ids)


# The window

YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32768}
LINEAR = {"type": "linear", "factor": 4.0}


@pytest.mark.parametrize(
    ("model_type", "settings", "window"),
    [
        ("gpt2", {"n_positions": 1000}, 1000),
        ("gpt2", {"n_positions": 1000, "rope_scaling": LINEAR}, 1000),
        ("mpt", {"max_seq_len": 3000}, 3000),
        ("bloom", {}, None),
        ("qwen2", {"max_position_embeddings": 32768, "rope_scaling": YARN}, 131072),
        ("qwen2", {"max_position_embeddings": 131072, "rope_scaling": YARN}, 131072),
        ("llama", {"max_position_embeddings": 4096, "rope_scaling": LINEAR}, 16384),
        ("llama", {"max_position_embeddings": 16384, "rope_scaling": LINEAR}, 16384),
        ("mistral3", {"text_config": {"max_position_embeddings": 5000, "num_hidden_layers": 1}}, 5000),
    ],
)
def test_window_is_read_from_the_config_alone(tmp_path, model_type, settings, window):
    assert (
        backend(config_only(tmp_path, model_type, **settings), attention="eager").describe().window == window
    )


def test_window_holds_prompt_and_budget_exactly(tiny, running):
    assert running.complete(request([9] * 60, 4)).prompt_tokens == 60
    with pytest.raises(SampleError, match=r"61 tokens.*64.*--beyond-window") as caught:
        running.complete(request([9] * 61, 4))
    assert caught.value.cause == "too_long"
    assert started(tiny, beyond_window=True).complete(request([9] * 200, 2)).prompt_tokens == 200


def test_learned_positions_cannot_go_beyond(tmp_path):
    model = started(build(tmp_path, window=32, model_type="gpt2"), beyond_window=True)
    assert model.complete(request(budget=8)).output_tokens == 8
    with pytest.raises(SampleError, match="fixed table"):
        model.complete(request(budget=9))
    with pytest.raises(UsageError, match="--beyond-window cannot work"):
        backend(tmp_path, beyond_window=True).start(33)


def test_dynamic_rope_does_not_remember_the_previous_prompt(folder):
    edit(folder / "config.json", rope_parameters={"rope_type": "dynamic", "factor": 8.0, "rope_theta": 100.0})
    model = started(folder, beyond_window=True)
    first = model.complete(request(range(500, 600)))
    model.complete(request(range(500, 1500), 1))
    assert model.complete(request(range(500, 600))).text == first.text


# YaRN


def test_yarn_changes_frequencies_logits_and_window(tiny, running):
    stretched = started(tiny, yarn=4)
    before, after = (each.model.model.rotary_emb.inv_freq for each in (running, stretched))
    assert after[-1] == pytest.approx(before[-1] / 4)
    logits = [each.model(torch.tensor([PROMPT])).logits for each in (running, stretched)]
    assert not torch.allclose(*logits, atol=0.01)
    assert stretched.describe().window == 256
    assert stretched.describe().build["rope"]["rope_type"] == "yarn"
    assert stretched.complete(request([9] * 250, 6)).prompt_tokens == 250
    assert backend(tiny, yarn=4, yarn_original=32).describe().window == 128


def test_yarn_stretches_only_the_layers_that_see_far(tmp_path):
    layers = ["sliding_attention", "full_attention"]
    build(tmp_path, window=64, model_type="gemma3_text", head_dim=8, num_hidden_layers=2, layer_types=layers)
    info = started(tmp_path, yarn=2).describe()
    assert [info.build["rope"][layer]["rope_type"] for layer in layers] == ["default", "yarn"]
    assert info.window == 128


@pytest.mark.parametrize("fault", ["other frequencies", "never applied"])
def test_yarn_that_the_model_ignores_is_refused(tiny, monkeypatch, fault):
    if fault == "never applied":
        monkeypatch.setattr(modeling_llama, "apply_rotary_pos_emb", lambda q, k, *_: (q, k))
    else:
        original = modeling_llama.LlamaRotaryEmbedding.__init__
        plain = AutoConfig.from_pretrained(tiny)
        monkeypatch.setattr(
            modeling_llama.LlamaRotaryEmbedding, "__init__", lambda x, **_: original(x, plain)
        )
    with pytest.raises(UsageError, match="did not take effect"):
        started(tiny, yarn=4)


def test_yarn_needs_rope_and_replaces_another_scaling_only_on_purpose(tmp_path):
    with pytest.raises(UsageError, match="has none"):
        backend(config_only(tmp_path, "gpt2"), yarn=2).describe()
    config_only(tmp_path, "llama", rope_scaling=LINEAR, num_hidden_layers=1)
    with pytest.raises(UsageError, match="--yarn-original"):
        backend(tmp_path, yarn=2).describe()
    info = backend(tmp_path, yarn=2, yarn_original=1000).describe()
    assert info.window == 2000
    assert "replaces" in info.warnings[0]


def test_yarn_shrinks_a_window_only_on_purpose(tmp_path):
    config_only(tmp_path, "qwen2", max_position_embeddings=32768, rope_scaling=YARN, num_hidden_layers=1)
    assert "--yarn above 4" in backend(tmp_path).describe().window_fix
    with pytest.raises(UsageError, match=r"shrink.*131,072.*above 4, or add --yarn-original 32768"):
        backend(tmp_path, yarn=2).describe()
    assert backend(tmp_path, yarn=8).describe().window == 262144
    assert backend(tmp_path, yarn=2, yarn_original=32768).describe().window == 65536


@pytest.mark.skipif("gemma4_text" not in CONFIG_MAPPING, reason="This transformers has no Gemma 4.")
@pytest.mark.parametrize("original", [None, 1000])
def test_yarn_on_gemma_4_is_refused_before_loading(tmp_path, original):
    with pytest.raises(UsageError, match=r"none that can be rescaled\. Drop --yarn\.$"):
        backend(config_only(tmp_path, "gemma4_text"), yarn=2, yarn_original=original).describe()


# What identifies a model


def test_build_says_what_was_loaded(tiny, running):
    assert running.describe().build["attention"] == running.model.config._attn_implementation == "sdpa"
    assert running.describe().build["dtype"] == "float32"
    other = started(tiny, dtype="bfloat16", attention="eager")
    assert (other.model.dtype, other.model.config._attn_implementation) == (torch.bfloat16, "eager")
    assert other.describe().build | {"dtype": "float32", "attention": "sdpa"} == running.describe().build


def test_a_run_that_recorded_the_batched_fast_path_has_the_same_protocol():
    folder = Path(__file__).parents[1] / "release/golden/1bc4391/runs/grid"
    new = store.read_manifest(folder).protocol
    assert differences(new.model_copy(update={"decoding": new.decoding | {"fast_path": True}}), new) == []


def test_auto_dtype_is_the_checkpoints_own_except_on_the_cpu():
    config = AutoConfig.for_model("llama", dtype="bfloat16")
    assert [choose_dtype("auto", device, config) for device in ("cpu", "cuda")] == ["float32", "bfloat16"]


@pytest.mark.parametrize("read_whole", [1 << 30, 1 << 16])
def test_fingerprint_follows_content_not_place_or_time(tiny, folder, monkeypatch, read_whole):
    def identity(path):
        return backend(path).describe().build["fingerprint"]

    monkeypatch.setattr(fingerprint, "_READ_WHOLE", read_whole)
    os.utime(folder / "model.safetensors", (0, 0))
    (folder / "README.md").write_text("notes")
    seen = [identity(folder)]
    assert seen == [identity(tiny)]
    weights = load_file(folder / "model.safetensors")
    weights["model.layers.0.self_attn.q_proj.weight"] = weights["model.layers.0.self_attn.q_proj.weight"] * 2
    save_file(weights, folder / "new", metadata={"format": "pt"})
    (folder / "new").replace(folder / "model.safetensors")
    seen.append(identity(folder))
    edit(folder / "config.json", rms_norm_eps=0.1)
    assert len({*seen, identity(folder)}) == 3


def test_offline_and_without_torch_a_dry_run_works_and_start_names_the_extra(tiny):
    script = f"""
import sys
sys.modules["torch"] = sys.modules["accelerate"] = None
from longrule import store
from longrule.backends.hf import HuggingFaceBackend
from longrule.core.errors import LongruleError
from longrule.core.options import ModelOptions
model = HuggingFaceBackend({SMOLLM2!r}, ModelOptions(yarn=2, revision={COMMIT!r}))
print(model.describe().window)
try:
    model.start(4096)
except LongruleError as error:
    print(error)
"""
    backend(SMOLLM2, revision=COMMIT).describe()  # Warms the cache.
    env = {**os.environ, "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=env)
    assert done.stderr == ""
    assert done.stdout.startswith("16384\n")
    assert 'pip install ".[hf]"' in done.stdout


# Failures


@pytest.mark.parametrize(
    "error",
    [
        lambda: torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 16.00 GiB"),
        lambda: RuntimeError("MPS backend out of memory (MPS allocated: 17 GB)"),
        lambda: RuntimeError("Invalid buffer size: 64.00 GB"),
        lambda: torch.empty(1 << 60, dtype=torch.uint8),
        MemoryError,
    ],
)
def test_out_of_memory_frees_memory_and_spoils_one_sample_only(running, error):
    held = []

    def fail(_, inputs):
        held.append(weakref.ref(inputs[0]))
        raise error()

    with (
        running.model.lm_head.register_forward_pre_hook(fail),
        pytest.raises(SampleError, match=r"24 tokens.*--dtype bfloat16") as caught,
    ):
        running.complete(request())
    assert caught.value.cause == "out_of_memory"
    assert held[0]() is None
    assert running.complete(request()).output_tokens == 8


def test_out_of_memory_while_loading_stops_the_run(tiny, monkeypatch):
    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", lambda *_, **__: torch.empty(1 << 58))
    with pytest.raises(LongruleError, match="Out of memory while loading") as caught:
        started(tiny)
    assert not isinstance(caught.value, SampleError)


def test_float16_overflow_is_an_error(tiny):
    model = started(tiny, dtype="float16")
    model.model.model.layers[0].mlp.down_proj.weight.data *= 30_000
    with pytest.raises(LongruleError, match=r"NaN.*--dtype bfloat16"):
        model.complete(request())


@pytest.mark.parametrize("token", [-1, 49152])
def test_ids_outside_the_vocabulary_are_refused(running, token):
    with pytest.raises(UsageError, match=f"token id {token}"):
        running.complete(request([5, token]))


def test_another_models_tokenizer_is_refused(tiny, tokenizer):
    text = "What is the special magic number for otter mentioned in the provided text?"
    ids = tokenizer.encode(text)
    model = started(tiny, tokenizer="another")
    assert model.complete(request(ids, 1, text)).output_tokens == 1
    with pytest.raises(UsageError, match="Drop --tokenizer"):
        model.complete(request([token + 1 for token in ids], 1, text))


def test_a_folder_without_a_tokenizer_needs_the_flag(tiny, folder, running):
    for path in folder.glob("*token*"):
        path.unlink()
    with pytest.raises(UsageError, match="--tokenizer"):
        started(folder)
    reply = started(folder, tokenizer=str(tiny / "tokenizer.json")).complete(request())
    assert reply.text == running.complete(request()).text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"num_hidden_layers": 2}, "would be random"),
        ({"intermediate_size": 48}, "would be random"),
        ({"quantization_config": {"quant_method": "homemade"}}, "quantised with homemade"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "not to generate text"),
        ({"model_type": "unheard_of"}, "unheard_of"),
    ],
)
def test_a_checkpoint_that_would_load_wrongly_is_refused(folder, change, message):
    edit(folder / "config.json", **change)
    with pytest.raises(LongruleError, match=message):
        started(folder)


def test_damaged_weights_are_one_line(folder):
    os.truncate(folder / "model.safetensors", 1000)
    with pytest.raises(LongruleError, match=r"^Cannot load [^\n]*$"):
        started(folder)


@pytest.mark.parametrize(
    ("model_type", "message"), [("t5", "encoder-decoder"), ("bert", "an encoder"), ("vit", "not generate")]
)
def test_unsuitable_models_are_refused(tmp_path, model_type, message):
    with pytest.raises(UsageError, match=message):
        backend(config_only(tmp_path, model_type)).describe()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device_map": "gpu"}, "not a device"),
        ({"device_map": "cuda:99"}, "finds no cuda:99"),
        ({"attention": "spda"}, "Did you mean 'sdpa'"),
        ({"attention": "someone/kernel"}, "--trust-remote-code"),
        ({"yarn_original": 32}, "without --yarn"),
    ],
)
def test_bad_options_name_the_fix(tiny, options, message):
    with pytest.raises(UsageError, match=message):
        started(tiny, **options)


def test_paths_that_hold_no_model(tiny, tmp_path):
    cases = {tmp_path: "no config.json", tmp_path / "gone": "no folder", tiny / "config.json": "is a file"}
    for path, message in cases.items():
        with pytest.raises(UsageError, match=message):
            backend(path).describe()


def test_remote_code_runs_only_on_request(folder, running, capsys):
    (folder / "custom.py").write_text(
        "from transformers import LlamaConfig, LlamaForCausalLM\n"
        "print('custom code ran')\n"
        "class Config(LlamaConfig):\n    model_type = 'custom_llama'\n"
        "class Model(LlamaForCausalLM):\n    config_class = Config\n"
    )
    classes = {"AutoConfig": "custom.Config", "AutoModelForCausalLM": "custom.Model"}
    edit(folder / "config.json", model_type="custom_llama", auto_map=classes)
    with pytest.raises(UsageError, match="--trust-remote-code"):
        backend(folder).describe()
    assert capsys.readouterr() == ("", "")
    custom = started(folder, trust_remote_code=True)
    assert custom.complete(request()).text == running.complete(request()).text
    assert custom.complete(replace(request(text="Hay. Which?"), shared=4)).cached_tokens is None
    assert capsys.readouterr().out == ""


class Hub(BaseHTTPRequestHandler):
    """Fails with the status and the error code that the model's name spells."""

    def do_HEAD(self):
        status, code = self.path.split("/")[1:3]
        self.send_response(int(status))
        self.send_header("X-Error-Code", code)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        url = file_download.hf_hub_url
        monkeypatch.setattr(
            file_download, "hf_hub_url", lambda *a, **k: url(*a, **k | {"endpoint": endpoint})
        )
        monkeypatch.setattr(hub_constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(hub_constants, "HF_HUB_OFFLINE", False)
        yield
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("401/GatedRepo", "is gated.*HF_TOKEN"),
        ("404/RepoNotFound", "neither a folder nor a model"),
        ("404/RevisionNotFound", "no revision 'v2'"),
        ("404/EntryNotFound", "no config.json"),
        ("not a name", "neither a folder nor a model"),
    ],
)
def test_hub_refusals_name_the_fix(hub, name, message):
    with pytest.raises(UsageError, match=message):
        backend(name, revision="v2").describe()


def test_offline_with_a_cold_cache(hub, monkeypatch):
    monkeypatch.setattr(hub_constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(LongruleError, match=r"not in the cache.*HF_HUB_OFFLINE"):
        backend("404/Unused").describe()


def test_quiet_lets_through_what_explains_a_slow_run():
    sources = ["integrations.hub_kernels", "quantizers.quantizer_mxfp4", "models.jamba", "generation.utils"]
    with quiet():
        heard = [logging.getLogger(f"transformers.{name}").isEnabledFor(logging.WARNING) for name in sources]
    assert heard == [True, True, True, False]


def test_offloaded_layers_are_told(tiny, monkeypatch, caplog):
    monkeypatch.setattr(
        modeling_llama.LlamaForCausalLM, "hf_device_map", {"a": 0, "b": "disk"}, raising=False
    )
    started(tiny)
    assert "offloaded (disk)" in caplog.text


def test_quiet_hides_the_loading_bars_for_a_while_and_never_the_downloads():
    def shown():
        return transformers_logging.is_progress_bar_enabled(), not are_progress_bars_disabled()

    before = shown()
    with quiet():
        assert shown() == (False, before[1])
    assert shown() == before
