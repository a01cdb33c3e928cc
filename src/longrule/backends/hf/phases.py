"""The fast path's two calls of the model: read one prompt, and add a token to several. Needs torch."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from longrule.backends.hf.caches import roomy_cache, side_by_side
from longrule.backends.hf.chunked_prefill import chunked_prefill
from longrule.backends.hf.generate import cache_argument, generate, is_close

_CPU_CHUNK, _GPU_CHUNK = 512, 8192
_TRIAL_LENGTHS, _TRIAL_CHUNK = (5, 11), 4


@torch.no_grad()
def prefill(model: Any, ids: list[int], chunk: int | None = None) -> tuple[Any, Any]:
    """The prompt's cache, and the logits of the next token."""
    cache, prompt = roomy_cache(model), torch.tensor([ids], device=model.device)
    with chunked_prefill(model, len(ids), chunk or (_CPU_CHUNK if prompt.is_cpu else _GPU_CHUNK)):
        logits = model(
            input_ids=prompt, use_cache=True, logits_to_keep=1, **cache_argument(model, cache)
        ).logits
    return cache, logits[:, -1]


@torch.no_grad()
def decode(model: Any, caches: list[Any], tokens: list[int]) -> Any:
    """Adds a token to each cache, and gives the logits of the next ones."""
    ids = torch.tensor(tokens, device=model.device)[:, None]
    positions = torch.tensor([cache.get_seq_length() for cache in caches], device=ids.device)[:, None]
    with side_by_side(model, caches) as rows, _decoding_kernels(ids.device.type):
        return model(input_ids=ids, position_ids=positions, use_cache=True, **rows).logits[:, -1]


def _decoding_kernels(device: str) -> AbstractContextManager[Any]:
    """All but cuDNN's, so flash goes first: it decodes faster, while torch's own choice prefills faster."""
    if device != "cuda":
        return nullcontext()
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


def matches_plain_path(model: Any) -> bool:
    """A trial: two short prompts of unequal length must get the logits that `generate` gives them."""
    size = model.get_input_embeddings().weight.shape[0]
    prompts = [[(size // 8 + length * step) % size for step in range(length)] for length in _TRIAL_LENGTHS]
    expected: list[list[Any]] = [[] for _ in prompts]
    try:
        replies = [
            generate(model, ids, 2, [], seen=seen)[0] for ids, seen in zip(prompts, expected, strict=True)
        ]
        caches, first = zip(*(prefill(model, ids, _TRIAL_CHUNK) for ids in prompts), strict=True)
        second = decode(model, list(caches), [reply[0] for reply in replies]).split(1)
        return all(
            is_close(torch.cat(found), torch.cat(seen), model.dtype)
            for *found, seen in zip(first, second, expected, strict=True)
        )
    except Exception:
        return False  # A fault that is not the fast path's shows again on the plain one.
