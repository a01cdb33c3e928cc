"""A transformers model that the caller holds in memory. It is left as it was found."""

import hashlib
import json
from dataclasses import replace
from functools import cached_property
from typing import Any

from longrule.backends.hf import positions
from longrule.backends.hf.backend import HuggingFaceBackend
from longrule.backends.hf.checkpoint import text_config
from longrule.backends.hf.prefill import Prefill
from longrule.backends.hf.recipe import Recipe, environment, quantization
from longrule.backends.hf.vocabulary import Vocabulary
from longrule.core.backend import ModelInfo
from longrule.core.errors import UsageError
from longrule.core.options import RunOptions

_SAMPLED_VALUES = 64
_READ_WHOLE = (
    "A loaded model reads a shared haystack again for each question, in case it is patched. "
    'Pass fast_path="on" to reuse its cache.'
)


def unwrapped(model: Any) -> Any:
    """The model inside torch.compile, DistributedDataParallel or a LoRA wrapper, whose decoding we can set."""
    if getattr(getattr(model, "active_peft_config", None), "is_prompt_learning", False):
        raise UsageError(
            "A model with a learned prompt cannot be run directly. Pass a function that calls it."
        )
    children = getattr(model, "_modules", {})
    inner = model.get_base_model() if hasattr(type(model), "get_base_model") else None
    inner = inner if inner is not None else children.get("_orig_mod", children.get("module"))
    return model if inner is None or inner is model else unwrapped(inner)


def _fingerprint(model: Any) -> str:
    """Of a few values of every tensor, which any step of training changes."""
    digest = hashlib.sha256()
    for name, tensor in model.named_parameters():
        flat = tensor.detach().reshape(-1)
        values = [] if flat.is_meta else flat[:: max(1, len(flat) // _SAMPLED_VALUES)].tolist()
        digest.update(repr((name, values)).encode())
    return digest.hexdigest()


class LoadedModelBackend(HuggingFaceBackend):
    accepts: tuple[str, ...] = ("fast_path",)  # we decode, but the caller has set the model up
    elsewhere = "Set it where the model is loaded"

    def __init__(self, model: Any, tokenizer: Any, options: RunOptions) -> None:
        """`tokenizer` is the model's own, as transformers loads it."""
        super().__init__(model.config.name_or_path or type(model).__name__, options)
        if getattr(model.config, "is_encoder_decoder", False) or not model.can_generate():
            raise UsageError(
                f"{type(model).__name__} is not a causal language model. Load it with AutoModelForCausalLM."
            )
        self._given, self._given_tokenizer = model, tokenizer

    @cached_property
    def _recipe(self) -> Recipe:
        model, text = self._given, text_config(self._given.config)
        dtype = str(model.dtype).removeprefix("torch.")
        build = {
            "fingerprint": _fingerprint(model),
            "dtype": dtype,
            "attention": text._attn_implementation,
            "rope": positions.rope_parameters(text),
            "quantization": quantization(model.config),
        }
        info = ModelInfo(
            window=positions.window(text),
            window_fix="Pass beyond_window=True to run past it.",
            build=json.loads(json.dumps(build, default=str)),
            decoding={"greedy": True, "repetition_penalty": 1.0},
            environment=environment(str(model.device)),
            warnings=tuple(positions.window_warnings(text)),
        )
        if self.options.share > 1 and self.options.fast_path != "on":
            info = replace(info, warnings=(*info.warnings, _READ_WHOLE))
        return Recipe(None, model.config, str(model.device), dtype, positions.has_fixed_positions(text), info)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        ends = [
            getattr(part, "eos_token_id", None)
            for part in (self._given.generation_config, self._given.config)
        ]
        ids = {
            number
            for end in ends
            for number in (end if isinstance(end, list) else [end])
            if number is not None
        }
        return Vocabulary(self._given_tokenizer, ids, None)

    def start(self, length: int) -> None:
        _ = self._vocabulary
        self._modes = [(part, part.training) for part in self._given.modules()]
        self.model = self._given
        self.model.eval()
        self._prepare()

    def _prepare(self) -> None:
        # It may be patched in ways that only show on long prompts.
        asked = self.options.fast_path == "on"
        self._prefill = Prefill(self.model, self._vocabulary.end_ids, chunks=asked, shares=asked)

    def _release(self) -> None:
        for part, training in self._modes:
            part.training = training
        super()._release()
