"""Replies that must not be scored, because they show the set-up and not the model."""

from longrule.core.backend import Reply
from longrule.core.errors import SampleError
from longrule.core.samples import Sample
from longrule.runner.plan import Plan
from longrule.runner.samples import SampleMaker

_UNKNOWN_FIX = (
    "Raise the server's context length (Ollama: num_ctx or OLLAMA_CONTEXT_LENGTH; llama.cpp: -c; "
    "vLLM: --max-model-len), and turn its truncation off."
)


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _allowed_shortfall(sample: Sample, plan: Plan, maker: SampleMaker) -> float:
    """How many tokens fewer the two sides' tokenizers and templates can explain."""
    if plan.info.takes == "ids":
        return 2 if plan.info.remote else 0
    if plan.info.takes == "text" or (maker.calibration and maker.calibration.kind == "exact"):
        return 8 + 0.01 * sample.tokens
    return 16 + (0.08 if sample.scale else 0.3) * maker.expected(sample)


def check_reply(sample: Sample, reply: Reply, plan: Plan, maker: SampleMaker) -> None:
    if len(reply.text) > len(sample.body) / 2 and _squeezed(sample.body) in _squeezed(reply.text):
        raise SampleError(
            "echo", "The reply is an echo of the whole prompt. Turn the server's echo setting off."
        )
    if (counted := reply.prompt_tokens) is None:
        return
    fix, expected = plan.info.window_fix or _UNKNOWN_FIX, maker.expected(sample)
    if counted < expected - _allowed_shortfall(sample, plan, maker):
        raise SampleError(
            "cut", f"The prompt was cut: {expected:,} tokens were sent and {counted:,} read. {fix}"
        )
    window = None if plan.options.beyond_window else plan.info.window
    written = reply.output_tokens or 0
    squeezed = reply.finish == "length" and written < sample.budget + plan.options.room
    if window and (counted + written > window or (squeezed and counted + written >= window - 1)):
        raise SampleError(
            "too_long",
            f"The server counted {counted:,} prompt tokens, which leave no room in {window:,} for the reply. {fix}",
        )
