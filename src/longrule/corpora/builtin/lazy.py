"""A sequence whose items are made on first use."""

from collections.abc import Callable, Sequence
from typing import TypeVar, overload

T = TypeVar("T")


class LazySequence(Sequence[T]):
    """make(0) to make(length - 1), each made at most once."""

    def __init__(self, length: int, make: Callable[[int], T]) -> None:
        self._indices = range(length)
        self._make = make
        self._made: dict[int, T] = {}

    def __len__(self) -> int:
        return len(self._indices)

    @overload
    def __getitem__(self, index: int) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> list[T]: ...

    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return [self[i] for i in self._indices[index]]
        index = self._indices[index]
        if index not in self._made:
            self._made[index] = self._make(index)
        return self._made[index]
