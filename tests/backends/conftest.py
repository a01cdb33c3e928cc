"""A self-hosted back end before a mock of its server."""

import json
from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from huggingface_hub import hf_hub_download
from loopback import serve
from self_hosted_server import BOS, MOCKS, NAME, TEMPLATE
from tiny_model import COMMIT, SMOLLM2
from tokenizers import Tokenizer, processors

from longrule.core import registry
from longrule.core.backend import Request
from longrule.core.options import RunOptions
from longrule.prompts.framing import Framing
from longrule.tokenizers import load_tokenizer


@pytest.fixture(scope="session")
def vocabulary():
    """It adds BOS, which the template writes too, and its thinking tags are special tokens."""
    tokenizer = Tokenizer.from_file(hf_hub_download(SMOLLM2, "tokenizer.json", revision=COMMIT))
    tokenizer.add_special_tokens(["<think>", "</think>"])
    tokenizer.post_processor = processors.TemplateProcessing(f"{BOS} $A", special_tokens=[(BOS, 0)])
    return tokenizer


@pytest.fixture(scope="session")
def ours(vocabulary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    vocabulary.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": BOS, "chat_template": TEMPLATE}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return load_tokenizer(str(folder))


@dataclass
class Rig:
    scheme: str
    mock: object
    server: object
    tokenizer: object
    stack: ExitStack

    def backend(self, name=NAME, **options):
        options = {"base_url": self.server.url, "tokenizer": self.tokenizer.name, **options}
        backend = registry.load("backends", self.scheme)(name, RunOptions(**options))
        self.stack.callback(backend.close)
        return backend

    def started(self, length=1024, **options):
        backend = self.backend(**options)
        backend.describe()
        backend.use_tokenizer(self.tokenizer)
        backend.start(length)
        return backend

    def request(self, body="The number is: 42.", style="chat"):
        framing = Framing(self.tokenizer, style, "assistant")
        prompt = framing.prompt(body, " It is")
        return Request(prompt.message, prompt.prefix, prompt.text, lambda: framing.ids(prompt), 20)

    def ask(self, **options):
        return self.started(**options).complete(self.request())

    @property
    def sent(self):
        return self.server.calls[-1].body

    @property
    def command(self):
        return f"run {self.scheme}:{NAME} --base-url {self.server.url} --corpus builtin --out run --json"


@pytest.fixture
def rig(vocabulary, ours, monkeypatch):
    # Loading a tokenizer takes longer than all else in a test.
    monkeypatch.setattr(
        "longrule.runner.model.load_tokenizer",
        lambda name, options: ours if name in (NAME, ours.name) else load_tokenizer(name, options),
    )
    with ExitStack() as stack:

        def make(scheme, **settings):
            mock = MOCKS[scheme](**{"tokenizer": vocabulary, **settings})
            return Rig(scheme, mock, stack.enter_context(serve(mock)), ours, stack)

        yield make
