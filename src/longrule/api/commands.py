"""A command line for the user to run next. Secrets in it are hidden, as in run.json."""

import shlex
from collections.abc import Sequence
from typing import Any

from longrule.api.entrants import Entrant
from longrule.core.flag_words import flag_words
from longrule.core.options import PER_MODEL, GateOptions
from longrule.core.secrets import public_options

_SCREEN_ONLY = ("samples", "max_cost", "max_tokens", "max_time", "yes", "quick")


def _given(entrant: Entrant) -> dict[str, Any]:
    options = entrant.options
    return {
        name: value for name, value in public_options(options).items() if name in options.model_fields_set
    }


def gate_command(entrants: Sequence[Entrant], settings: GateOptions) -> str | None:
    """With their options, less the number of samples and the limits. None if a model has no name to type."""
    if any(entrant.in_memory for entrant in entrants):
        return None
    given = list(map(_given, entrants))
    shared = {
        name: value
        for name, value in given[0].items()
        if name not in PER_MODEL or all(own.get(name) == value for own in given)
    }
    models = [
        f"{entrant.model} {shlex.join(flag_words(own, shared))}".strip()
        for entrant, own in zip(entrants, given, strict=True)
    ]
    if out := entrants[0].options.out:
        shared["out"] = out.parent
    shared |= settings.model_dump(exclude_unset=True)
    return shlex.join(["longrule", "gate", *models, *flag_words(shared, _SCREEN_ONLY)])
