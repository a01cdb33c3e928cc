"""`gate --quick`, on mocks of the servers and on tiny models with random weights."""

import math
import shlex
from contextlib import ExitStack

import pytest
import tiny_model
from huggingface_hub import hf_hub_download
from loopback import Answer, serve
from self_hosted_server import MOCKS, NAME
from tokenizers import Tokenizer

import longrule
from longrule.backends.hf import backend as hf
from longrule.core.errors import UsageError
from longrule.tokenizers import load_tokenizer

SMALL = "--quick --corpus builtin --tasks niah_single_1,vt --lengths 1k,2k --samples 3"
TINY = {"quick": True, "corpus": "builtin", "tasks": "niah_single_1", "lengths": "256,512", "samples": 2}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny_model.build(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def tokenizers(folder):
    path = hf_hub_download(tiny_model.SMOLLM2, "tokenizer.json", revision=tiny_model.COMMIT)
    return Tokenizer.from_file(path), load_tokenizer(str(folder))


@pytest.fixture
def server(tokenizers, monkeypatch):
    """Its model gives its one token 0.9, or `long` in prompts of over 1K. Returns its entry, and the mock."""
    monkeypatch.setattr("longrule.runner.model.load_tokenizer", lambda *_: tokenizers[1])

    def make(label, long=0.9, scheme="vllm", **settings):
        mock = MOCKS[scheme](**{"tokenizer": tokenizers[0], **settings})

        def handle(call):
            answer = mock(call)
            if long and isinstance(answer, dict) and (call.body or {}).keys() & {"logprobs", "n_probs"}:
                chance = long if len(call.body["prompt"]) > 1024 else 0.9
                top = {"a": math.log(chance), "b": math.log(1 - chance)}
                if scheme == "llamacpp":
                    others = [{"token": token, "logprob": value} for token, value in top.items()]
                    answer["completion_probabilities"] = [others[0] | {"top_logprobs": others}]
                else:
                    columns = {"tokens": ["a"], "token_logprobs": [top["a"]], "top_logprobs": [top]}
                    answer["choices"][0]["logprobs"] = columns
            return answer

        return f"{scheme}:{NAME} --base-url {stack.enter_context(serve(handle)).url} --label {label}", mock

    with ExitStack() as stack:
        yield make


def kl(q):
    return 0.9 * math.log(0.9 / q) + 0.1 * math.log(0.1 / (1 - q))


@pytest.mark.parametrize("scheme", ["vllm", "sglang", "llamacpp"])
def test_servers_are_ranked_on_the_same_prompts_and_nothing_is_written(cli, server, scheme, tmp_path):
    entries, mocks = zip(
        *(server(*each, scheme) for each in [("base", 0.9), ("far", 0.6), ("same", 0.9), ("near", 0.8)]),
        strict=True,
    )
    done = cli(f"gate {SMALL} --json --out gated", *entries)
    result = done.json
    assert done.code == 0 and "verdict" not in done.out and not list(tmp_path.iterdir())
    assert [(each["label"], each["rank"], each["drifts_from"]) for each in result["variants"]] == [
        ("same", 1, None),
        ("near", 2, 2048),
        ("far", 3, 2048),
    ]
    assert [row["drift"] for row in result["variants"][2]["lengths"]] == pytest.approx([0, kl(0.6)])
    assert len(mocks[0].read) == 6 and all(sorted(mock.read) == sorted(mocks[0].read) for mock in mocks)


def test_the_last_line_is_a_gate_that_runs(cli, server):
    entries = [server(f"v{number}", 0.9 - number / 20)[0] for number in range(5)]
    done = cli(f"gate {SMALL} --margin 3 --set vt.num_hops=2 --timeout 2m --out gated", *entries)
    assert done.code == 0 and "v1 drifts least, and is beyond noise first at 2K. v4 drifts most" in done.out
    program, *words = shlex.split(done.out.splitlines()[-1])
    assert (program, words[:5]) == ("longrule", ["gate", *entries[:4]])
    assert {"--margin", "--set", "gated"} < {*words} and not {"--quick", "--samples"} & {*words}
    assert cli(*words, "--dry-run").code == 0


def test_a_key_is_not_printed(cli, server):
    out = cli(f"gate {SMALL}", server("a")[0], server("b")[0], "--header", "X-Api-Key: sk-12345678").out
    assert "--header" in out and "sk-12345678" not in out


def test_a_failing_variant_does_not_lose_the_others(cli, server):
    down = {"/v1/models": Answer({}, 503)}
    entries = [
        server("base"),
        server("down", routes=down),
        server("silent", None),
        server("short", window=1500),
        server("good", 0.8),
    ]
    done = cli(f"gate {SMALL} --json --retries 0", *(entry for entry, _ in entries))
    good, down, silent, short = done.json["variants"]
    assert done.code == 1 and (good["label"], good["rank"], good["error"]) == ("good", 1, None)
    assert down["error"] and "no log-probabilities" in silent["error"] and "window" in short["error"]
    assert short["rank"] is None and [row["drift"] for row in short["lengths"]] == [0, None]


def test_one_limit_holds_for_all_and_a_dry_run_sends_nothing(cli, server):
    entries, mocks = zip(*map(server, "abc"), strict=True)
    ahead = cli(f"gate {SMALL} --json --dry-run", *entries).json
    assert ahead["samples"] == 18 and not any(mock.read for mock in mocks)
    done = cli(f"gate {SMALL} --json --max-tokens 21000", *entries)
    result = done.json
    assert (
        done.code == 1 and sum(len(ids) for mock in mocks for ids in mock.read) <= result["tokens"] <= 21000
    )
    assert result["shortlist"] == ["b"] and "--max-tokens" in result["variants"][1]["error"]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("openai:gpt-4o", "none of these"),
        ("ollama:smol", "none of these"),
        ("sglang:other", "one kind of back end"),
        ("--reasoning=100", "--no-reasoning"),
        ("--workers=2", "Drop --workers"),
    ],
)
def test_what_cannot_be_screened_is_refused_before_any_prompt(cli, server, more, cause):
    entries, mocks = zip(*map(server, "ab"), strict=True)
    done = cli(f"gate {SMALL}", *entries, more)
    assert done.code == 2 and cause in done.err and not any(mock.read for mock in mocks)


def test_other_tokens_or_prompts_are_refused_before_any_prompt(cli, server, tokenizers):
    other = Tokenizer.from_str(tokenizers[0].to_str())
    other.add_special_tokens(["<think>"])
    base, mock = server("base", scheme="llamacpp")
    variants = {
        "another tokenizer": server("v", scheme="llamacpp", tokenizer=other)[0],
        "other prompts": server("v", scheme="llamacpp")[0] + " --prefix user",
    }
    for cause, variant in variants.items():
        done = cli(f"gate {SMALL}", base, variant)
        assert done.code == 2 and cause in done.err and not mock.read
    with pytest.raises(UsageError, match="none of these"):
        longrule.gate(str.upper, str.lower, **TINY)


def test_eight_prompts_take_every_family_of_tasks(cli, server):
    entries = server("a")[0], server("b")[0]
    ahead = cli("gate --quick --corpus builtin --lengths 4k --dry-run --json", *entries).json
    assert ahead["samples"] == 16 and {"niah_single_1", "vt", "cwe", "fwe", "qa_1"} < {
        *ahead["protocol"]["tasks"]
    }


def test_a_cache_hook_shows_at_the_length_where_it_begins(folder):
    from transformers import AutoModelForCausalLM

    base, same, pressed = (AutoModelForCausalLM.from_pretrained(folder) for _ in range(3))
    tiny_model.compress_caches(pressed, over=300)
    result = longrule.gate({"base": base, "pressed": pressed, "same": same}, **TINY)
    assert [(each.label, each.drifts_from) for each in result.variants] == [("same", None), ("pressed", 512)]
    assert result.variants[0].drift == result.variants[1].lengths[0].drift == 0
    assert result.command is None and "gate without quick=True on base, same, pressed" in str(result)


def test_local_models_are_loaded_once_and_one_at_a_time(folder, tmp_path, monkeypatch):
    log, load, release = [], hf.load_model, hf.HuggingFaceBackend._release
    monkeypatch.setattr(hf, "load_model", lambda *given: log.append("load") or load(*given))
    monkeypatch.setattr(hf.HuggingFaceBackend, "_release", lambda self: log.append("free") or release(self))
    other = tiny_model.build(tmp_path / "other", seed=1)
    (variant,) = longrule.gate(f"hf:{folder}", f"hf:{other}", **TINY).variants
    assert log == ["load", "free"] * 2 and variant.drifts_from == 256
