"""A Hugging Face tokenizer, by name, folder or tokenizer.json."""

import json
import os
import re
import sys
from copy import copy
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from longrule.core.collector import paused_collector
from longrule.core.errors import UsageError, first_line
from longrule.core.options import HubOptions
from longrule.core.seeds import digest
from longrule.core.tokenizer import PROBE, TOKENIZER_ONLY, Tokenizer, chat
from longrule.tokenizers.audited import AuditedEncoder

# Some templates print today's date, which would change every prompt at midnight.
_TODAY = re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")
_WORD = "{prompt}"
_TEKKEN = "tekken.json"
# Tags such as <think> and [INST] are often added tokens without being marked special.
_MARKUP = re.compile(r"[<\[].+[>\]]", re.DOTALL)


class HuggingFaceTokenizer(Tokenizer):
    def __init__(self, name: str, options: HubOptions, loaded: Any = None) -> None:
        super().__init__(name, options)
        self.inner = inner = _load(name, options) if loaded is None else loaded
        probe = self.encode(PROBE)
        if len(probe) < 8:
            raise UsageError(f"{name} has no usable tokenizer files. Name another with --tokenizer.")
        self.control_tokens = frozenset(inner.all_special_tokens) | {
            token.content
            for token in inner.added_tokens_decoder.values()
            if token.special or _MARKUP.fullmatch(token.content)
        }
        first = inner("a", add_special_tokens=True)["input_ids"][0]
        if first != self.encode("a")[0]:
            self.bos = (inner.convert_ids_to_tokens(first), first)
        self.template = inner.get_chat_template() if inner.chat_template else None
        vocabulary = sorted((number, str(token)) for token, number in inner.get_vocab().items())
        self.fingerprint = self._as_loaded = digest(json.dumps([vocabulary, probe, self.bos]))
        if not self.bos and Path(inner.init_kwargs.get("vocab_file") or "").name == _TEKKEN:
            # Mistral's models need it, and transformers' conversion of this file leaves it out.
            self.bos = ("<s>", inner.convert_tokens_to_ids("<s>"))
            self.fingerprint = digest(json.dumps([vocabulary, probe, self.bos]))
        # A tokenizer that is written in Python has no definition to give, and stays on the slow way.
        self._fast = AuditedEncoder(lambda: inner.backend_tokenizer.to_str(), self.encode)
        self._numbers = np.empty(0, object)

    def as_recorded(self, fingerprint: str) -> Tokenizer:
        if fingerprint == self.fingerprint or fingerprint != self._as_loaded:
            return self
        earlier = copy(self)
        earlier.bos, earlier.fingerprint = None, fingerprint
        return earlier

    def count(self, text: str) -> int:
        ids = self._fast.ids(text)
        return len(self.encode(text) if ids is None else ids)

    def encode_quickly(self, text: str) -> list[int]:
        ids = self._fast.ids(text)
        if ids is None:
            return self.encode(text)
        # Prompts that share their int objects take a fifth of the memory.
        if (most := int(ids.max(initial=0))) >= len(numbers := self._numbers):
            numbers = self._numbers = np.arange(2 * most + 1).astype(object)
        shared: list[int] = numbers[ids].tolist()
        return shared

    def encode(self, text: str) -> list[int]:
        encoded = self.inner(
            text,
            add_special_tokens=False,
            truncation=False,
            padding=False,
            return_attention_mask=False,
            verbose=False,
        )
        ids: list[int] = encoded["input_ids"]
        return ids

    def render(self, message: str, **variables: Any) -> str:
        try:
            return self._apply([{"role": "user", "content": message}], variables, prompting=True)
        except Exception as error:  # a template is a program, and can fail in any way
            raise UsageError(
                f"The chat template of {self.name} failed on one user message: {first_line(error)}. "
                "Name another with --tokenizer, or use --prompt base."
            ) from error

    def render_turns(self, messages: list[dict[str, str]], **variables: Any) -> str | None:
        try:
            return self._apply(messages, variables, prompting=True)
        except Exception:  # a strict template raises where the speakers do not alternate
            return None

    def render_answered(
        self, message: str, turn: dict[str, str], follow_up: str | None = None, **variables: Any
    ) -> str | None:
        try:
            return self._apply(chat(message, turn, follow_up), variables, prompting=False)
        except Exception:  # a template may refuse a field, and still serve for prompts
            return None

    @cached_property
    def _takes_parts(self) -> bool:
        """Some vision models' templates drop a message unless it is a list of parts."""
        plain = self._jinja([{"role": "user", "content": _WORD}], {}, prompting=True)
        return _WORD not in plain and "text" in (self.template or "")

    def _apply(self, messages: list[dict[str, Any]], variables: dict[str, Any], *, prompting: bool) -> str:
        if self._takes_parts:
            messages = [each | {"content": [{"type": "text", "text": each["content"]}]} for each in messages]
        return self._jinja(messages, variables, prompting=prompting)

    def _jinja(self, messages: list[dict[str, Any]], variables: dict[str, Any], *, prompting: bool) -> str:
        text: str = self.inner.apply_chat_template(
            messages,
            tokenize=False,
            add_generation_prompt=prompting,
            chat_template=_TODAY.sub(_fixed_date, self.template or ""),
            **variables,
        )
        return text


def _fixed_date(call: re.Match[str]) -> str:
    return json.dumps(date(2024, 7, 26).strftime(call[2]), ensure_ascii=False)


def _import_transformers_without_torch() -> None:
    """transformers imports torch if it finds it, which takes 3 seconds and 200 MB. It looks only once."""
    if "torch" in sys.modules or "transformers" in sys.modules:
        return
    sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        from transformers import is_torch_available

        is_torch_available()
    finally:
        del sys.modules["torch"]


@paused_collector()
def _load(name: str, options: HubOptions) -> Any:
    # Otherwise a core install is told on every run that torch is missing.
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    if os.environ.get(TOKENIZER_ONLY) and not options.trust_remote_code:
        _import_transformers_without_torch()
    from transformers import AutoTokenizer, PreTrainedTokenizerFast

    path = Path(name).expanduser()
    if not path.exists() and (name.endswith(".json") or name.startswith((".", "/", "~"))):
        raise UsageError(f"There is no tokenizer at {name}. Check the path.")
    try:
        if path.is_file():
            if path.name != "tokenizer.json" or not path.with_name("tokenizer_config.json").exists():
                return PreTrainedTokenizerFast(tokenizer_file=str(path))  # type: ignore[no-untyped-call]
            path = path.parent  # the chat template is beside it
        return AutoTokenizer.from_pretrained(
            path if path.exists() else name,
            revision=options.revision,
            trust_remote_code=options.trust_remote_code,
            # Where mistral_common is installed, a folder with tekken.json loads as a class that has no template.
            mistral_format=False,
        )
    except Exception as error:  # the Rust parser raises a bare Exception
        fix = (
            "If you trust its code, pass --trust-remote-code"
            if "trust_remote_code" in str(error)
            else "Check the name, your network and, for a gated model, `hf auth login`; or pass --tokenizer"
        )
        raise UsageError(f"The tokenizer {name} could not be loaded: {first_line(error)}. {fix}.") from error
