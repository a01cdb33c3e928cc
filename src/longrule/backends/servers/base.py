"""What the self-hosted back ends share: the address, and what counts as a whole reply."""

from collections.abc import Iterable
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ValidationError

from longrule.backends.http import Fault, HttpClient, Service
from longrule.core.backend import SERVER_OPTIONS, Backend, Finish, Request
from longrule.core.errors import LongruleError, RetryError, SampleError, UsageError, first_flaw
from longrule.core.options import RunOptions

Parsed = TypeVar("Parsed", bound=BaseModel)


class ServerBackend(Backend):
    accepts = SERVER_OPTIONS
    title: ClassVar[str]
    service: ClassVar[Service]

    def __init__(self, name: str, options: RunOptions) -> None:
        super().__init__(name, options)
        self.client = HttpClient(self.service, options, self.sort)
        self._root = "../" if self.client.url.path.rstrip("/").endswith("/v1") else ""

    @property
    def addresses(self) -> tuple[str, ...]:
        return (str(self.client.url).rstrip("/"),)

    def route(self, path: str) -> str:
        """A path from the server's root, whether or not --base-url ends in /v1."""
        return self._root + path

    def sort(self, fault: Fault) -> LongruleError | None:
        """The error for a fault that is this server's own."""
        return None

    def close(self) -> None:
        self.client.close()

    def read(self, shape: type[Parsed], data: dict[str, Any]) -> Parsed:
        """An answer to one request of many, where a bad one may be an accident."""
        try:
            return shape.model_validate(data)
        except ValidationError as error:
            raise RetryError(f"{self.title} sent an incomplete reply ({first_flaw(error)}).") from None

    def read_description(self, shape: type[Parsed], data: dict[str, Any]) -> Parsed:
        try:
            return shape.model_validate(data)
        except ValidationError as error:
            raise UsageError(
                f"The server does not answer as {self.title} does ({first_flaw(error)}). "
                "Check --base-url and the scheme before the model's name."
            ) from None

    def not_served(self, served: Iterable[str]) -> UsageError:
        names = ", ".join(served) or "no model"
        return UsageError(f"This {self.title} server has no model {self.name!r}. It serves: {names}.")

    def finish(self, reason: str | None, written: int | None, request: Request) -> Finish:
        """Only the model, or the budget that we set, may end a reply."""
        if reason == "stop":
            return "stop"
        if reason != "length":
            raise RetryError(f"{self.title} gave up on the request (finish: {reason}). See its log.")
        if written is not None and written < request.max_tokens:
            raise SampleError(
                "too_long",
                f"{self.title} ended the reply after {written:,} of {request.max_tokens:,} tokens: it ran out "
                f"of room, or caps the length of replies. {self.service.window_fix}",
            )
        return "length"
