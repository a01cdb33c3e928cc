"""Which replies are scored, and how scores add up. Nothing here needs Inspect."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from longrule.core.backend import Reply
from longrule.core.errors import Cause
from longrule.core.records import Problem
from longrule.scoring.answer import Answer, Asked, read_reply
from longrule.scoring.guards import Expected, uncalibrated_slack
from longrule.scoring.markers import Markers

_FIX = "Raise the server's context length and turn its truncation off, or name the model's own tokenizer."


def reply_of(output: Any) -> Reply:
    """From Inspect's `ModelOutput`."""
    thoughts = [part for part in output.message.content if getattr(part, "type", None) == "reasoning"]
    usage = output.usage
    read = (
        (usage.input_tokens, usage.input_tokens_cache_read, usage.input_tokens_cache_write) if usage else ()
    )
    return Reply(
        output.completion,
        "length" if output.stop_reason == "max_tokens" else "stop",
        prompt_tokens=sum(part or 0 for part in read) or None,
        output_tokens=(usage and usage.output_tokens) or None,
        thinking="".join(part.reasoning or "(hidden)" for part in thoughts),
        thinking_tokens=usage and usage.reasoning_tokens,
    )


def judge(state: Any, markers: Markers) -> Answer:
    """From Inspect's `TaskState`. Its own faults are those that `longrule run` settles before it starts."""
    output, about = state.output, state.metadata
    if output.error or not output.choices:
        return _unscored("transport", "The model gave no reply. The sample's log shows why.")
    if output.stop_reason == "model_length":
        return _unscored(
            "too_long", "The prompt and reply do not fit the model's window. Choose shorter lengths."
        )
    if output.stop_reason == "content_filter":
        return _unscored("filtered", "The provider's filter stopped the reply.")
    reply, sent, room = reply_of(output), about["prompt_tokens"], about["reply_room"]
    limits = Expected(sent, uncalibrated_slack(sent), about["max_tokens"] - room, fix=_FIX, room=room)
    answer = read_reply(reply, Asked(state.input_text, markers=markers, limits=limits))
    if answer.cut_thinking and reply.finish == "length" and not room:
        return _unscored(
            "rejected",
            "The model spent RULER's reply budget on thinking. Turn that off, or pass -T reply_room=4096.",
        )
    # Inspect's hf provider counts a whole batch's width.
    if not answer.fault and (reply.prompt_tokens or 0) > sent + limits.slack and state.model.api != "hf":
        return _unscored(
            "rejected",
            "The server read more tokens than were sent, so the length is wrong. Name the model's own tokenizer "
            "and send no system message. `longrule run` can also measure a model whose tokenizer is not public.",
        )
    return answer


def _unscored(cause: Cause, message: str) -> Answer:
    return Answer("", fault=Problem(cause=cause, message=message))


def table(
    scores: Iterable[tuple[str, int, float]], tasks: Sequence[str], lengths: Sequence[int]
) -> dict[str, float]:
    """Avg, each length and each cell. A mean that lacks one of its parts is NaN, as it would be of easier work."""
    found: dict[tuple[str, int], list[float]] = defaultdict(list)
    for task, length, score in scores:
        found[task, length].append(score)
    cells = {(task, length): fmean(found[task, length] or [math.nan]) for length in lengths for task in tasks}
    means = {str(length): fmean(cells[task, length] for task in tasks) for length in lengths}
    named = {f"{task}@{length}": score for (task, length), score in cells.items()}
    return {"avg": fmean(means.values()), **means, **named}
