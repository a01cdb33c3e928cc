"""The back end itself: checks a request, runs it, and sorts what goes wrong."""

from functools import cached_property
from typing import Any

from longrule.backends.hf import device
from longrule.backends.hf.failures import explained, is_out_of_memory
from longrule.backends.hf.generate import Written
from longrule.backends.hf.prefill import Prefill
from longrule.backends.hf.quiet import quiet
from longrule.backends.hf.recipe import Recipe, make_recipe
from longrule.backends.hf.vocabulary import Vocabulary, own_tokenizer
from longrule.backends.hf.weights import load_model
from longrule.core.backend import LOADING_OPTIONS, Backend, Finish, ModelInfo, Reply, Request
from longrule.core.errors import LongruleError, SampleError, UsageError, first_line


class HuggingFaceBackend(Backend):
    accepts: tuple[str, ...] = LOADING_OPTIONS
    elsewhere = "Name the server's scheme, as in openai:NAME"
    model: Any = None
    """The transformers model, between `start` and `close`."""
    _prefill: Prefill

    @cached_property
    def _recipe(self) -> Recipe:
        with quiet(), explained(self.name, self.options.revision):
            return make_recipe(self.name, self.options)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        checkpoint = self._recipe.checkpoint
        assert checkpoint is not None
        override = self.options.tokenizer
        return Vocabulary(
            own_tokenizer(checkpoint, override), checkpoint.end_ids(self._recipe.config), override
        )

    def describe(self) -> ModelInfo:
        return self._recipe.info

    def start(self, length: int) -> None:
        device.require_libraries()
        recipe = self._recipe
        device.require(recipe.device)
        window = recipe.info.window
        if self.options.beyond_window and recipe.fixed_positions and window and length > window:
            raise UsageError(
                f"--beyond-window cannot work: {self.name} has a fixed table of {window:,} positions. "
                f"Choose --lengths up to {window}."
            )
        with quiet(), explained(self.name, self.options.revision):
            _ = self._vocabulary  # Fail on the small files before fetching the large ones.
            self.model = load_model(recipe, self.options)
        self._prepare()

    def _prepare(self) -> None:
        chunks = self.options.fast_path != "off"
        self._prefill = Prefill(self.model, self._vocabulary.end_ids, chunks=chunks, shares=True)

    def complete(self, request: Request) -> Reply:
        ids = request.ids()
        self._check_length(len(ids), request.max_tokens)
        if self.model is None:
            self.start(len(ids) + request.max_tokens)
        self._check_ids(ids)
        seen: list[Any] | None = [] if request.top_logprobs else None
        with quiet():
            self._vocabulary.check_prompt(request.text, ids)
            shared = self._vocabulary.shared_tokens(request, len(ids))
            new, first, cached = self._generate(ids, request.max_tokens, shared, seen)
            text = self._vocabulary.reply_text(new)
            steps = self._vocabulary.choices(new, seen or [], request.top_logprobs)
        finish: Finish = "stop" if new[-1] in self._vocabulary.end_ids else "length"
        return Reply(
            text, finish, len(ids), len(new), cached_tokens=cached, first_token_seconds=first, logprobs=steps
        )

    def close(self) -> None:
        if self.model is not None:
            self._release()

    def _release(self) -> None:
        self.model = None
        del self._prefill
        device.free_memory()

    def _check_length(self, prompt: int, budget: int) -> None:
        info = self._recipe.info
        may_exceed = self.options.beyond_window and not self._recipe.fixed_positions
        if info.window is not None and prompt + budget > info.window and not may_exceed:
            raise SampleError(
                "too_long",
                f"A prompt of {prompt:,} tokens and a reply of up to {budget:,} do not fit "
                f"the window of {info.window:,}. {info.window_fix}",
            )

    def _check_ids(self, ids: list[int]) -> None:
        """On a GPU, a bad index is a device assert that ruins every later request."""
        if not ids:
            raise LongruleError("The prompt has no tokens. Check the tokenizer and its chat template.")
        size = self.model.get_input_embeddings().weight.shape[0]
        if outside := [token for token in (min(ids), max(ids)) if not 0 <= token < size]:
            raise UsageError(
                f"The prompt has token id {outside[0]}, outside the vocabulary of {self.name} "
                f"({size:,} tokens). Use the tokenizer that the model was trained with."
            )

    def _generate(self, ids: list[int], budget: int, shared: int, seen: list[Any] | None) -> Written:
        try:
            return self._prefill.generate(ids, budget, shared, seen)
        except LongruleError:
            raise
        except Exception as error:
            reason = first_line(error)
            if not is_out_of_memory(error):
                raise LongruleError(f"{self.name} failed on {len(ids):,} tokens: {reason}.") from error
        # Only out here is the traceback gone, and with it the frames that hold the tensors.
        device.free_memory()
        raise SampleError(
            "out_of_memory",
            f"Out of memory on a prompt of {len(ids):,} tokens ({reason}). Try {self._savings()}.",
        )

    def _savings(self) -> str:
        recipe = self._recipe
        ways = {
            "--dtype bfloat16": recipe.dtype == "float32",
            "--fast-path auto": self.options.fast_path == "off" and recipe.checkpoint is not None,
            "--attention sdpa": self.options.attention == "eager",
            "--device-map auto to use every GPU": str(recipe.device).startswith("cuda"),
            "shorter --lengths": True,
        }
        return ", ".join(way for way, applies in ways.items() if applies) + " or a device with more memory"
