"""Options as the words of a command line, for a command that we advise."""

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from longrule.core.lengths import format_length
from longrule.core.options import flag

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
