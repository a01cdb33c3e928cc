"""Our metrics as an Inspect scorer."""

import logging
from functools import cache
from typing import Any

from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, metric, scorer
from inspect_ai.solver import TaskState

from longrule.core.lengths import format_length
from longrule.integrations.inspect_ai.judging import count_fault, table
from longrule.integrations.problems import ECHO, is_echo, score_reply
from longrule.scoring.answer import split_thinking

_STOPS = {
    "model_length": "The prompt and reply do not fit the model's window. Choose shorter lengths.",
    "content_filter": "The provider's filter stopped the reply.",
}


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


@metric
def by_length(tasks: list[str], lengths: list[int]) -> Metric:
    def compute(scores: list[SampleScore]) -> dict[str, float]:
        rows = ((s.sample_metadata["task"], s.sample_metadata["length"], s.score.as_float()) for s in scores)
        return table(rows, tasks, lengths)

    return compute


@scorer(metrics=[])
def ruler_score() -> Scorer:
    """From 0 to 100. A reply that shows the set-up and not the model is left unscored."""

    async def score(state: TaskState, target: Target) -> Score:
        reply = state.output.completion
        if fault := _fault(state):
            _warn_once(f"Samples of {format_length(state.metadata['length'])} are not scored. {fault}")
            return Score.unscored(explanation=fault)
        return Score(value=score_reply(state.metadata["metric"], reply, target.target), answer=reply)

    return score


def _fault(state: TaskState) -> str | None:
    output, about = state.output, state.metadata
    if output.error or not output.choices:
        return "The model gave no reply. The sample's log shows why."
    if output.stop_reason in _STOPS:
        return _STOPS[output.stop_reason]
    if is_echo(state.input_text, output.completion):
        return ECHO
    thought, usage = _thought(output), output.usage
    if output.stop_reason == "max_tokens":
        if thought and not about["reply_room"] and not split_thinking(output.completion).answer.strip():
            return (
                "The model spent RULER's reply budget on thinking. Turn that off, or pass -T reply_room=4096."
            )
        if (
            not thought
            and usage
            and 0 < usage.output_tokens < 0.9 * (about["max_tokens"] - about["reply_room"])
        ):
            return "The server ended the reply early. Raise its context length."
    counted = usage and sum(
        part or 0
        for part in (usage.input_tokens, usage.input_tokens_cache_read, usage.input_tokens_cache_write)
    )
    if not counted:
        _warn_once("The server reports no token counts, so a prompt that it cuts cannot be noticed.")
        return None
    return count_fault(counted, about["prompt_tokens"], padded=state.model.api == "hf")


def _thought(output: Any) -> bool:
    apart = any(getattr(part, "type", None) == "reasoning" for part in output.message.content)
    counted = output.usage and output.usage.reasoning_tokens
    return bool(apart or counted or split_thinking(output.completion).thinking)
