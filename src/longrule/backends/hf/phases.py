"""The fast path's two calls of the model: read one prompt, and add a token to several. Needs torch."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from longrule.backends.hf.caches import roomy_cache, side_by_side
from longrule.backends.hf.generate import generate, is_close

_CPU_CHUNK, _GPU_CHUNK = 512, 8192
_TRIAL_LENGTHS, _TRIAL_CHUNK = (5, 11), 4


@torch.no_grad()
def prefill(model: Any, ids: list[int], chunk: int | None = None) -> tuple[Any, Any]:
    """The prompt's cache, and the logits of the next token."""
    cache, prompt = roomy_cache(model), torch.tensor([ids], device=model.device)
    with _chunked(model, len(ids), chunk or (_CPU_CHUNK if prompt.is_cpu else _GPU_CHUNK)):
        logits = model(input_ids=prompt, cache=cache, use_cache=True, logits_to_keep=1).logits
    return cache, logits[:, -1]


@torch.no_grad()
def decode(model: Any, caches: list[Any], tokens: list[int]) -> Any:
    """Adds a token to each cache, and gives the logits of the next ones."""
    ids = torch.tensor(tokens, device=model.device)[:, None]
    positions = torch.tensor([cache.get_seq_length() for cache in caches], device=ids.device)[:, None]
    with side_by_side(model, caches) as rows, _decoding_kernels(ids.device.type):
        return model(input_ids=ids, position_ids=positions, cache=rows, use_cache=True).logits[:, -1]


def _decoding_kernels(device: str) -> AbstractContextManager[Any]:
    """All but cuDNN's, so flash goes first: it decodes faster, while torch's own choice prefills faster."""
    if device != "cuda":
        return nullcontext()
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


@contextmanager
def _chunked(model: Any, length: int, chunk: int) -> Iterator[None]:
    """Chunks the parts that treat each token alone, which hold the largest tensors.

    Attention sees the whole prompt: a chunk of it would need a dense mask, and lose the causal kernels.
    """
    parts = [
        part
        for part in (model.modules() if length > chunk else ())
        if type(part).__name__.endswith(("MLP", "RMSNorm")) and "forward" not in vars(part)
    ]
    try:
        for part in parts:
            part.forward = partial(_in_chunks, part.forward, length, chunk)
        yield
    finally:
        for part in parts:
            vars(part).pop("forward", None)


def _in_chunks(forward: Callable[..., Any], length: int, chunk: int, *args: Any, **kwargs: Any) -> Any:
    if kwargs or len(args) != 1 or args[0].shape[:2] != (1, length):
        return forward(*args, **kwargs)
    whole = None
    for start in range(0, length, chunk):
        piece = forward(args[0][:, start : start + chunk])
        if whole is None:
            whole = piece.new_empty((1, length, *piece.shape[2:]))
        whole[:, start : start + chunk] = piece
    return whole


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
