"""What we rely on in vLLM and SGLang. It runs on their mocks, or with `make test-running` on a real server."""

import os
from contextlib import closing

import pytest

from longrule.backends.servers.completions_tokenizer import CompletionsTokenizer
from longrule.core.backend import Request
from longrule.core.errors import SampleError, UsageError
from longrule.core.options import RunOptions
from longrule.core.tokenizer import PROBE
from longrule.runner.model import named_model

MODEL, URL = os.environ.get("LONGRULE_TEST_MODEL"), os.environ.get("LONGRULE_TEST_URL")


@pytest.fixture(params=[MODEL] if URL else ["vllm", "sglang"])
def backend(request):
    if not URL:
        yield request.getfixturevalue("rig")(request.param, window=1024).backend(tokenizer=None)
        return
    with closing(named_model(MODEL, RunOptions(base_url=URL)).backend) as real:
        yield real


def ask(backend, ids):
    return backend.complete(Request("", "", "", lambda: ids, 20))


def counting(backend, tokens):
    """A prompt that no model ends at once."""
    return backend.tokenize(", ".join(map(str, range(tokens))))[:tokens]


def test_it_tells_its_window_and_version(backend):
    info = backend.describe()
    assert info.window >= 1024 and info.environment["server_version"]


def test_it_reads_exactly_the_ids(backend):
    reply = ask(backend, counting(backend, 30))
    assert reply.prompt_tokens == 30 and 0 < reply.output_tokens <= 20
    assert bool(reply.system_fingerprint) or backend.scheme == "sglang"


def test_it_tokenizes_past_its_window_and_back(backend):
    assert backend.detokenize(backend.tokenize(PROBE)) == PROBE
    window = backend.describe().window
    assert len(counting(backend, window + 100)) == window + 100


def test_it_frames_a_message(backend):
    served = CompletionsTokenizer("served", backend).learn()
    text = served.render(PROBE)
    assert PROBE in text and any(token in text for token in served.control_tokens)
    assert served.encode(text) == backend.tokenize_chat([{"role": "user", "content": PROBE}], {})


def test_a_prompt_past_the_window_is_unscored(backend):
    with pytest.raises(SampleError, match="answered 400") as error:
        ask(backend, counting(backend, backend.describe().window + 100))
    assert error.value.cause == "too_long"


def test_a_reply_without_room_is_unscored(backend):
    with pytest.raises(SampleError) as error:
        ask(backend, counting(backend, backend.describe().window - 4))
    assert error.value.cause == "too_long"


def test_an_id_outside_the_vocabulary_stops_the_run(backend):
    with pytest.raises(UsageError, match="--tokenizer"):
        ask(backend, [2**20])
