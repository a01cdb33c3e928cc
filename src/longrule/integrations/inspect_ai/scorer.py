"""Our metrics as an Inspect scorer."""

import logging
from functools import cache

from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, metric, scorer
from inspect_ai.solver import TaskState

from longrule import scoring
from longrule.core.lengths import format_length
from longrule.integrations.inspect_ai.judging import judge, reply_of, table
from longrule.scoring.markers import KNOWN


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
def ruler_score(markers: list[list[str]] | None = None) -> Scorer:
    """From 0 to 100. A reply that shows the set-up and not the model is left unscored."""
    pairs = tuple((opening, closing) for opening, closing in markers or KNOWN)

    async def score(state: TaskState, target: Target) -> Score:
        about = state.metadata
        answer = judge(state, pairs)
        if answer.fault:
            _warn_once(f"Samples of {format_length(about['length'])} are not scored. {answer.fault.message}")
            return Score.unscored(explanation=answer.fault.message)
        reply, value = reply_of(state.output), scoring.score(about["metric"], answer.text, target.target)
        if not reply.prompt_tokens:
            _warn_once("The server reports no token counts, so a prompt that it cuts cannot be noticed.")
        # Inspect's hf provider gives no reason for stopping.
        spent = reply.finish == "length" or (reply.output_tokens or 0) >= about["max_tokens"]
        if value < 1 and spent and not about["reply_room"]:
            _warn_once(
                "A miss ran into RULER's reply budget, so the model may talk before it answers and score too low. "
                "Pass -T reply_room=256."
            )
        return Score(value=100 * value, answer=answer.text)

    return score
