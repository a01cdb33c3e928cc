"""Replies that must not be scored, because they show the set-up and not the model."""

import math

from longrule.core.backend import Reply
from longrule.core.errors import SampleError
from longrule.core.samples import Sample
from longrule.prompts.generated import SampleMaker
from longrule.runner.plan import Plan
from longrule.scoring.answer import split_thinking

_UNKNOWN_FIX = (
    "Raise the server's context length (Ollama: num_ctx or OLLAMA_CONTEXT_LENGTH; llama.cpp: -c; "
    "vLLM: --max-model-len), and turn its truncation off."
)


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _is_cut(counted: int, expected: int, sample: Sample, plan: Plan, maker: SampleMaker) -> bool:
    """The count falls short by more than the two sides' tokenizers and templates can explain."""
    if plan.info.takes == "ids":
        allowed = 2.0 if plan.info.remote else 0
    elif maker.calibration and maker.calibration.kind == "exact":
        allowed = 8
    elif plan.info.takes == "text":
        allowed = 8 + 0.01 * expected
    else:
        allowed = 16 + 0.08 * expected if sample.scale else 32 + 0.02 * expected
    # Servers cut at a power of two, where an honest count that is short has no reason to lie.
    at_a_usual_limit = counted >= 500 and abs(counted - 2 ** round(math.log2(counted))) <= 4
    return counted < expected - (min(allowed, 8) if at_a_usual_limit else allowed)


def check_reply(sample: Sample, reply: Reply, plan: Plan, maker: SampleMaker) -> None:
    if len(reply.text) > len(sample.body) / 2 and _squeezed(sample.body) in _squeezed(reply.text):
        raise SampleError(
            "echo", "The reply is an echo of the whole prompt. Turn the server's echo setting off."
        )
    fix, expected = plan.info.window_fix or _UNKNOWN_FIX, maker.expected(sample)
    counted, written = reply.prompt_tokens, reply.output_tokens
    if counted is not None and _is_cut(counted, expected, sample, plan, maker):
        raise SampleError(
            "cut", f"The prompt was cut: {expected:,} tokens were sent and {counted:,} read. {fix}"
        )
    window = None if plan.options.beyond_window else plan.info.window
    if window and counted and counted + (written or 0) > window:
        raise SampleError(
            "too_long",
            f"The server counted {counted:,} prompt tokens, which leave no room in {window:,} for the reply. {fix}",
        )
    # Thinking may be left out of the count, so only a reply without any is judged.
    thought = (
        reply.thinking
        or reply.thinking_tokens
        or plan.options.thinking.mode == "on"
        or split_thinking(reply.text).thinking
    )
    if reply.finish == "length" and written is not None and written < 0.9 * sample.budget and not thought:
        raise SampleError(
            "too_long", f"The server ended the reply after {written} of its {sample.budget} tokens. {fix}"
        )
