"""Resolves the options against the checkpoint, once, so that what is reported is what is loaded."""

import copy
import json
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from longrule.backends.hf import device, positions, yarn
from longrule.backends.hf.checkpoint import Checkpoint, auto_class, locate, text_config
from longrule.core.backend import ModelInfo
from longrule.core.errors import UsageError, unknown
from longrule.core.options import ModelOptions, RunOptions


@dataclass(frozen=True)
class Recipe:
    checkpoint: Checkpoint | None
    """None for a model that the caller has loaded."""
    config: Any
    device: str | None
    dtype: str
    fixed_positions: bool
    info: ModelInfo


def make_recipe(name: str, options: RunOptions) -> Recipe:
    if options.yarn_original and not options.yarn:
        raise UsageError("--yarn-original does nothing without --yarn. Give the factor too, as --yarn 4.")
    where = device.choose(options.device_map)
    checkpoint = locate(name, options)
    config = checkpoint.config()
    text = text_config(config)
    warnings = yarn.stretch(text, options.yarn, options.yarn_original) if options.yarn else []
    warnings += positions.window_warnings(text)
    if options.revision and not checkpoint.commit:
        warnings.append(f"--revision does not apply to the model, as {name} is a folder.")
    dtype = device.choose_dtype(options.dtype, where, config)
    build = {
        **checkpoint.identity(),
        "dtype": dtype,
        "attention": _attention(config, options),
        "rope": positions.rope_parameters(text),
        "quantization": quantization(config),
        "trust_remote_code": options.trust_remote_code,
    }
    info = ModelInfo(
        window=positions.window(text),
        window_fix=_window_fix(text),
        tokenizer=checkpoint.source,
        build=json.loads(json.dumps(build, default=str)),  # As it will be read back on resume.
        decoding={"greedy": True, "repetition_penalty": 1.0},
        environment=environment(where),
        warnings=tuple(warnings),
    )
    return Recipe(checkpoint, config, where, dtype, positions.has_fixed_positions(text), info)


def quantization(config: Any) -> Any:
    found = (getattr(part, "quantization_config", None) for part in (config, text_config(config)))
    return next(filter(None, found), None)


def _attention(config: Any, options: ModelOptions) -> str:
    """The implementation that will run, as far as it can be told here."""
    wanted = options.attention
    if wanted and "/" in wanted:
        if not options.trust_remote_code:
            raise UsageError(
                f"--attention {wanted} is code from the hub. Pass --trust-remote-code to run it."
            )
        return wanted
    if not device.can_run():
        return wanted or "auto"
    from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

    if wanted is not None:
        known = ["eager", *(name for name in ALL_ATTENTION_FUNCTIONS if "paged" not in name)]
        if wanted not in known:
            raise unknown("attention implementation", wanted, known)
        return wanted
    # The default depends on the architecture.
    return str(text_config(_skeleton(config, options).config)._attn_implementation)


def _skeleton(config: Any, options: ModelOptions) -> Any:
    """The model on the meta device, where it has no weights."""
    import torch
    import transformers

    with torch.device("meta"):
        return getattr(transformers, str(auto_class(config))).from_config(
            copy.deepcopy(config), trust_remote_code=options.trust_remote_code
        )


def _window_fix(text: Any) -> str:
    if positions.has_fixed_positions(text):
        return "This model has a fixed table of positions, so it cannot go past its window."
    ropes = positions.long_range_ropes(text).values()
    if not ropes or any(rope.get("rope_type") not in ("default", "yarn") for rope in ropes):
        return "Pass --beyond-window to run past it."
    factor = max(rope.get("factor") or 1 for rope in ropes)
    stretch = f"Stretch it with a --yarn above {factor:g}" if factor > 1 else "Stretch it with --yarn FACTOR"
    return f"{stretch}, or pass --beyond-window to run past it."


def environment(where: str | None) -> dict[str, Any]:
    found: dict[str, Any] = {"device": where}
    if gpus := device.gpu_names(where):
        found["gpus"] = gpus
    for library in ("torch", "transformers", "accelerate"):
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found
