"""People and codes."""

from collections.abc import Iterator, Sequence
from itertools import islice, product

from longrule.core.seeds import Rng
from longrule.tasks.words import distinct

# ruff: noqa: SIM905
PERSON = r"[A-Z][a-z]+ [A-Z][a-z]+"
_GIVEN = (
    "Alice Amir Bella Boris Carla Chen Daniel Dina Emma Erik Farah Frank Gina Goran Hana Henry Ines Ivan Jack "
    "Julia Kate Kofi Laura Liam Maya Mike Nadia Noah Olga Omar Paul Priya Raj Rita Sam Sofia Tara Tom Vera Yuki"
).split()
_STARTS = (
    "Ash Black Brad Brook Cald Carl Dal East Fair Glen Green Had Hart Hol Kings Lang Lock Marsh Mill Nor "
    "Oak Pem Red Rock Shel Stan Thorn Wake West Whit"
).split()
_FAMILY = tuple(map("".join, product(_STARTS, "by croft er field ing ley low man more son ton well".split())))


def _others(options: Sequence[str], taken: str, rng: Rng) -> list[str]:
    return [option for option in rng.shuffled(options) if option != taken]


def cast(size: int, rng: Rng) -> list[str]:
    """A person, then up to 78 others, who by turns share that person's first name and surname."""
    given, family = rng.choice(_GIVEN), rng.choice(_FAMILY)
    namesakes = (f"{given} {other}" for other in _others(_FAMILY, family, rng))
    relatives = (f"{other} {family}" for other in _others(_GIVEN, given, rng))
    others = (name for pair in zip(namesakes, relatives, strict=False) for name in pair)
    return [f"{given} {family}", *islice(others, size - 1)]


def strangers(known: Sequence[str], rng: Rng) -> Iterator[str]:
    """Endless other people. None comes again until all have come."""
    while True:
        for number in rng.order(len(_GIVEN) * len(_FAMILY)):
            name = f"{_GIVEN[number % len(_GIVEN)]} {_FAMILY[number // len(_GIVEN)]}"
            if name not in known:
                yield name


def codes(rng: Rng, but: Sequence[str] = ()) -> Iterator[str]:
    """Endless six-digit numbers. They may repeat."""
    while True:
        if (code := str(rng.between(100_000, 999_999))) not in but:
            yield code


def distinct_codes(count: int, rng: Rng) -> list[str]:
    return list(islice(distinct(codes(rng)), count))
