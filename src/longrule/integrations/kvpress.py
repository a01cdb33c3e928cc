"""A kvpress press on a loaded model. The context is compressed before the question is seen."""

import copy
import dataclasses
import time
from importlib.metadata import distributions
from os.path import commonprefix
from typing import Any

from longrule.api.models import WrappedModel
from longrule.backends.hf.generate import Written, not_numbers
from longrule.backends.hf.loaded import LoadedModelBackend
from longrule.backends.hf.prefill import Prefill
from longrule.backends.hf.quiet import quiet
from longrule.core.backend import Backend, ModelInfo, Reply, Request
from longrule.core.errors import LongruleError, UsageError
from longrule.core.options import RunOptions

_READ_AGAIN = "A press compresses a shared haystack again for each question, so share= saves it no time."


class Pressed(WrappedModel):
    """A model with a press, for `longrule.run` and the like. Without a press, the cache stays whole.

    `model` is a loaded transformers model, or a pipeline of one. The press is copied, so a later change to it
    has no effect here.
    """

    scheme = "kvpress"

    def __init__(self, model: Any, press: Any = None, tokenizer: Any = None) -> None:
        if not hasattr(model, "named_parameters"):
            if not hasattr(getattr(model, "model", None), "named_parameters"):
                raise UsageError(
                    f"Pressed takes a loaded model or a pipeline, not {type(model).__name__}. "
                    "Load it with AutoModelForCausalLM.from_pretrained."
                )
            model, tokenizer = model.model, model.tokenizer if tokenizer is None else tokenizer
        if press is not None and not isinstance(press, _kvpress().BasePress):
            raise UsageError(
                f"{press!r:.80} is not a press. Pass one such as KnormPress(compression_ratio=0.5)."
            )
        self.model, self.tokenizer = model, tokenizer
        self.press = copy.deepcopy(press, {id(model): model})
        # Now, because a press also keeps what it has worked out in its attributes.
        self._settings = _described(self.press)
        ratio = getattr(press, "compression_ratio", None)
        kind = "no press" if press is None else type(press).__name__
        self.__name__ = f"{kind} ratio={ratio}" if isinstance(ratio, int | float) else kind
        """Its label among several models, unless it is given one."""

    def backend(self, model: Any, tokenizer: Any, options: RunOptions) -> Backend:
        return _PressedBackend(model, tokenizer, options, self.press, self._settings)


def _kvpress() -> Any:
    try:
        import kvpress
    except ImportError as error:
        raise LongruleError(f"A press needs kvpress ({error}). Run `pip install kvpress`.") from None
    return kvpress


def _described(value: Any) -> Any:
    """As JSON that is the same in every process. Presses hold presses."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return list(map(_described, value))
    if isinstance(value, dict):
        return {str(name): _described(item) for name, item in value.items()}
    if not dataclasses.is_dataclass(value):
        return getattr(value, "__name__", type(value).__name__)
    derived = {field.name for field in dataclasses.fields(value) if not field.init}
    given = {name: item for name, item in vars(value).items() if name not in derived and name[0] != "_"}
    return {"class": type(value).__name__, **_described(given)}


class _PressedPrefill(Prefill):
    """Fills a new cache for each prompt. Some presses keep masks on the model, which another's turn would change."""

    def __init__(self, model: Any, tokenizer: Any, end_ids: list[int], press: Any) -> None:
        super().__init__(model, end_ids, chunks=False, shares=False)
        self._press = press
        placed = {} if hasattr(model, "hf_device_map") else {"device": model.device}
        self._pipeline = _kvpress().KVPressTextGenerationPipeline(model=model, tokenizer=tokenizer, **placed)
        self.context_tokens = 0
        """How many tokens of the next prompt are compressed."""

    def generate(self, ids: list[int], budget: int, shared: int, seen: list[Any] | None = None) -> Written:
        import torch

        pipeline, times = self._pipeline, [time.perf_counter()]
        new: list[int] = []

        def note(_model: Any, _inputs: Any, output: Any) -> None:
            """The pipeline returns only text, which has lost the markers of thinking."""
            if not (logits := output.logits[0, -1]).max().isfinite():
                raise not_numbers(len(ids) + len(new))
            if new and new[-1] in self._end_ids:
                return  # kvpress goes on after an end token that comes first
            new.append(int(logits.argmax()))
            times.append(time.perf_counter())
            if seen is not None:
                seen.append(logits)

        def answer(*args: Any, **keywords: Any) -> Any:
            # Only from here on, as some presses call the model to score the context.
            with self._model.register_forward_hook(note):
                return type(pipeline).generate_answer(pipeline, *args, **keywords)

        pipeline.generate_answer = answer
        # The pipeline always reads a context first.
        press, split = (self._press, self.context_tokens) if self.context_tokens else (None, 1)
        # Straight to `forward`: `preprocess` would apply the template again, and cut a long context.
        parts = {"context_ids": torch.tensor([ids[:split]]), "questions_ids": [torch.tensor([ids[split:]])]}
        pipeline.forward(parts, press=press, max_new_tokens=budget)
        if not new:
            raise LongruleError(
                "This kvpress decodes in a way that longrule does not know. Use kvpress 0.5.5."
            )
        return new, times[1] - times[0], None


class _PressedBackend(LoadedModelBackend):
    accepts = ()
    _prefill: _PressedPrefill

    def __init__(self, model: Any, tokenizer: Any, options: RunOptions, press: Any, settings: Any) -> None:
        # Shared caches and chunks would pass the press by.
        super().__init__(model, tokenizer, options.model_copy(update={"share": 1, "fast_path": "off"}))
        self._press, self._press_settings, self._shares = press, settings, options.share > 1

    def describe(self) -> ModelInfo:
        info = super().describe()
        release = next((found.version for found in distributions(name="kvpress")), None)
        return dataclasses.replace(
            info,
            build=info.build | {"press": self._press_settings, "kvpress": release},
            warnings=(*info.warnings, _READ_AGAIN) if self._shares else info.warnings,
        )

    def _prepare(self) -> None:
        super()._prepare()
        with quiet():
            end_ids = self._vocabulary.end_ids
            self._prefill = _PressedPrefill(self.model, self._given_tokenizer, end_ids, self._press)

    def complete(self, request: Request) -> Reply:
        self._prefill.context_tokens = self._split(request)
        return super().complete(request)

    def _split(self, request: Request) -> int:
        """How many of the prompt's tokens are compressed. One that reaches into the question is not."""
        if request.sample is None or not request.sample.context_text.strip():
            return 0
        if request.history:
            raise UsageError(
                "A press takes one context and one question, not a conversation. Use another --suite."
            )
        end = request.sample.context[1]
        context = request.message[:end].lstrip()  # as some templates do
        if (start := request.text.find(context)) < 0 or not request.message[end:].strip():
            raise UsageError(
                f"The question of {request.sample.key.task} cannot be told from its context, so the press would see "
                "it. Use generated tasks, with a chat template that leaves the message as it is."
            )
        ids = request.ids()
        own = self._given_tokenizer.encode(request.text[: start + len(context)], add_special_tokens=False)
        # Our prompt may start with a BOS that its text does not spell.
        return max(len(commonprefix([ids[:bos] + own, ids])) for bos in (0, 1))  # noqa: RUF071
