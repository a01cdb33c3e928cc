"""Switches YaRN on in a config, and proves on the loaded model that it took effect."""

from typing import Any

from longrule.backends.hf.positions import Rope, long_range_ropes, stated_window, window
from longrule.core.errors import UsageError

_ORIGINAL = "original_max_position_embeddings"
# `type` is the old spelling of `rope_type`; the others belong to the scaling that is replaced.
_STALE = ("type", "attention_factor", "low_freq_factor", "high_freq_factor", "short_factor", "long_factor")


def stretch(config: Any, factor: float, original: int | None) -> list[str]:
    """Change the text config in place, and return warnings."""
    ropes = long_range_ropes(config)
    # Gemma 4's kind leaves part of each head unrotated in a way that transformers' YaRN cannot.
    if not ropes or any(rope.get("rope_type") == "proportional" for rope in ropes.values()):
        raise UsageError(
            f"--yarn rescales rotary position embeddings (RoPE), and this {config.model_type} model "
            "has none that can be rescaled. Drop --yarn."
        )
    trained = original or _trained_window(config, list(ropes.values()))
    if not original and trained * factor < (own := window(config) or 0):
        raise UsageError(
            f"This model already has YaRN, and --yarn counts from its trained {trained:,} tokens, so {factor:g} "
            f"would shrink its window of {own:,}. Give a factor above {own / trained:g}, "
            f"or add --yarn-original {trained} to shrink it on purpose."
        )
    replaced = sorted({rope.get("rope_type", "default") for rope in ropes.values()} - {"default"})
    for rope in ropes.values():
        for key in _STALE:
            rope.pop(key, None)
        rope.update({"rope_type": "yarn", "factor": factor, _ORIGINAL: trained})
    config.max_position_embeddings = int(trained * factor)
    if hasattr(config, _ORIGINAL):  # Where this exists, transformers prefers it.
        setattr(config, _ORIGINAL, trained)
    return [f"--yarn replaces the checkpoint's own {kind} scaling of RoPE." for kind in replaced]


def _trained_window(config: Any, ropes: list[Rope]) -> int:
    for rope in ropes:
        if (kind := rope.get("rope_type", "default")) not in ("default", "yarn"):
            raise UsageError(
                f"This model already scales RoPE ({kind}), and --yarn would replace the scaling that it "
                "was trained with. To do that on purpose, give --yarn-original too."
            )
    trained = ropes[0].get(_ORIGINAL) or stated_window(config)
    if trained is None:
        raise UsageError("The model's config states no window for --yarn to stretch. Give --yarn-original.")
    return int(trained)


def verify(model: Any, config: Any) -> None:
    """Refuse a model whose rotary modules lack YaRN's frequencies, or whose output ignores them."""
    import torch
    from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

    for kind in long_range_ropes(config):
        expected, _ = ROPE_INIT_FUNCTIONS["yarn"](config, layer_type=kind)
        name = f"{kind}_inv_freq" if kind else "inv_freq"
        found = [
            buffer for path, buffer in model.get_decoder().named_buffers() if path.split(".")[-1] == name
        ]
        stretched = all(
            buffer.shape == expected.shape
            and torch.allclose(buffer.float().cpu(), expected, rtol=1e-4, atol=0)
            for buffer in found
        )
        if not (found and stretched and _output_depends_on(model, found)):
            raise UsageError(
                f"--yarn did not take effect: the rotary modules of this {config.model_type} model "
                "do not use YaRN's frequencies. Drop --yarn."
            )


def _output_depends_on(model: Any, buffers: list[Any]) -> bool:
    import torch

    ids = torch.arange(8, device=model.device)[None]
    saved = [buffer.clone() for buffer in buffers]
    with torch.no_grad():
        before = model(input_ids=ids, use_cache=False).logits
        for buffer in buffers:
            buffer.fill_(torch.nan)  # Unlike a small change, this cannot be lost to rounding.
        after = model(input_ids=ids, use_cache=False).logits
        for buffer, values in zip(buffers, saved, strict=True):
            buffer.copy_(values)
    return not torch.equal(before, after)
