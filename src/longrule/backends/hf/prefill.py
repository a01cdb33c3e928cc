"""How a prompt is read: whole, in chunks, or on top of the kept cache of its haystack."""

import copy
import time
from functools import cached_property
from typing import Any

from longrule.backends.hf import device
from longrule.backends.hf.checkpoint import text_config
from longrule.backends.hf.failures import is_out_of_memory
from longrule.backends.hf.generate import Written, empty_cache, generate
from longrule.backends.hf.quiet import log

_CHUNK, _GPU_CHUNK = 256, 2048


class Prefill:
    def __init__(self, model: Any, end_ids: list[int], *, chunks: bool, shares: bool) -> None:
        self._model, self._end_ids = model, end_ids
        self._chunks, self._shares = chunks, shares
        self._kept: tuple[list[int], Any] | None = None
        """A haystack's tokens, and the cache at their end."""

    def generate(self, ids: list[int], budget: int, shared: int, seen: list[Any] | None = None) -> Written:
        """As `generate`, and the tokens that were not read again. Other prompts have the first `shared` too."""
        if self._kept and not (shared and _starts(ids, self._kept[0])):
            self._kept = None
        if shared and self._may_share() and (written := self._ask(ids, budget, shared, seen)):
            return written
        return *self._read(ids, budget, seen, keep=False)[:2], None

    def _ask(self, ids: list[int], budget: int, shared: int, seen: list[Any] | None) -> Written | None:
        # Nothing is held here during the calls, so a failure leaves no half-written cache behind.
        kept, self._kept, started = self._kept, None, time.perf_counter()
        haystack, cache = kept or (ids[:shared], self._read(ids[:shared], 1, None, keep=True)[2])
        if cache is None:
            return None
        # Full-attention layers are most of the memory, and can be cropped afterwards. The others cannot go back.
        full = _full_layers(cache)
        working = copy.deepcopy(cache, {id(layer): layer for layer in full})
        reading = time.perf_counter() - started
        new, first = generate(self._model, ids, budget, self._end_ids, working, seen)
        if _holds(cache, length := len(ids) + len(new) - 1):
            for layer in full:
                layer.crop(len(haystack) - length)
            self._kept = haystack, cache
        return new, reading + first, len(haystack) if kept else 0

    def _read(
        self, ids: list[int], budget: int, seen: list[Any] | None, *, keep: bool
    ) -> tuple[list[int], float, Any]:
        """From the first token. With `keep` it gives the cache too, unless a hook has changed that."""
        chunk = self._chunk_for(len(ids))
        try:
            cache = empty_cache(self._model) if keep or chunk else None
            # The last chunk goes by itself: transformers 5.0 decodes at a wrong position after its own chunks.
            head, reading = (len(ids) - 1) // chunk * chunk if chunk else 0, 0.0
            if head:
                _, reading = generate(self._model, ids[:head], 1, [], cache, chunk=chunk)
            if not head or _holds(cache, head):
                new, first = generate(self._model, ids, budget, self._end_ids, cache, seen)
                if cache is None or _holds(cache, len(ids) + len(new) - 1):
                    return new, reading + first, cache
            # It may compress only prompts that are longer than the trial's.
            self._obstacle, keep = "a hook shortens its cache", False
        except Exception as error:
            if chunk or not (self._chunks and len(ids) > self._chunk and is_out_of_memory(error)):
                raise
            self._longest_whole = len(ids) // 2
        cache = None
        device.free_memory()
        if seen:
            seen.clear()
        if self._chunk_for(len(ids)):
            log.warning(f"Memory ran out on {len(ids):,} tokens, so such prompts are now read in chunks.")
        return self._read(ids, budget, seen, keep=keep)

    def _may_share(self) -> bool:
        if self._shares and self._obstacle:
            log.warning(f"--share saves this model no time, as {self._obstacle}.")
            self._shares = False
        return self._shares

    def _chunk_for(self, length: int) -> int | None:
        if not self._chunks or length <= self._chunk or length <= self._longest_whole:
            return None
        if self._obstacle:
            log.warning(f"This model reads each prompt whole, which takes more memory, as {self._obstacle}.")
            self._chunks = False
            return None
        return self._chunk

    @cached_property
    def _chunk(self) -> int:
        """Without a fused kernel, each head holds the scores of a chunk against the whole prompt."""
        eager = text_config(self._model.config)._attn_implementation == "eager"
        return _GPU_CHUNK if self._model.device.type == "cuda" and not eager else _CHUNK

    @cached_property
    def _longest_whole(self) -> float:
        from longrule.backends.hf.trials import longest_whole

        return longest_whole(self._model)

    @cached_property
    def _obstacle(self) -> str | None:
        from longrule.backends.hf.trials import why_not_in_parts

        return why_not_in_parts(self._model)


def _starts(ids: list[int], start: list[int]) -> bool:
    """And goes on, as the last token must be read for its logits."""
    return len(ids) > len(start) and ids[: len(start)] == start


def _full_layers(cache: Any) -> list[Any]:
    from transformers import DynamicLayer

    return [layer for layer in cache.layers if type(layer) is DynamicLayer and layer.is_initialized]


def _holds(cache: Any, length: int) -> bool:
    return all(layer.get_seq_length() == length for layer in _full_layers(cache))
