"""Option values as people type them."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, WrapValidator

from longrule.core.errors import UsageError
from longrule.core.lengths import parse_length
from longrule.core.numerals import join_thousands, plain, refuse_split

_MOST_ITEMS = 100_000
_GROUP = r"[0-9]+,0[0-9]+"
"""No number of its own starts with a zero."""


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
    value = list(_changes(value)) if isinstance(value, Mapping) else _listed(value)
    refuse_split(_typed(value), r"(?<==)[0-9]+(,[0-9]+)+")
    items = _items(value)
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


def _typed(values: list[Any]) -> str:
    """The texts among them as one list, since YAML splits [32,768] before we see it."""
    return ",".join(value for value in values if isinstance(value, str))


def _sizes(value: Any, least: int, doubtful: str, fix: str) -> list[Any]:
    """The items of a list that holds lengths."""
    values = _listed(value)
    text = join_thousands(_typed(values), least)
    refuse_split(text, doubtful, fix)
    return _items([text, *(each for each in values if not isinstance(each, str))])


def _whole(value: Any) -> Any:
    return plain(value, whole=True) if isinstance(value, str) else value


def _decimal(value: Any) -> Any:
    return plain(value.strip().removeprefix("$")) if isinstance(value, str) else value


def _points(value: Any) -> Any:
    return plain(value.strip().removesuffix("%")) if isinstance(value, str) else value


def _not_a_fraction(points: float, under: float = 1) -> float:
    if 0 < points < under:
        raise ValueError(f"it is in points, from 0 to 100. For {100 * points:g}%, pass {100 * points:g}")
    return points


def read_margin(value: float | str) -> float:
    try:
        margin = float(_points(value))
    except ValueError:
        margin = -1
    if not 0 <= margin < 100:
        raise UsageError(f"--margin is in points of score, from 0 to under 100. You passed {value}.")
    return margin


def margin_doubts(margin: float) -> Iterator[str]:
    """A tenth of a point is finer than any run can tell. So it was likely meant as a fraction."""
    if 0 < margin <= 0.1:
        yield (
            f"--margin is in points of score, so {margin:g} allows almost no fall. "
            f"For {100 * margin:g}%, pass {100 * margin:g}."
        )


def read_sure_margin(value: float | str) -> float:
    """For a command that spends by its margin. Elsewhere a doubtful one is only stricter than was meant."""
    if doubt := next(margin_doubts(margin := read_margin(value)), None):
        raise UsageError(f"{doubt} For no margin, pass 0.")
    return margin


def _scaled(text: str, units: dict[str, float], examples: str) -> float:
    match = re.fullmatch(r"([0-9]*\.?[0-9]+(?:e[+-]?[0-9]{1,2})?)([a-z]*)", re.sub("[_ ]", "", text.lower()))
    if not match or match[2] not in units or float(match[1]) <= 0:
        raise ValueError(f"{text!r} is not understood. Write it as {examples}")
    return float(match[1]) * units[match[2]]


def _count(value: Any) -> int:
    return round(
        _scaled(plain(value, whole=True), {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}, "500000, 500k or 20m")
    )


def _seconds(value: Any) -> float:
    seconds = _scaled(
        plain(value), {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}, "90s, 30m or 2h"
    )
    if seconds > 40 * 86400:
        raise ValueError(f"{value!r} is over 40 days. Give a shorter time")
    return seconds


def _price(value: Any) -> list[float]:
    refuse_split(_typed(value := _listed(value)), _GROUP)
    try:
        prices = [float(str(item).lstrip("$")) for item in _items(value)]
    except ValueError:
        prices = []
    if len(prices) not in (2, 3, 4) or min(prices) < 0:
        raise ValueError(
            "give dollars a million tokens as INPUT,OUTPUT[,CACHED[,CACHE_WRITE]], with a point for decimals, "
            "such as 2.5,10"
        )
    if len(prices) > 2 and prices[2] > prices[0]:
        raise ValueError(
            "the third price, for cached input, is above the first, for input. "
            "A comma separates prices, so write decimals with a point, such as 2.5,10"
        )
    if len(prices) == 4 and not prices[0] <= prices[3] <= 3 * prices[0]:
        raise ValueError(
            "the fourth price, for input that is written to the cache, must be 1 to 3 times the first. "
            "Write decimals with a point, such as 2.5,10"
        )
    return prices


def long_price(text: str) -> tuple[int, list[float]]:
    """The prompt's tokens above which the rates hold, and the rates."""
    above, colon, rates = text.partition(":")
    if not colon:
        raise ValueError("give the prompt's tokens and then the prices above them, as 272k:8,30")
    return _count(above), _price(rates)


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
    # No prompt is as short as the first part of 12,345, 1,5k or 50,500.
    doubtful = rf"{_GROUP}|[12]?[0-9],[0-9]+[km]?|[0-9]{{2}},[0-9]00"
    for item in _sizes(value, 32, doubtful, ", and give each length its unit, as 4k,8k"):
        if steps := re.fullmatch(r"([^:]+):([^:]+):([2-9]|[1-9][0-9]{1,2})", str(item)):
            first, last, count = parse_length(steps[1]), parse_length(steps[2]), int(steps[3])
            lengths.update(round(first + (last - first) * step / (count - 1)) for step in range(count))
        else:
            lengths.add(parse_length(item))
    return sorted(lengths)


def _bar(value: Any) -> float:
    """Up to 100 it is a score, and above that a length."""
    if isinstance(value, str) and re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", value):
        tokens = int(value.replace(".", ""))
        if (
            tokens % 1024 == 0
            or tokens > 100_000
            or (tokens % 1000 == 0 and (tokens // 1000).bit_count() == 1)
        ):
            raise ValueError(f"{value} can be read in two ways. For a length, write {tokens}")
    try:
        number = float(_points(value))
    except (ValueError, TypeError):
        return parse_length(value)
    if not (0 <= number <= 100 or (number > 100 and number.is_integer())):
        raise ValueError(f"{value!r} is neither a score from 1 to 100 nor a length such as 32k")
    return _not_a_fraction(number)


def _bars(value: Any) -> list[float]:
    if re.fullmatch(r"[0-9]{1,2},[0-9]%?|0,[0-9]{2}", text := _typed(value := _listed(value))):
        value = [text.replace(",", ".")]
    # 80,512 and 80,4k are a score and a length, but 85,25 and 12,500 and 1,5k may each be one number.
    after_score = r"[0-9]{1,2}%?|(?!128|256|384|512|768)[0-9]{3}"
    doubtful = rf"{_GROUP}|[0-9]{{1,2}},({after_score})|[0-9]{{3}},[1-9]00(?<!100)|[0-9],[0-9][km]"
    return list(map(_bar, _sizes(value, 10, doubtful, ". For a score and a length, put the length first")))


class _Percent(float):
    """Typed with its sign, so it is no fraction, however often it is checked."""


def _percents(value: Any, check: Callable[[list[float]], tuple[float, ...]]) -> tuple[float, ...]:
    typed = _typed(value := _listed(value))
    items = [str(item).removesuffix("%") for item in _items(value)]
    try:
        numbers = list(map(float, items))
    except ValueError:
        raise ValueError(
            "give percents with commas between them and a point for decimals, as 0,12.5,25"
        ) from None
    signed = "%" in typed or any(isinstance(each, _Percent) for each in value)
    if 0 < max(numbers) <= 1 and not signed:
        meant = ",".join(f"{100 * number:g}" for number in numbers)
        raise ValueError(
            f"it is in percent, so all of these lie in the first 1%. Pass {meant}, or write them with %"
        )
    if numbers not in (sorted(numbers), sorted(numbers, reverse=True)):
        refuse_split(typed, r"[1-9][0-9],[1-9]|0,[0-9]+,0,[0-9]+", ", and put the values in order")
    return tuple(map(_Percent if signed else float, check(numbers)))


def _varied(value: Any) -> list[Any]:
    refuse_split(_typed(lines := _listed(value)), _GROUP)
    for line in lines:
        values = str(line).partition("=")[2].split(",")
        if len(set(values)) < len(values) and values != sorted(values):
            refuse_split(str(line), r"[0-9]+,[0-9]+", ", and give each value once")
    return lines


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
Varied = Annotated[tuple[str, ...], BeforeValidator(_varied)]
Whole = Annotated[int, BeforeValidator(_whole)]
Decimal = Annotated[float, BeforeValidator(_decimal)]
Score = Annotated[float, BeforeValidator(_points), AfterValidator(lambda points: _not_a_fraction(points))]
Points = Annotated[
    float, BeforeValidator(_points), AfterValidator(lambda points: _not_a_fraction(points, 0.1))
]
"""A difference of scores, of which a part of a point makes sense."""
Urls = Annotated[tuple[str, ...], BeforeValidator(_urls)]
Shard = Annotated[str, BeforeValidator(_shard)]
Bars = Annotated[tuple[float, ...], BeforeValidator(_bars)]
Percents = Annotated[tuple[Annotated[float, Field(ge=0, le=100)], ...], WrapValidator(_percents)]
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Length = Annotated[int, BeforeValidator(parse_length)]
Lengths = Annotated[tuple[int, ...], BeforeValidator(_lengths)]
Count = Annotated[int, BeforeValidator(_count)]
Seconds = Annotated[float, BeforeValidator(_seconds)]
Price = Annotated[tuple[float, ...], BeforeValidator(_price)]
LongPrice = Annotated[str, AfterValidator(lambda text: long_price(text) and text)]
JsonObject = Annotated[str, BeforeValidator(_json_object)]
"""Kept as text, so that the command line takes it as one value."""
