"""Options as the words of a command line, for a command that we advise; and back, for --judge."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from longrule.core.errors import UsageError, unknown
from longrule.core.lengths import format_length
from longrule.core.options import RunOptions, flag

_REPEATED = ("base_url", "header", "option", "set")


def flag_words(values: Mapping[str, Any], without: Collection[str] = ()) -> Iterator[str]:
    for name, value in values.items():
        if name in without or value is None or value is False:
            continue
        if value is True:
            yield flag(name)
        elif name in _REPEATED:
            for each in value:
                yield from (flag(name), each)
        elif name == "lengths":
            yield from (flag(name), ",".join(map(format_length, value)))
        elif isinstance(value, dict):
            yield from (flag(name), json.dumps(value))
        else:
            parts = value if isinstance(value, list) else [value]
            yield from (
                flag(name),
                ",".join(f"{part:g}" if isinstance(part, float) else str(part) for part in parts),
            )


def flag_values(words: Sequence[str], allowed: Collection[str]) -> dict[str, Any]:
    names, rest = {flag(name): name for name in allowed}, iter(words)
    values: dict[str, Any] = {}
    for word in rest:
        typed, equals, value = word.partition("=")
        if not word.startswith("--"):  # it is not repeated, as it may be the rest of a header with a key
            raise UsageError("some words belong to no option. Put quotes around a value with spaces.")
        if (name := names.get(typed)) is None:
            raise unknown("option of one model named", typed, names)
        if RunOptions.model_fields[name].annotation is bool:
            values[name] = value if equals else True
        elif not (value := value if equals else next(rest, "")):
            raise UsageError(f"{typed} needs a value.")
        else:
            values[name] = [*values.get(name, ()), value] if name in _REPEATED else value
    return values
