"""/v1/models and /v1/completions, as vLLM, SGLang and TensorRT-LLM serve them."""

import os
import re
from functools import cached_property
from typing import Any, ClassVar

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from longrule.backends.logprobs import from_columns
from longrule.backends.servers.ids import IdsBackend
from longrule.backends.servers.markup import without_end_of_turn
from longrule.core.backend import ModelInfo, Reply, Request
from longrule.core.shapes import known

# A field that is left out takes the server's default, which may come from the model's generation config.
_DECODING = {"temperature": 0, "repetition_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
_HUB_NAME = re.compile(r"(\w[\w.-]*)/(\w[\w.-]*)")
_HUB_CACHE = re.compile(r".*/models--([\w.-]+?)--([\w.-]+)/snapshots/\w+/?")


class Card(BaseModel):
    id: str
    root: str | None = None
    parent: str | None = None
    max_model_len: PositiveInt | None = None


class _Cards(BaseModel):
    data: list[Card]


class _Choice(BaseModel):
    text: str
    finish_reason: str
    logprobs: Any = None


class _Details(BaseModel):
    cached_tokens: NonNegativeInt | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    prompt_tokens_details: _Details | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None
    system_fingerprint: str | None = None


class CompletionsBackend(IdsBackend):
    fields: ClassVar[dict[str, Any]] = {}
    """Request fields that only this server knows."""

    @cached_property
    def cards(self) -> tuple[Card, Card]:
        """The model's, and its base's if it is an adapter, which has that one's window and tokenizer."""
        listed = self.read_description(_Cards, self.client.get(self.route("v1/models"))).data
        for card in listed:
            if self.name in self.names(card):
                return card, next((base for base in listed if base.id == card.parent), card)
        raise self.not_served(card.id for card in listed)

    def names(self, card: Card) -> tuple[str, ...]:
        return (card.id,)

    def target(self) -> dict[str, Any]:
        """The fields of a request that say which weights must answer."""
        return {"model": self.name}

    def describe(self) -> ModelInfo:
        card, base = self.cards
        adapted = None if base is card else base.root or base.id
        return ModelInfo(
            window=base.max_model_len,
            window_fix=self.service.window_fix,
            tokenizer=tokenizer_at(base.root, base.id),
            build=known(model=card.id, root=card.root, base=adapted, window=base.max_model_len),
            decoding={"greedy": True, **_DECODING},
            environment=known(server=self.title, server_version=self.version()),
            remote=True,
        )

    def version(self) -> str | None:
        return self.client.get(self.route("version"), optional=True).get("version")

    def complete(self, request: Request) -> Reply:
        body = {
            **self.target(),
            "prompt": request.ids(),
            "max_tokens": request.max_tokens,
            "stream": False,
            "skip_special_tokens": False,  # thinking tags may be special tokens
            **_DECODING,
            **self.fields,
            **known(logprobs=request.top_logprobs or None),
        }
        answer = self.client.generate(self.route("v1/completions"), body, request.timeout)
        completion = self.read(_Completion, answer)
        choice, usage = completion.choices[0], completion.usage or _Usage()
        return Reply(
            without_end_of_turn(choice.text, self.control_tokens),
            self.finish(choice.finish_reason, usage.completion_tokens, request),
            usage.prompt_tokens,
            usage.completion_tokens,
            cached_tokens=(usage.prompt_tokens_details or _Details()).cached_tokens,
            logprobs=from_columns(choice.logprobs),
            system_fingerprint=completion.system_fingerprint,
        )


def hub_name(source: str | None) -> str | None:
    """The name on the Hugging Face hub, if the source is one or lies in the hub's cache."""
    match = _HUB_NAME.fullmatch(source or "") or _HUB_CACHE.fullmatch(source or "")
    return f"{match[1]}/{match[2]}" if match else None


def tokenizer_at(*sources: str | None) -> str | None:
    """A hub name, or else a folder that is here too, as it often is for a server on this machine."""
    # Unlike Path.is_file, this does not raise for a folder that only the server's user may read.
    folders = (each for each in sources if each and os.path.isfile(f"{each}/tokenizer_config.json"))  # noqa: PTH113
    return next(filter(None, map(hub_name, sources)), None) or next(folders, None)
