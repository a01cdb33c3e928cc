"""Random streams that no library upgrade can change.

NumPy promises that PCG64's raw output is stable for a seed. It makes no such promise for its
distributions, nor does Python for `shuffle` or `sample`, so everything here derives from raw output.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")


def digest(text: str) -> str:
    """SHA-256 of a text, in hex."""
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


class Rng:
    """A stream named by its parts, such as (seed, task, index, purpose)."""

    def __init__(self, *parts: str | int) -> None:
        self._parts = parts
        self._bits = np.random.PCG64(int(digest(json.dumps(parts))[:32], 16))

    def child(self, *purpose: str | int) -> "Rng":
        """An independent stream, the same however much of this one has been used."""
        return Rng(*self._parts, *purpose)

    def raw(self, count: int) -> NDArray[np.uint64]:
        return self._bits.random_raw(count)

    def uniform(self) -> float:
        """A number in [0, 1)."""
        return (int(self._bits.random_raw()) >> 11) / 2**53

    def below(self, limit: int) -> int:
        return int(self._bits.random_raw()) % limit

    def between(self, low: int, high: int) -> int:
        """An integer from low to high, both included."""
        return low + self.below(high - low + 1)

    def choice(self, items: Sequence[T]) -> T:
        return items[self.below(len(items))]

    def order(self, count: int) -> Iterator[int]:
        """range(count) in random order. Lazy, so a few draws from a long range are cheap."""
        moved: dict[int, int] = {}
        for place in range(count):
            pick = place + self.below(count - place)
            yield moved.get(pick, pick)
            moved[pick] = moved.pop(place, place)

    def sample(self, items: Sequence[T], count: int) -> list[T]:
        return [items[i] for i in islice(self.order(len(items)), count)]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return [items[i] for i in self.permutation(len(items)).tolist()]

    def permutation(self, count: int) -> NDArray[np.intp]:
        # Keys of 64 bits as good as never tie, so any sorting method gives the same order.
        return np.argsort(self.raw(count))
