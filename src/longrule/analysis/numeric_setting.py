"""The number that several runs vary, such as a compression ratio, read from their names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_NUMBER = re.compile(
    r"""
    (?: \b(?P<name>[^\W\d][\w.]*) \s*=\s*     # ratio=0.5
      | (?<![^\s(,@])(?<!\d,)                # snapkv 0.25
      | (?<=[-_:]) (?=0\.\d|\d+[- ]?bit)      # snapkv-0.25 and kv_4bit, but not gpt-4 or q4_0
    )
    (?P<value> [-+]? (?:\d{1,12}(?:\.\d+)?|\.\d+) (?:e[-+]?\d\d?)? )
    (?: [- ]?(?P<bits>bit)s? | (?P<unit>%|[a-z]+) )?
    (?= $ | [\s)&;] | ,(?!\d) )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_JOINTS = " ,-_:@?&;"


class Setting(NamedTuple):
    name: str
    """Empty if the labels give bare numbers."""
    values: dict[str, dict[float, int]]
    """For each method, which label has each value."""


def _numbers(label: str) -> Iterator[tuple[tuple[str, int], str, float]]:
    """Each number: what it is of, the rest of the label, and its value."""
    seen = Counter[str]()
    for found in _NUMBER.finditer(label):
        unit = "bits" if found["bits"] else found["unit"]
        name = ", ".join(filter(None, (found["name"], unit)))
        before, after = label[: found.start()].strip(_JOINTS), label[found.end() :].strip(_JOINTS)
        seen[name] += 1
        yield (name, seen[name]), f"{before} {after}".replace("( )", "").strip(), float(found["value"])


def varied(labels: Sequence[str]) -> Setting | None:
    """None unless exactly one number varies among labels that are otherwise the same.

    The first label is the baseline's. If it is a number alone, as `ratio=0`, it belongs to every method.
    """
    found: dict[tuple[str, int], dict[str, list[tuple[float, int]]]] = defaultdict(lambda: defaultdict(list))
    for place, label in enumerate(labels):
        for what, method, value in _numbers(label):
            found[what][method].append((value, place))
    settings = []
    for (name, _), groups in found.items():
        shared = [point for point in groups.get("", []) if point[1] == 0]
        methods = {
            method: sorted({*points, *shared})
            for method, points in groups.items()
            if any(place for _, place in points)
        }
        if any(len(dict(points)) > 1 for points in methods.values()):
            settings.append((name, methods))
    if len(settings) != 1:
        return None
    name, methods = settings[0]
    if any(len(dict(points)) < len(points) for points in methods.values()):
        return None
    return Setting(name, {method: dict(points) for method, points in methods.items()})
