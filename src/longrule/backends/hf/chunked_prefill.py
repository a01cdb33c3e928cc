"""Lowers the peak memory of reading a prompt.

Attention still sees the whole prompt: a chunk of it would need a dense mask, and lose the causal kernels.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any


@contextmanager
def chunked_prefill(model: Any, length: int, chunk: int) -> Iterator[None]:
    from transformers import GradientCheckpointingLayer

    parts = list(model.modules()) if length > chunk else []
    with ExitStack() as undo:
        for first in [part for part in parts if isinstance(part, GradientCheckpointingLayer)][:1]:
            undo.enter_context(first.register_forward_hook(partial(_free_embeddings, length)))
        for part in parts:
            # These treat each token alone, and hold the largest tensors.
            if type(part).__name__.endswith(("MLP", "RMSNorm")) and "forward" not in vars(part):
                undo.callback(vars(part).pop, "forward", None)
                part.forward = partial(_in_chunks, part.forward, length, chunk)
        yield


def _free_embeddings(length: int, layer: Any, inputs: Any, output: Any) -> None:
    """A model holds them to the end, 1 GiB at 128K for 8B. One that reads them again fails the trial."""
    hidden = output[0] if isinstance(output, tuple) else output
    if inputs and inputs[0] is not hidden and inputs[0].shape[:2] == (1, length):
        inputs[0].set_()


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
