"""How a loaded model may read a prompt, found by trying it on a short one. Needs torch."""

import copy
import math
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from longrule.backends.hf.checkpoint import text_config
from longrule.backends.hf.generate import empty_cache, generate, has_rope
from longrule.core.errors import LongruleError

_LENGTH, _CHUNK = 24, 8
_FUSED = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION]


def _prompt(model: Any) -> list[int]:
    size = model.get_input_embeddings().weight.shape[0]
    return [(size // 8 + 7 * step) % size for step in range(_LENGTH)]


def longest_whole(model: Any) -> float:
    """Up to which length one pass takes little memory. It is then best: chunks need a mask, which is slower."""
    text = text_config(model.config)
    try:
        layers = empty_cache(model).layers
        if any(type(layer) not in (DynamicLayer, DynamicSlidingWindowLayer) for layer in layers):
            return 0
        if text._attn_implementation not in ("eager", "sdpa"):
            return math.inf
        if not _has_fused_attention(model):
            return 0
    except Exception:
        return 0  # Any fault but the lack of a kernel shows again on the prompt itself.
    # Past its window, a layer gets a mask of the length squared.
    windows = [getattr(part, "sliding_window", None) for part in (text, *layers)]
    return min((window - 1 for window in windows if window), default=math.inf)


class _Masks(TorchFunctionMode):
    """Notes whether each call of torch's attention has a mask."""

    def __init__(self) -> None:
        self.given: set[bool] = set()

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function is torch.nn.functional.scaled_dot_product_attention:
            self.given.add((args[3] if len(args) > 3 else kwargs.get("attn_mask")) is not None)
        return function(*args, **kwargs)


def _has_fused_attention(model: Any) -> bool:
    """Raises where torch has only its quadratic kernel, as for grouped heads in float32 or on an older GPU."""
    if model.device.type not in ("cpu", "cuda"):
        return False
    masks = _Masks()
    with sdpa_kernel(_FUSED), masks:
        generate(model, _prompt(model), 1, [])
    return masks.given == {False}


def why_not_in_parts(model: Any) -> str | None:
    """Why the model cannot read the rest of a prompt on top of the cache of its start."""
    if has_rope(model, "dynamic", "longrope"):
        return "its RoPE depends on the length of the whole prompt"
    if not type(model).__module__.startswith("transformers."):
        return "it runs code from outside transformers"
    try:
        if _continues_faithfully(model):
            return None
    except Exception:
        pass  # It takes no such cache. Any other fault shows again on the prompt itself.
    return "this version of transformers cannot continue its cache"


def _continues_faithfully(model: Any) -> bool:
    prompt, cache = _prompt(model), empty_cache(model)
    whole: list[Any] = []
    parts: list[Any] = []
    generate(model, prompt, 1, [], seen=whole)
    generate(model, prompt[:-_CHUNK], 1, [], cache, chunk=_CHUNK)
    if not all(_reads_state(model, prompt, cache, name) for name in ("conv_states", "recurrent_states")):
        return False
    generate(model, prompt, 1, [], cache, parts)
    # Kernels sum in another order for another shape, so two right results differ by rounding.
    tolerance = 1e-3 if model.dtype.itemsize >= 4 else 0.1
    return bool((parts[0] - whole[0]).norm() <= tolerance * whole[0].norm())


def _reads_state(model: Any, prompt: list[int], cache: Any, name: str) -> bool:
    """Jamba's layers, for one, start afresh on several tokens, and 16-bit rounding would hide that."""
    spoiled = copy.deepcopy(cache)
    leaves = tree_leaves([getattr(layer, name, None) for layer in spoiled.layers])
    if not [state.fill_(torch.nan) for state in leaves if torch.is_tensor(state)]:
        return True
    try:
        generate(model, prompt, 1, [], spoiled)
    except LongruleError:  # The NaN has reached the logits.
        return True
    return False
