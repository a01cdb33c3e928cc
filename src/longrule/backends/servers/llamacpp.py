"""`llamacpp:`, for llama-server."""

from contextlib import suppress
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any, Literal
from urllib.parse import urlencode

from pydantic import BaseModel, NonNegativeFloat, NonNegativeInt, PositiveInt

from longrule.backends.http import Fault, Service
from longrule.backends.logprobs import from_steps
from longrule.backends.servers.ids import IdsBackend
from longrule.backends.servers.llamacpp_tokenizer import LlamaCppTokenizer
from longrule.backends.servers.markup import thinking_marks, without_end_of_turn
from longrule.core.backend import ModelInfo, Reply, Request
from longrule.core.errors import LongruleError, RetryError, SampleError
from longrule.core.shapes import known
from longrule.core.tokenizer import Tokenizer

# A field that is left out takes its value from the server's command line.
_DECODING = {
    "temperature": 0,
    "samplers": ["temperature"],
    "repeat_penalty": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "dry_multiplier": 0,
    "mirostat": 0,
}
_FINISH = {"eos": "stop", "limit": "length"}
_TOKENIZE_SECONDS = 300
_NEWER_PORT = 9931


class _Meta(BaseModel):
    n_vocab: int | None = None
    n_ctx_train: int | None = None
    n_params: int | None = None
    size: int | None = None


class _Card(BaseModel):
    id: str
    aliases: list[str] = []
    meta: _Meta | None = None


class _Served(BaseModel):
    data: list[_Card]


class _Slot(BaseModel):
    n_ctx: PositiveInt


class _Props(BaseModel):
    default_generation_settings: _Slot
    total_slots: PositiveInt | None = None
    model_path: str = ""
    chat_template: str | None = None
    eos_token: str = ""
    build_info: str | None = None


class _Timings(BaseModel):
    cache_n: NonNegativeInt | None = None
    prompt_ms: NonNegativeFloat | None = None


class _NativeCompletion(BaseModel):
    content: str
    stop: Literal[True]
    stop_type: str
    truncated: bool = False
    tokens_evaluated: NonNegativeInt | None = None
    tokens_predicted: NonNegativeInt | None = None
    timings: _Timings = _Timings()
    completion_probabilities: Any = None


class LlamaCppBackend(IdsBackend):
    title = "llama.cpp"
    service = Service(
        "http://localhost:8080",
        key_variables=("LLAMA_API_KEY",),
        window_fix="Start llama-server with a larger -c (--ctx-size), and with -np 1 so that one slot has all of it.",
    )

    def _listing(self) -> dict[str, Any]:
        """The default port differs between builds."""
        try:
            return self.client.get(self.route("v1/models"))
        except RetryError:
            if self.options.address:
                raise
            usual, self.client.url = self.client.url, self.client.url.copy_with(port=_NEWER_PORT)
            with suppress(LongruleError):
                return self.client.get(self.route("v1/models"))
            self.client.url = usual
            raise

    @cached_property
    def _card(self) -> _Card:
        cards = self.read_description(_Served, self._listing()).data
        for card in cards:
            file = _file_name(card.id)
            if self.name in (card.id, *card.aliases, file, file.removesuffix(".gguf")):
                return card
        raise self.not_served(card.id for card in cards)

    @cached_property
    def _props(self) -> _Props:
        route = self.route(f"props?{urlencode({'model': self._card.id})}")
        return self.read_description(_Props, self.client.get(route))

    def describe(self) -> ModelInfo:
        card, props = self._card, self._props
        meta, window = card.meta or _Meta(), props.default_generation_settings.n_ctx
        return ModelInfo(
            window=window,
            claimed=meta.n_ctx_train,
            window_fix=self.service.window_fix,
            # The server names no quantisation, but each has its own size.
            build=known(
                model=_file_name(card.id),
                file=_file_name(props.model_path),
                bytes=meta.size,
                parameters=meta.n_params,
                window=window,
            ),
            decoding={
                "greedy": True,
                **_DECODING,
                "cache_prompt": "shared" if self.options.share > 1 else False,
            },
            environment=known(server=self.title, server_version=props.build_info),
            remote=True,
            slots=props.total_slots,
            # By default the slots share one window, and the server does not say whether they do.
            shared_tokens=window if props.total_slots != 1 else None,
        )

    def tokenizer(self) -> Tokenizer:
        size, props = (self._card.meta or _Meta()).n_vocab, self._props
        return LlamaCppTokenizer(
            f"llamacpp:{self.name}", self._ask, props.chat_template, size, props.eos_token
        )

    def tokenize(self, text: str) -> list[int] | None:
        return self._ask("tokenize", {"content": text, "add_special": False}, optional=True).get("tokens")

    def detokenize(self, ids: list[int]) -> str | None:
        # The server does not check the range of these ids.
        if max(ids) >= ((self._card.meta or _Meta()).n_vocab or max(ids) + 1):
            return None
        return self._ask("detokenize", {"tokens": ids}, optional=True).get("content")

    def complete(self, request: Request) -> Reply:
        body = {
            "model": self._card.id,
            "prompt": request.ids(),
            "n_predict": request.max_tokens,
            "stream": False,
            "stop": [],
            "ignore_eos": False,
            "preserved_tokens": thinking_marks(self.control_tokens),
            "response_fields": list(_NativeCompletion.model_fields),  # or the whole prompt comes back
            # Only where it pays: with it, a reply can depend on the request before.
            "cache_prompt": request.shared > 0,
            **_DECODING,
            **known(n_probs=request.top_logprobs or None),
        }
        done = self.read(
            _NativeCompletion, self.client.generate(self.route("completion"), body, request.timeout)
        )
        if done.truncated:
            raise SampleError(
                "cut", f"llama.cpp ran out of room and cut the prompt or the reply. {self.service.window_fix}"
            )
        if done.stop_type == "word":
            raise SampleError("rejected", "A stop string ended the reply. Start llama-server without -r.")
        prompt_ms = done.timings.prompt_ms
        return Reply(
            without_end_of_turn(done.content, self.control_tokens),
            self.finish(_FINISH.get(done.stop_type, done.stop_type), done.tokens_predicted, request),
            done.tokens_evaluated,
            done.tokens_predicted,
            cached_tokens=done.timings.cache_n,
            first_token_seconds=None if prompt_ms is None else prompt_ms / 1000,
            logprobs=from_steps(done.completion_probabilities),
        )

    def sort(self, fault: Fault) -> LongruleError | None:
        # Not this prompt's fault: the slots filled the window that they share.
        if fault.status == 500 and "context size has been exceeded" in fault.message.lower():
            return RetryError(f"{fault} Lower --concurrency, or start llama-server with -np 1.")
        return super().sort(fault)

    def _ask(self, path: str, body: dict[str, Any], *, optional: bool = False) -> dict[str, Any]:
        seconds = self.options.timeout or _TOKENIZE_SECONDS
        return self.client.post(
            self.route(path), {"model": self._card.id, **body}, seconds, optional=optional
        )


def _file_name(path: str) -> str:
    """The server may run on Windows, whose paths take both kinds of slash."""
    return PureWindowsPath(path).name
