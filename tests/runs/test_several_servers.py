from contextlib import ExitStack
from pathlib import Path

import pytest
from chat_server import ChatServer
from loopback import Answer, serve


@pytest.fixture
def pair(chat):
    """Two mock servers, and `run(flags)` against both."""
    with ExitStack() as stack:

        def start(first, second):
            a, b = chat(**first), ChatServer(**second)
            url = stack.enter_context(serve(b)).url.replace("//", "//me:secret@")
            return a, b, lambda flags: a.run(f"--base-url {url}/v1 --json --no-first-check {flags}")

        yield start


def test_each_server_gets_its_own_concurrency(pair):
    a, b, run = pair({"seconds": 0.2}, {"seconds": 0.2})
    a.holds = b.holds = lambda: min(a.most_busy, b.most_busy) < 3
    result = run("--samples 18 --concurrency 3")
    assert (result.code, result.json["avg"]) == (0, 100)
    assert (a.most_busy, b.most_busy) == (3, 3)
    assert "secret" not in Path("out/run.json").read_text() + result.out + result.err


def test_the_others_take_over_from_a_server_that_dies(pair):
    a, b, run = pair({}, {})
    b.fault = lambda _: Answer(None) if len(b.prompts) > 4 else None
    result = run("--samples 40 --concurrency 2 --retries 2")
    assert (result.code, result.json["cells"][0]["scored"]) == (0, 40)
    assert len(a.prompts) > 30


def test_a_haystacks_questions_go_to_one_server(pair):
    a, b, run = pair({}, {})
    assert run("--tasks niah_multikey_2 --share 4 --samples 24 --concurrency 2").code == 0
    haystacks = [{text[300:600] for text in each.prompts if "What is the" in text} for each in (a, b)]
    assert all(haystacks) and not haystacks[0] & haystacks[1]


def test_servers_that_differ_are_refused(pair):
    a, b, run = pair({"window": 4096}, {"window": 8192})
    result = run("--samples 2")
    assert (result.code, "differ in window" in result.err, "secret" in result.err) == (2, True, False)
    assert a.prompts == b.prompts == []


def test_another_build_behind_one_address_stops_the_run(pair):
    _, b, run = pair({}, {})
    b.snapshot = "m-2026-02"
    result = run("--samples 8")
    assert (result.code, "must not mix" in result.err) == (2, True)
