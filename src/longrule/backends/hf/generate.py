"""Greedy decoding of one prompt by transformers' `generate`."""

import inspect
import time
from contextlib import ExitStack
from typing import Any

from longrule.core.errors import LongruleError

Written = tuple[list[int], float, int | None]
"""The new tokens, the seconds to the first, and the prompt tokens that were not read again."""


def generate(
    model: Any,
    ids: list[int],
    max_tokens: int,
    end_ids: list[int],
    cache: Any = None,
    seen: list[Any] | None = None,
    chunk: int | None = None,
) -> tuple[list[int], float]:
    """The new tokens, with the end-of-sequence token if one came, and the seconds to the first.

    A `cache` holds the start of the prompt, or nothing, and is filled in place. `seen` gets each step's logits.
    A `chunk` is how many tokens of the prompt are read at a time, and needs an empty cache.
    """
    import torch
    from transformers import GenerationConfig, LogitsProcessorList

    greedy = GenerationConfig(  # type: ignore[no-untyped-call]
        do_sample=False,
        num_beams=1,
        use_cache=True,
        prefill_chunk_size=chunk,
        max_new_tokens=max_tokens,
        eos_token_id=end_ids or None,
        pad_token_id=end_ids[0] if end_ids else None,
    )
    times = [time.perf_counter()]

    def watch(ids: Any, logits: Any) -> Any:
        if not logits.max().isfinite():  # also waits for the device
            raise not_numbers(ids.shape[1])
        if seen is not None:
            seen.append(logits)
        times.append(time.perf_counter())
        return logits

    prompt = torch.tensor([ids], device=model.device)
    # Not inference_mode: what a model caches there could not be trained on afterwards.
    with torch.no_grad(), ExitStack() as stack:
        # Replaced, not overridden: transformers fills every unset field from the model's own.
        stack.callback(setattr, model, "generation_config", model.generation_config)
        model.generation_config = greedy
        if "logits_to_keep" not in inspect.signature(model.forward).parameters:
            _keep_last_position(model, stack)
        if has_rope(model, "dynamic"):
            # It keeps the frequencies of the longest prompt so far, until it sees a short one.
            model(input_ids=prompt[:, :1], use_cache=False)
        output = model.generate(
            input_ids=prompt,
            # Without a mask, prompt tokens that equal the padding token could be hidden.
            attention_mask=torch.ones_like(prompt),
            generation_config=greedy,
            logits_processor=LogitsProcessorList([watch]),
            **({} if cache is None else _cache_argument(model, cache)),
        )
    return list(output[0, len(ids) :].tolist()), times[1] - times[0]


def empty_cache(model: Any) -> Any:
    from transformers import DynamicCache

    return DynamicCache(config=model.config)


def _cache_argument(model: Any, cache: Any) -> dict[str, Any]:
    """transformers has renamed it, and a model of an older version ignores the new name without a word."""
    renamed = "cache" in inspect.signature(type(model).forward).parameters
    return {"cache" if renamed else "past_key_values": cache}


def _keep_last_position(model: Any, stack: ExitStack) -> None:
    """Logits for a whole prompt can take more memory than the model."""
    if (head := model.get_output_embeddings()) is not None:
        stack.enter_context(
            head.register_forward_pre_hook(lambda _, inputs: (inputs[0][:, -1:], *inputs[1:]))
        )


def has_rope(model: Any, *kinds: str) -> bool:
    return any(kind in str(getattr(module, "rope_type", "")) for module in model.modules() for kind in kinds)


def not_numbers(length: int) -> LongruleError:
    """The argmax of NaN is a token like any other, and would be scored as a wrong answer."""
    return LongruleError(
        f"The model's logits are NaN or infinite at {length:,} tokens. "
        "In float16 that is overflow: use --dtype bfloat16 or float32. "
        "Otherwise try another --attention, and check the weights."
    )
