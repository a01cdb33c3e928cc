"""What `longrule.run` accepts as a model and a tokenizer."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, ClassVar, Protocol

from longrule.backends.function import FunctionBackend
from longrule.core.backend import Backend
from longrule.core.errors import UsageError
from longrule.core.options import HubOptions, RunOptions
from longrule.core.tokenizer import Tokenizer
from longrule.runner.model import ModelSpec, named_model
from longrule.tokenizers import load_tokenizer
from longrule.tokenizers.huggingface import HuggingFaceTokenizer


class _Transformers(Protocol):
    def named_parameters(self) -> Any: ...


class _HasVocabulary(Protocol):
    def get_vocab(self) -> Any: ...


class _Processor(Protocol):
    @property
    def tokenizer(self) -> Any: ...


class _Tiktoken(Protocol):
    def encode_ordinary(self, text: str) -> Any: ...


class WrappedModel(ABC):
    """A loaded transformers model that an integration runs in its own way."""

    scheme: ClassVar[str]
    model: Any
    tokenizer: Any

    @abstractmethod
    def backend(self, model: Any, tokenizer: Any, options: RunOptions) -> Backend:
        """Given the checked model, and its transformers tokenizer."""


AnyModel = str | Path | _Transformers | WrappedModel | Callable[..., str | Awaitable[str]]
"""A string such as "hf:NAME", a loaded transformers model, or a function from prompt to reply."""
AnyTokenizer = str | Path | _HasVocabulary | _Processor | _Tiktoken
"""A name, a path, or a loaded transformers or tiktoken tokenizer."""


def as_tokenizer(given: Any, options: HubOptions) -> Tokenizer:
    if isinstance(given, str | Path):
        return load_tokenizer(str(given), options)
    if hasattr(given, "encode_ordinary"):
        return load_tokenizer(f"tiktoken:{given.name}", options)
    inner = getattr(given, "tokenizer", given)  # a processor holds one
    if not hasattr(inner, "get_vocab") or not hasattr(inner, "apply_chat_template"):
        raise UsageError(
            f"tokenizer= takes a name, a path, or a transformers or tiktoken tokenizer, not {type(given).__name__}."
        )
    return HuggingFaceTokenizer(inner.name_or_path or type(inner).__name__, options, inner)


def as_model(model: Any, tokenizer: Any, options: RunOptions) -> ModelSpec:
    if isinstance(model, str | Path):
        spec = named_model(str(model), options)
        return (
            spec
            if tokenizer is None or options.tokenizer
            else spec._replace(tokenizer=as_tokenizer(tokenizer, options))
        )
    if isinstance(model, WrappedModel):
        return _loaded(model.model, tokenizer if model.tokenizer is None else model.tokenizer, options, model)
    if hasattr(model, "named_parameters"):
        return _loaded(model, tokenizer, options)
    if not callable(model):
        raise UsageError(
            f"The model must be a string, a transformers model or a function, not {type(model).__name__}."
        )
    if tokenizer is None:
        raise UsageError("Lengths are counted in the model's own tokens. Pass its tokenizer with tokenizer=.")
    counting = as_tokenizer(tokenizer, options)
    return ModelSpec("function", FunctionBackend(model, counting, options), counting)


def _loaded(
    model: Any, tokenizer: Any, options: RunOptions, wrapper: WrappedModel | None = None
) -> ModelSpec:
    from longrule.backends.hf.loaded import LoadedModelBackend, unwrapped

    model = unwrapped(model)
    if not hasattr(model, "can_generate"):
        raise UsageError(
            f"{type(model).__name__} is not a transformers model. Pass a function from prompt to reply."
        )
    if tokenizer is None and not (tokenizer := model.config.name_or_path):
        raise UsageError("The model does not name its tokenizer. Pass it with tokenizer=.")
    counting = as_tokenizer(tokenizer, options)
    if not isinstance(counting, HuggingFaceTokenizer):
        raise UsageError(
            "A transformers model needs its own transformers tokenizer. Pass that with tokenizer=."
        )
    if wrapper:
        return ModelSpec(wrapper.scheme, wrapper.backend(model, counting.inner, options), counting)
    return ModelSpec("loaded", LoadedModelBackend(model, counting.inner, options), counting)
