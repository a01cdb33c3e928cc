"""Loads the weights, and refuses a model that is not the one in the checkpoint."""

import copy
from typing import Any

from longrule.backends.hf import yarn
from longrule.backends.hf.checkpoint import auto_class, text_config
from longrule.backends.hf.quiet import log
from longrule.backends.hf.recipe import Recipe, quantization
from longrule.core.errors import LongruleError
from longrule.core.options import ModelOptions


def load_model(recipe: Recipe, options: ModelOptions) -> Any:
    import transformers

    assert recipe.checkpoint is not None
    source = recipe.checkpoint.source
    _check_quantization(source, quantization(recipe.config))
    model, report = getattr(transformers, str(auto_class(recipe.config))).from_pretrained(
        source,
        config=copy.deepcopy(recipe.config),
        dtype=recipe.dtype,
        device_map=recipe.device,
        # Keeps out the checkpoint's own decoding settings, and any `generate` that it ships.
        generation_config=transformers.GenerationConfig(),  # type: ignore[no-untyped-call]
        # So that wrong shapes reach the report, and are refused below by name.
        ignore_mismatched_sizes=True,
        output_loading_info=True,
        **({"attn_implementation": options.attention} if options.attention else {}),
        **recipe.checkpoint.arguments,
    )
    if random := sorted({*report["missing_keys"], *(entry[0] for entry in report["mismatched_keys"])}):
        raise LongruleError(
            f"{source} lacks {len(random)} of the weights that its config calls for, or has them in another "
            f"shape (first: {random[0]}), so they would be random. Check that it is a whole language model."
        )
    if offloaded := sorted(
        {"cpu", "disk"} & set(getattr(model, "hf_device_map", {}).values()) - {recipe.device}
    ):
        log.warning(
            f"{source} does not fit the GPUs, so some layers are offloaded ({', '.join(offloaded)}). "
            "The run will be many times slower."
        )
    if options.yarn:
        yarn.verify(model, text_config(recipe.config))
    return model.eval()


def _check_quantization(source: str, settings: dict[str, Any] | None) -> None:
    """transformers skips a method that it does not know, and reads the packed weights as plain ones."""
    from transformers.quantizers.auto import AutoHfQuantizer

    if settings and not AutoHfQuantizer.supports_quant_method(settings):  # type: ignore[no-untyped-call]
        raise LongruleError(
            f"{source} is quantised with {settings.get('quant_method')}, which transformers does not know. "
            "Use another checkpoint of the model."
        )
