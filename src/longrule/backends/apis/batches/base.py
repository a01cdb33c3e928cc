"""What the runner asks of a batch API. Each method sends its requests once."""

from abc import ABC, abstractmethod
from typing import IO, Any, ClassVar, NamedTuple

from pydantic_core import to_json

from longrule.backends.apis.base import ChatApi
from longrule.backends.apis.batches.transfer import Transfer
from longrule.backends.apis.reading import malformed
from longrule.core.backend import Reply, Request
from longrule.core.shapes import text_at

PAGE = 100


class BatchState(NamedTuple):
    """What the vendor says of a batch."""

    id: str
    ended: bool
    status: str
    """In the vendor's words, with its reason."""
    name: str = ""
    """Ours, where the vendor keeps one."""
    requests: int = 0
    """Where it keeps none."""
    replies: int = 0
    results: tuple[str, ...] = ()
    """Where the lines are."""


class BatchApi(ABC):
    keeps_names: ClassVar[bool] = True
    """If not, it must list its batches newest first."""
    id_field: ClassVar[str] = "custom_id"

    def __init__(self, backend: Any) -> None:
        self.backend: ChatApi = backend
        self.http = Transfer(self.backend.client)
        self._path = ""
        """Of the ordinary request, which is the same for all."""

    def line(self, label: str, request: Request) -> bytes:
        self._path, body = self.backend.encode(request)
        return to_json({self.id_field: label, **self._entry(body)}) + b"\n"

    @abstractmethod
    def _entry(self, body: dict[str, Any]) -> dict[str, Any]: ...

    @abstractmethod
    def upload(self, name: str, lines: IO[bytes]) -> str:
        """Free of charge, so it may be repeated."""

    @abstractmethod
    def create(self, name: str, lines: IO[bytes], uploaded: str) -> str:
        """The one request that costs money. Returns the vendor's id."""

    @abstractmethod
    def page(self, cursor: str) -> tuple[list[BatchState], str]:
        """Some of the account's batches, and the cursor of the next page, if there is one."""

    @abstractmethod
    def state(self, batch_id: str) -> BatchState: ...

    @abstractmethod
    def reply(self, result: dict[str, Any]) -> Reply:
        """Of one line of the results. Raises what the ordinary request would have."""


def required(data: Any, *path: str) -> str:
    if not (text := text_at(data, *path)):
        raise malformed(f"no {path[-1]}")
    return text
