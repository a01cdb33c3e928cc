"""Keeps one haystack's keys and values, so that its other questions need not read it again."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from longrule.backends.hf.generate import Written, generate, is_close
from longrule.backends.hf.suitability import has_plain_cache

_TRIAL_SHARED = 16
_TRIAL_QUESTION = 8


@dataclass(frozen=True)
class _Kept:
    haystack: str
    ids: list[int]
    cache: Any


class PrefixCache:
    def __init__(self, model: Any, end_ids: list[int], allowed: bool) -> None:
        self._model = model
        self._end_ids = end_ids
        self._allowed = allowed
        self._kept: _Kept | None = None

    def generate(self, ids: list[int], budget: int, haystack: str, seen: list[Any] | None = None) -> Written:
        """As `generate`, and the tokens that were not read again. `haystack` is empty if none is shared."""
        # Nothing is held here during the call, so a failure leaves no half-written cache behind.
        kept, self._kept = self._kept, None
        # Another haystack has only the instruction in common, and going on from there would take
        # a dense attention mask over the whole prompt: 16 GiB at 128K.
        if kept and kept.haystack != haystack:
            kept = None
        if not (haystack and self._allowed and self._is_safe):
            return *generate(self._model, ids, budget, self._end_ids, seen=seen), None
        # The last token must be read in any case, for its logits.
        reused = _common_length(kept.ids, ids[:-1]) if kept else 0
        cache = _cropped(kept.cache, reused) if kept and reused else _empty_cache(self._model)
        del kept
        new, first = generate(self._model, ids, budget, self._end_ids, cache, seen)
        # A hook may compress only prompts that are longer than the trial's.
        if _holds(cache, len(ids) + len(new) - 1):
            self._kept = _Kept(haystack, ids, cache)
        return new, first, reused

    def forget(self) -> None:
        self._kept = None

    @cached_property
    def _is_safe(self) -> bool:
        try:
            return has_plain_cache(self._model) and _resumes_faithfully(self._model)
        except Exception:
            return False  # It takes no such cache. Any other fault shows again on the plain path.


def _empty_cache(model: Any) -> Any:
    from transformers import DynamicCache

    return DynamicCache(config=model.config)


def _holds(cache: Any, length: int) -> bool:
    return all(layer.get_seq_length() == length for layer in cache.layers if layer.is_initialized)


def _cropped(cache: Any, length: int) -> Any:
    cache.crop(length - cache.get_seq_length())
    return cache


def _common_length(first: list[int], second: list[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


def _resumes_faithfully(model: Any) -> bool:
    """A trial on a short prompt. It finds state outside the cache, and attention that looks ahead."""
    size = model.get_input_embeddings().weight.shape[0]
    tokens = [(size // 8 + 7 * step) % size for step in range(_TRIAL_SHARED + 2 * _TRIAL_QUESTION)]
    before, prompt = tokens[:-_TRIAL_QUESTION], tokens[:_TRIAL_SHARED] + tokens[-_TRIAL_QUESTION:]
    whole, resumed = _empty_cache(model), _empty_cache(model)
    generate(model, prompt, 1, [], whole)
    generate(model, before, 2, [], resumed)
    generate(model, prompt, 1, [], _cropped(resumed, _TRIAL_SHARED))
    if not whole.get_seq_length() == resumed.get_seq_length() == len(prompt):
        return False
    return is_close(_states(resumed), _states(whole), model.dtype)


def _states(cache: Any) -> Any:
    import torch

    filled = [layer for layer in cache.layers if layer.is_initialized]
    return torch.cat(
        [part.flatten().float().cpu() for layer in filled for part in (layer.keys, layer.values)]
    )
