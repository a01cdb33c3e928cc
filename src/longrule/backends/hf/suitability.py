"""Whether a run takes the fast path, as far as a model without weights can tell."""

import inspect
from dataclasses import replace
from typing import Any

from longrule.backends.hf.checkpoint import text_config
from longrule.backends.hf.generate import has_rope
from longrule.core.backend import ModelInfo
from longrule.core.options import RunOptions

SLOTS = 8


def is_exact(device: str | None, dtype: str) -> bool:
    """Where the fast path is known to give the plain path's replies."""
    return device == "cpu" and dtype == "float32"


def has_plain_cache(model: Any) -> bool:
    """Every token keeps a key and a value in every layer, whatever comes after it."""
    from transformers import DynamicCache, DynamicLayer

    # These rotate a token by the length of the whole prompt, as remote code may without saying so.
    if has_rope(model, "dynamic", "longrope") or not type(model).__module__.startswith("transformers."):
        return False
    try:
        # Sliding-window, recurrent and compressed layers cannot go back to an earlier token.
        return all(type(layer) is DynamicLayer for layer in DynamicCache(config=model.config).layers)
    except Exception:
        return False


def with_fast_path(info: ModelInfo, model: Any, options: RunOptions, one_device: bool) -> ModelInfo:
    """`info` with slots if the model suits, and otherwise with the reason for a user who asked."""
    if obstacle := _obstacle(info, model, options, one_device):
        said = [f"--fast-path on does not apply {obstacle}."] if options.fast_path == "on" else []
        return replace(info, warnings=(*info.warnings, *said))
    exact = is_exact(info.environment["device"], info.build["dtype"])
    return replace(
        info,
        slots=SLOTS,
        shared_tokens=_tokens_in_flight(model, info.environment["device"]),
        decoding=info.decoding if exact else {**info.decoding, "fast_path": True},
    )


def _obstacle(info: ModelInfo, model: Any, options: RunOptions, one_device: bool) -> str | None:
    found = {
        # Prompts of other haystacks in flight would push out the one cache that is kept.
        "with --share": options.share > 1,
        "to a model on several devices": not one_device,
        "to a quantised model": info.build["quantization"] is not None,
        "without sdpa attention": info.build["attention"] != "sdpa",
        "to this architecture": not (
            has_plain_cache(model)
            # Some apply a window through the mask alone, which a batch has not and a short trial cannot see.
            and not getattr(text_config(model.config), "sliding_window", None)
            and model.is_backend_compatible()
            and "logits_to_keep" in inspect.signature(model.forward).parameters
            and _values_per_token(model)
        ),
    }
    return next((words for words, holds in found.items() if holds), None)


def _tokens_in_flight(model: Any, device: str) -> int:
    """A batch saves reading only the weights again, so caches larger than those gain little.

    Only CUDA is sure to raise when memory runs out, and not to have the process killed. Others get half.
    """
    share = 1 if device.startswith("cuda") else 0.5
    return max(1, int(share * model.num_parameters() / _values_per_token(model)))


def _values_per_token(model: Any) -> int:
    """In the cache; 0 if the config does not say."""
    text = text_config(model.config)
    try:
        heads = getattr(text, "num_key_value_heads", None) or text.num_attention_heads
        width = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
        return int(2 * text.num_hidden_layers * heads * width)
    except (AttributeError, TypeError):
        return 0
