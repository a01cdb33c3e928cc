from contextlib import ExitStack

import pytest
from chat_server import ChatServer
from loopback import serve
from making import tokenizer
from tiny_model import SMOLLM2

from longrule.runner import model, retries


@pytest.fixture
def chat(cli, monkeypatch):
    """`chat(...)` starts a mock chat server. Its `run(flags)` runs `openai:m` against it."""
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(model, "load_tokenizer", lambda name, _: tokenizer(name))
    with ExitStack() as stack:

        def start(*arguments, **settings):
            server = ChatServer(*arguments, **settings)
            url = stack.enter_context(serve(server)).url

            def run(flags, *more, name="m", command="run"):
                usual = {
                    "--tasks": "niah_single_1",
                    "--tokenizer": SMOLLM2,
                    "--out": "out",
                    "--lengths": "1k",
                }
                usual = " ".join(f"{flag} {value}" for flag, value in usual.items() if flag not in flags)
                return cli(
                    f"{command} openai:{name} --base-url {url}/v1 --corpus builtin {usual} {flags}", *more
                )

            server.run, server.url = run, url
            return server

        yield start
