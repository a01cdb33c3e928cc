"""A thinking model's true length, from mocks whose traffic must fit the vendors' SDK types. See `vendors.sh`."""

import json
from collections import Counter
from collections.abc import Iterator

import pytest
import tiktoken
from anthropic import types as claude
from anthropic.types import message_create_params
from flagships import Flagship
from google.genai import types as gemini
from loopback import serve
from openai import types as openai
from openai.types.chat import ChatCompletion, ChatCompletionChunk, completion_create_params
from pydantic import TypeAdapter

from longrule.prompts.generated import GeneratedSamples


class GeminiRequest(gemini._common.BaseModel):
    contents: list[gemini.Content]
    generation_config: gemini.GenerationConfig


TYPES = {
    "openai request": completion_create_params.CompletionCreateParams,
    "openai reply": ChatCompletion,
    "openai event": ChatCompletionChunk,
    "openai model": openai.Model,
    "claude request": message_create_params.MessageCreateParams,
    "claude reply": claude.Message,
    "claude event": claude.RawMessageStreamEvent,
    "claude thinking": claude.ThinkingCapability,
    "claude effort": claude.EffortCapability,
    "gemini request": GeminiRequest,
    "gemini reply": gemini.GenerateContentResponse,
    "gemini event": gemini.GenerateContentResponse,
    "gemini model": gemini.Model,
}
ADAPTERS = {kind: TypeAdapter(each) for kind, each in TYPES.items()}


class Contract:
    """What is sent back is what the SDK's type writes, with every field that it has."""

    def __init__(self):
        self.seen, self.breaches = Counter(), []

    def __call__(self, kind, value):
        self.seen[kind.split()[1]] += 1
        if kind == "openai event":
            value = value | {"object": "chat.completion.chunk"}
        if value.get("content_block", {}).get("type") == "thinking":
            value["content_block"]["signature"] = ""
        try:
            typed = ADAPTERS[kind].validate_json(json.dumps(value))
            if not isinstance(typed, dict):
                return typed.model_dump(mode="json", by_alias=True, exclude_none=kind.startswith("gemini"))
            for each in typed.values():
                if isinstance(each, Iterator):  # it is checked as it is read
                    list(each)
            if unknown := value.keys() - typed.keys():
                self.breaches.append((kind, unknown))
        except ValueError as error:
            self.breaches.append((kind, str(error)[:1000]))
        return value


@pytest.fixture
def answers(monkeypatch):
    """The key from which the model answers every task without fault."""
    key, make = {}, GeneratedSamples.make

    def remember(*arguments):
        sample = make(*arguments)
        key[sample.prompt.message] = " ".join(sample.answers)
        return sample

    monkeypatch.setattr(GeneratedSamples, "make", remember)
    return key


@pytest.mark.parametrize(
    ("model", "tells"),
    [
        ("openai:gpt-6.3-astra", True),
        ("anthropic:claude-opus-5-6", True),
        ("gemini:gemini-4-argon", True),
        ("azure:next-month", False),
        ("anthropic:next-month", False),
        ("gemini:next-month", False),
    ],
)
def test_find_gives_the_true_length_with_no_flag_for_thinking(cli, encodings, answers, model, tells):
    contract = Contract()
    mock = Flagship(
        length=10_000,
        thinks=lambda tokens: 200 + tokens,
        solve=lambda text: answers.get(text, "OK"),
        count=lambda text: len(tiktoken.get_encoding("cl100k_base").encode_ordinary(text)) + 7,
        tells=tells,
        contract=contract,
    )
    with serve(mock, keep_calls=False) as server:
        address = server.url + "/v1" * model.startswith("open")
        result = cli(f"find {model} --base-url {address} --corpus builtin --lengths 4k,8k,16k --yes --json")
    assert result.code == 0, result.err
    assert result.json["effective_length"] == 8192
    # The SDK has dropped the temperature, which older models take. An unknown name is tried with one.
    tried = [("claude request", {"temperature"})] if model == "anthropic:next-month" else []
    assert contract.breaches == tried
    assert contract.seen["request"] >= contract.seen["reply"] > 0 < contract.seen["event"]
