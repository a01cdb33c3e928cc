"""Log-probabilities out of a server's JSON. They are optional, so a malformed list is none at all."""

from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from longrule.core.backend import TokenChoice


class _Token(BaseModel):
    token: str
    logprob: float | None
    """JSON has no minus infinity."""


class _Step(BaseModel):
    token: str
    logprob: float
    top_logprobs: list[_Token] | None = None


class _Columns(BaseModel):
    tokens: list[str]
    token_logprobs: list[float]
    top_logprobs: list[dict[str, float | None] | None]


_STEPS = TypeAdapter(list[_Step])


def from_steps(data: Any) -> tuple[TokenChoice, ...]:
    """An object for each token, as chat completions, llama.cpp and Ollama send them."""
    try:
        steps = _STEPS.validate_python(data or [])
    except ValidationError:
        return ()
    return tuple(
        _choice(step.token, step.logprob, [(each.token, each.logprob) for each in step.top_logprobs or ()])
        for step in steps
    )


def from_columns(data: Any) -> tuple[TokenChoice, ...]:
    """The parallel lists of /v1/completions."""
    try:
        lists = _Columns.model_validate(data)
        rows = list(zip(lists.tokens, lists.token_logprobs, lists.top_logprobs, strict=True))
    except ValueError:
        return ()
    return tuple(_choice(token, logprob, list((top or {}).items())) for token, logprob, top in rows)


def _choice(token: str, logprob: float, others: list[tuple[str, float | None]]) -> TokenChoice:
    top: dict[str, float] = {}
    # Parts of characters may share a spelling. The likeliest keeps it.
    for value, text in sorted(((value, text) for text, value in others if value is not None), reverse=True):
        top.setdefault(text, value)
    return TokenChoice(token, logprob, top)
