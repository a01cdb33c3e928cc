"""The back end itself: checks a request, runs it, and sorts what goes wrong."""

from functools import cached_property
from typing import Any

from longrule.backends.hf import device
from longrule.backends.hf.failures import explained, is_out_of_memory
from longrule.backends.hf.plan import Plan, make_plan
from longrule.backends.hf.prefix_cache import PrefixCache
from longrule.backends.hf.quiet import quiet
from longrule.backends.hf.vocabulary import Vocabulary, own_tokenizer
from longrule.backends.hf.weights import load_model
from longrule.core.backend import Backend, Finish, ModelInfo, Reply, Request
from longrule.core.errors import LongruleError, SampleError, UsageError, first_line


class HuggingFaceBackend(Backend):
    model: Any = None
    """The transformers model, between `start` and `close`."""
    _prefixes: PrefixCache

    @cached_property
    def _plan(self) -> Plan:
        with quiet(), explained(self.name, self.options.revision):
            return make_plan(self.name, self.options)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        checkpoint = self._plan.checkpoint
        assert checkpoint is not None
        override = self.options.tokenizer
        return Vocabulary(
            own_tokenizer(checkpoint, override), checkpoint.end_ids(self._plan.config), override
        )

    def describe(self) -> ModelInfo:
        return self._plan.info

    def start(self, length: int) -> None:
        device.require_libraries()
        plan = self._plan
        device.require(plan.device)
        window = plan.info.window
        if self.options.beyond_window and plan.fixed_positions and window and length > window:
            raise UsageError(
                f"--beyond-window cannot work: {self.name} has a fixed table of {window:,} positions. "
                f"Choose --lengths up to {window}."
            )
        with quiet(), explained(self.name, self.options.revision):
            _ = self._vocabulary  # Fail on the small files before fetching the large ones.
            self.model = load_model(plan, self.options)
        self._prefixes = PrefixCache(self.model, self._vocabulary.end_ids)

    def complete(self, request: Request) -> Reply:
        ids = request.ids()
        self._check_length(len(ids), request.max_tokens)
        if self.model is None:
            self.start(len(ids) + request.max_tokens)
        with quiet():
            self._check_ids(ids)
            self._vocabulary.check_prompt(request.text, ids)
            new, first, cached = self._generate(ids, request.max_tokens, request.message[: request.shared])
            text = self._vocabulary.reply_text(new)
        finish: Finish = "stop" if new[-1] in self._vocabulary.end_ids else "length"
        return Reply(text, finish, len(ids), len(new), cached_tokens=cached, first_token_seconds=first)

    def close(self) -> None:
        if self.model is not None:
            self.model = None
            del self._prefixes
            device.free_memory()

    def _check_length(self, prompt: int, budget: int) -> None:
        info = self._plan.info
        may_exceed = self.options.beyond_window and not self._plan.fixed_positions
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

    def _generate(self, ids: list[int], budget: int, haystack: str) -> tuple[list[int], float, int | None]:
        try:
            return self._prefixes.generate(ids, budget, haystack)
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
        plan = self._plan
        ways = {
            "--dtype bfloat16": plan.dtype == "float32",
            "--attention sdpa": self.options.attention == "eager",
            "--device-map auto to use every GPU": str(plan.device).startswith("cuda"),
            "shorter --lengths": True,
        }
        return ", ".join(way for way, applies in ways.items() if applies) + " or a device with more memory"
