"""How many positions a model has, read from its text config."""

import inspect
from typing import Any

Rope = dict[str, Any]

_WINDOW_KEYS = (
    "max_position_embeddings",
    "n_positions",
    "max_seq_len",
    "max_sequence_length",
    "max_seq_length",
    "seq_length",
    "model_max_length",
    "context_length",
)
# Models without RoPE that have no table of positions either.
_WITHOUT_TABLE = ("bloom", "jamba", "kimi_linear", "nemotron_h", "rwkv", "xglm", "zamba")
_SHORTEST_TRAINED = 2048


def rope_parameters(config: Any) -> Rope | None:
    """None without RoPE, also where config.json has RoPE keys that the architecture never reads."""
    native = type(config).__module__.startswith("transformers.")
    if (native and not _declares(type(config), "rope_parameters")) or getattr(config, "alibi", False):
        return None
    return getattr(config, "rope_parameters", None) or None


def _declares(config_class: type, name: str) -> bool:
    """As a field or, before transformers made its configs dataclasses, as an argument."""
    return hasattr(config_class, name) or name in inspect.signature(config_class).parameters


def long_range_ropes(config: Any) -> dict[str | None, Rope]:
    """The RoPE settings of the layers that see the whole prompt, by layer type (None: all layers)."""
    rope = rope_parameters(config)
    if rope is None:
        return {}
    nested: dict[str | None, Rope] = {kind: value for kind, value in rope.items() if isinstance(value, dict)}
    if not nested:
        return {None: rope}
    return {kind: value for kind, value in nested.items() if kind != "sliding_attention"}


def stated_window(config: Any) -> int | None:
    values = (getattr(config, key, None) for key in _WINDOW_KEYS)
    return next((int(value) for value in values if isinstance(value, int | float) and value > 0), None)


def window(config: Any) -> int | None:
    """The stated window, or the larger one that a declared scaling gives."""
    stated = stated_window(config)
    if stated is None:
        return None
    scaled = [_scaled(rope, stated) for rope in long_range_ropes(config).values()]
    return max(stated, min(scaled, default=stated))


def _scaled(rope: Rope, stated: int) -> int:
    if rope.get("rope_type") not in ("yarn", "linear") or _may_be_scaled_already(rope, stated):
        return stated
    return int((rope.get("original_max_position_embeddings") or stated) * (rope.get("factor") or 1))


def _may_be_scaled_already(rope: Rope, stated: int) -> bool:
    """With linear scaling, some configs state the window before it and some the window after it."""
    return (
        rope.get("rope_type") == "linear"
        and not rope.get("original_max_position_embeddings")
        and rope["factor"] > 1
        and stated / rope["factor"] >= _SHORTEST_TRAINED
    )


def window_warnings(config: Any) -> list[str]:
    stated = stated_window(config)
    rope = long_range_ropes(config).get(None)
    if stated and rope and _may_be_scaled_already(rope, stated):
        return [
            f"The config scales RoPE linearly by {rope['factor']:g}, and its window of {stated:,} is taken "
            "to include that. If the model claims more, pass --lengths with --beyond-window."
        ]
    return []


def has_fixed_positions(config: Any) -> bool:
    """Whether a position past the window would index outside a table. Assumed of unknown designs."""
    return (
        stated_window(config) is not None
        and rope_parameters(config) is None
        and config.model_type not in _WITHOUT_TABLE
        and not getattr(config, "alibi", False)
    )
