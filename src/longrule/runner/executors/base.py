"""An executor makes one try at one sample. Retries, pacing, limits and writing stay with the session."""

from abc import ABC, abstractmethod

from longrule.core.backend import Reply, Request
from longrule.core.samples import Key
from longrule.runner.attempt import Try


class Executor(ABC):
    @abstractmethod
    def start(self, length: int) -> None:
        """Get ready for requests of up to `length` tokens."""

    @abstractmethod
    def prepare(self, key: Key, scale: float | None, reply_room: int) -> Try: ...

    @abstractmethod
    def complete(self, request: Request) -> Reply:
        """For the few short requests that are no samples."""

    @abstractmethod
    def count(self, request: Request) -> int | None: ...
