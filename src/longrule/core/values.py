"""Option values as people type them."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from longrule.core.lengths import parse_length

_MOST_ITEMS = 100_000


def _listed(value: Any) -> list[Any]:
    value = value.tolist() if hasattr(value, "tolist") else value  # NumPy, pandas and torch
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        return [value]
    if len(values := list(islice(value, _MOST_ITEMS + 1))) > _MOST_ITEMS:
        raise ValueError(f"it has over {_MOST_ITEMS:,} values. Give fewer")
    return values


def _changes(tree: Mapping[Any, Any], above: str = "") -> Iterator[str]:
    for name, value in tree.items():
        yield from (
            _changes(value, f"{above}{name}.") if isinstance(value, Mapping) else [f"{above}{name}={value}"]
        )


def _names(value: Any) -> list[str]:
    """`{"vt": {"num_hops": 2}}` stands for `vt.num_hops=2`."""
    items = _items(list(_changes(value)) if isinstance(value, Mapping) else value)
    if not all(isinstance(item, str) for item in items):
        raise ValueError("it takes a value or a plain list of them, as text")
    return list(dict.fromkeys(items))


def _items(value: Any) -> list[Any]:
    """A list from `a,b`, from a list of such strings, or from one item."""
    values = _listed(value)
    parts = [part for item in values for part in (item.split(",") if isinstance(item, str) else [item])]
    items = [part.strip() if isinstance(part, str) else part for part in parts]
    if not (items := [item for item in items if item != ""]):
        raise ValueError("it is empty. Give one or more values, separated by commas")
    return items


def _scaled(value: Any, units: dict[str, float], examples: str) -> float:
    match = re.fullmatch(
        r"([0-9]*\.?[0-9]+(?:e[+-]?[0-9]{1,2})?)([a-z]*)", re.sub("[_ ]", "", str(value).lower())
    )
    if not match or match[2] not in units or float(match[1]) <= 0:
        raise ValueError(f"{value!r} is not understood. Write it as {examples}")
    return float(match[1]) * units[match[2]]


def _count(value: Any) -> int:
    return round(_scaled(value, {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}, "500000, 500k or 20m"))


def _seconds(value: Any) -> float:
    seconds = _scaled(value, {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}, "90s, 30m or 2h")
    if seconds > 40 * 86400:
        raise ValueError(f"{value!r} is over 40 days. Give a shorter time")
    return seconds


def _price(value: Any) -> list[float]:
    try:
        prices = [float(str(item).lstrip("$")) for item in _items(value)]
    except ValueError:
        prices = []
    if len(prices) not in (2, 3) or min(prices) < 0:
        raise ValueError(
            "give dollars a million tokens as INPUT,OUTPUT or INPUT,OUTPUT,CACHED, such as 2.5,10"
        )
    return prices


def _json_object(value: Any) -> str:
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
        if isinstance(parsed, dict):
            return json.dumps(parsed, allow_nan=False, ensure_ascii=False).encode().decode()
    except (ValueError, TypeError, RecursionError):
        pass
    raise ValueError("""it must be a JSON object, such as '{"top_k": 1}'""")


def _lengths(value: Any) -> list[int]:
    lengths: set[int] = set()
    for item in _items(value):
        if steps := re.fullmatch(r"([^:]+):([^:]+):([2-9]|[1-9][0-9]{1,2})", str(item)):
            first, last, count = parse_length(steps[1]), parse_length(steps[2]), int(steps[3])
            lengths.update(round(first + (last - first) * step / (count - 1)) for step in range(count))
        else:
            lengths.add(parse_length(item))
    return sorted(lengths)


def _bar(value: Any) -> float:
    """Up to 100 it is a score, and above that a length."""
    try:
        number = float(value)
    except (ValueError, TypeError):
        return parse_length(value)
    if not (number == 0 or 1 <= number <= 100 or (number > 100 and number.is_integer())):
        raise ValueError(f"{value!r} is neither a score from 1 to 100 nor a length such as 32k")
    return number


def _urls(value: Any) -> list[str]:
    """A comma may also stand inside an address."""
    given = _listed(value)
    parts = (part for each in given for part in re.split(r",\s*(?=https?://)", str(each)))
    return list(dict.fromkeys(filter(None, parts)))


def _shard(value: Any) -> str:
    match = re.fullmatch(r"([0-9]{1,6})/([1-9][0-9]{0,5})", str(value).strip())
    if not match or int(match[1]) > int(match[2]):
        raise ValueError(
            f"{value!r} is not a shard. Write I/N, as 3/8, with I from 1 to N or from 0 to N - 1"
        )
    return f"{int(match[1])}/{match[2]}"


Repeated = Annotated[tuple[str, ...], BeforeValidator(_listed)]
"""Texts that may hold commas, so each is given apart."""
Urls = Annotated[tuple[str, ...], BeforeValidator(_urls)]
Shard = Annotated[str, BeforeValidator(_shard)]
Bars = Annotated[tuple[float, ...], BeforeValidator(lambda value: list(map(_bar, _items(value))))]
Percents = Annotated[
    tuple[Annotated[float, Field(ge=0, le=100)], ...],
    BeforeValidator(lambda value: [str(item).removesuffix("%") for item in _items(value)]),
]
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Length = Annotated[int, BeforeValidator(parse_length)]
Lengths = Annotated[tuple[int, ...], BeforeValidator(_lengths)]
Count = Annotated[int, BeforeValidator(_count)]
Seconds = Annotated[float, BeforeValidator(_seconds)]
Price = Annotated[tuple[float, ...], BeforeValidator(_price)]
JsonObject = Annotated[str, BeforeValidator(_json_object)]
"""Kept as text, so that the command line takes it as one value."""
