"""SmolLM2 behind real servers. `-s` prints what each replied."""

import json
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest
from tiny_model import SMOLLM2

from longrule.backends.servers.llamacpp import LlamaCppBackend
from longrule.backends.servers.ollama import OllamaBackend
from longrule.cli import main
from longrule.core.backend import Request
from longrule.core.errors import SampleError
from longrule.core.options import RunOptions
from longrule.tokenizers import load_tokenizer

NEEDLE = "--tasks niah_single_1 --corpus builtin"
SHORT = f"{NEEDLE} --lengths 512 --samples 3"


def records(folder):
    lines = (Path(folder) / "records.jsonl").read_text().splitlines()
    found = sorted(map(json.loads, lines), key=lambda record: record["index"])
    for record in found:
        names = ("answers", "reply", "prompt_tokens", "counted_tokens", "problem")
        print({name: record[name] for name in names if record.get(name) is not None})
    return found


@pytest.fixture(scope="session")
def local(tmp_path_factory):
    """The records of `hf:` for a prefix mode."""

    @cache
    def run(prefix):
        out = tmp_path_factory.mktemp("hf")
        assert main([*f"run hf:{SMOLLM2} {SHORT} --prefix {prefix} --out".split(), str(out)]) == 0
        return records(out)

    return run


def run(cli, model, url, *more):
    outcome = cli(f"run {model} {SHORT} --base-url {url} --out run --json", *more)
    assert outcome.code == 0, outcome.err
    assert outcome.json["cells"][0]["scored"] == 3
    return records("run")


def replies(records):
    return [record["reply"].strip() for record in records]


def found(records):
    return [record["answers"][0] in record["reply"] for record in records]


def test_llamacpp_with_our_tokenizer_replies_as_hf_does(cli, llamacpp, local):
    served = run(cli, "llamacpp:smol", llamacpp, "--tokenizer", SMOLLM2)
    assert all(record["counted_tokens"] == record["prompt_tokens"] for record in served)
    assert replies(served) == replies(local("assistant"))
    assert all(found(served))


def test_llamacpp_needs_only_an_address_and_a_name(cli, llamacpp, local):
    served = run(cli, "llamacpp:smol", f"{llamacpp}/v1")
    assert all(record["counted_tokens"] == record["prompt_tokens"] for record in served)
    assert replies(served) == replies(local("assistant"))


def test_llamacpp_tells_its_control_tokens(llamacpp):
    with closing(LlamaCppBackend("smol", RunOptions(base_url=llamacpp))) as backend:
        served, own = backend.tokenizer(), load_tokenizer(SMOLLM2)
        assert (served.control_tokens, served.bos) == (own.control_tokens, own.bos)
        assert served.render("Hello") == own.render("Hello")


def test_llamacpp_refuses_another_models_tokenizer(cli, llamacpp):
    outcome = cli(
        f"run llamacpp:smol {SHORT} --base-url {llamacpp} --prompt base --tokenizer openai-community/gpt2"
    )
    assert outcome.code == 2
    assert "other ids" in outcome.err


def test_raw_ollama_replies_as_hf_does(cli, ollama, local):
    served = run(cli, "ollama:smol", ollama, "--tokenizer", SMOLLM2)
    assert replies(served) == replies(local("assistant"))


def test_ollama_chat_finds_the_needles_that_hf_finds(cli, ollama, local, encodings):
    # Ollama's template has no default system turn, so the wording may differ.
    assert found(run(cli, "ollama:smol", ollama)) == found(local("user"))


def test_transformers_serve_replies_as_hf_does(cli, transformers_serve, weights, local):
    served = run(cli, f"openai:{weights}", f"{transformers_serve}/v1", "--tokenizer", SMOLLM2)
    assert replies(served) == replies(local("user"))


def assert_unscored(outcome, cause):
    assert outcome.code == 1, outcome.err
    assert (outcome.json["cells"][0]["score"], outcome.json["cells"][0]["scored"]) == (None, 0)
    assert [record["problem"]["cause"] for record in records("run")] == [cause]


def test_an_overlong_prompt_on_llamacpp_gets_no_score(cli, llamacpp):
    command = f"run llamacpp:smol {NEEDLE} --lengths 2k --samples 1 --base-url {llamacpp} --out run --json"
    refused = cli(command)
    assert refused.code == 2
    assert "2,048" in refused.err and "1,024" in refused.err
    assert_unscored(cli(command, "--beyond-window"), "too_long")


@pytest.mark.parametrize("more", [(), ("--beyond-window",)])
def test_a_length_past_ollamas_window_is_refused(cli, ollama, more):
    outcome = cli(f"run ollama:smol {NEEDLE} --lengths 16k --base-url {ollama} --tokenizer {SMOLLM2}", *more)
    print(outcome.err)
    assert outcome.code == 2
    assert "16,384" in outcome.err and "8,192" in outcome.err


@pytest.mark.parametrize("tokenizer", [SMOLLM2, None])
def test_an_overlong_prompt_on_ollama_gets_no_reply(ollama, tokenizer):
    text = "The grass is green. " * 1200
    with closing(OllamaBackend("smol", RunOptions(base_url=ollama, tokenizer=tokenizer))) as backend:
        backend.describe()
        backend.use_tokenizer(load_tokenizer(SMOLLM2))
        backend.start(512)
        with pytest.raises(SampleError) as error:
            backend.complete(Request(text, "", text, list, 8))
    print(error.value)
    assert error.value.cause == "too_long"


def test_ollama_counts_cached_tokens_too(ollama):
    request = Request("The grass is green. " * 20, "", "", list, 2)
    with closing(OllamaBackend("smol", RunOptions(base_url=ollama))) as backend:
        backend.start(512)
        assert backend.complete(request).prompt_tokens == backend.complete(request).prompt_tokens > 100


def test_the_prompt_that_ollama_cuts_under_v1_gets_no_score(cli, ollama):
    command = f"run openai:plain {NEEDLE} --lengths 2k --samples 1 --base-url {ollama}/v1 --out run --json"
    outcome = cli(command, "--tokenizer", SMOLLM2)
    assert_unscored(outcome, "cut")
    assert "num_ctx" in outcome.err + outcome.out
