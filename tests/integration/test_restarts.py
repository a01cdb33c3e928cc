"""A real llama-server, restarted under a finished run. `-s` prints each distance and what was allowed."""

import threading
from contextlib import closing, contextmanager

import httpx
import pytest
from tiny_model import SMOLLM2

from longrule.backends.servers.ollama import OllamaBackend
from longrule.core.backend import Request
from longrule.core.options import RunOptions
from longrule.store import identity

RUN = (
    f"--tasks niah_single_1 --corpus builtin --lengths 400 --samples 1 --tokenizer {SMOLLM2} --no-first-check"
)


@pytest.fixture
def run(cli, capsys, monkeypatch):
    tolerance, seen = identity.tolerance, []

    def watched(old, new):
        seen.append(f"{identity.distance(old, new):.3f} of {tolerance(old, new):.3f}")
        return tolerance(old, new)

    def run(what, url, model="llamacpp:smol"):
        seen.clear()
        outcome = cli(f"run {model} {RUN} --base-url {url}/v1")
        with capsys.disabled():
            print(f"{model}, {what}: exit {outcome.code}, distance {seen[-1:]}")
        return outcome

    monkeypatch.setattr(identity, "tolerance", watched)
    return run


@contextmanager
def busy(url, clients):
    done = threading.Event()

    def ask(number):
        while not done.is_set():
            body = {"prompt": "Count: " + "one two " * number, "n_predict": 9 + number, "ignore_eos": True}
            httpx.post(f"{url}/completion", json=body, timeout=300, trust_env=False).raise_for_status()

    threads = [threading.Thread(target=ask, args=(number,)) for number in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()


def test_another_cache_or_quantisation_is_noticed_and_a_plain_restart_is_not(restart, run):
    # The chat route does not tell the file's size, so there only the behaviour shows a quantisation.
    models = ("llamacpp:smol", "openai:smol")
    with restart() as url:
        assert [run("first", url, model).code for model in models] == [0, 0]
    with restart("-ctk q4_0 -ctv q4_0") as url:
        outcome = run("4-bit cache", url)
        assert (outcome.code, outcome.out, "log-probabilities" in outcome.err) == (2, "", True)
    with restart(quantisation="Q2_K") as url:
        for model, sign in zip(models, ("bytes", "log-probabilities"), strict=True):
            outcome = run("Q2_K", url, model)
            assert (outcome.code, outcome.out, sign in outcome.err) == (2, "", True)
    for clients in (0, 1, 0, 2, 0, 3, 0, 2, 0, 0):
        with restart() as url, busy(url, clients):
            outcome = run(f"restart beside {clients} clients", url)
        assert (outcome.code, "Nothing to run" in outcome.err) == (0, True)


def test_ollama_gives_log_probabilities(ollama):
    with closing(OllamaBackend("smol", RunOptions(base_url=ollama))) as backend:
        backend.start(512)
        reply = backend.complete(Request("Name a colour.", "", "", list, 3, top_logprobs=5))
    assert "".join(step.token for step in reply.logprobs) == reply.text
    assert all(len(step.top) == 5 and next(iter(step.top)) == step.token for step in reply.logprobs)
