"""Errors that a user reads. Each message names the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, Literal, NoReturn, get_args

from longrule.core.rates import RateLimit

if TYPE_CHECKING:
    from pydantic import ValidationError

Cause = Literal["too_long", "out_of_memory", "cut", "echo", "filtered", "transport", "rejected"]
"""Why a sample has no score. Each is a fault of the set-up, never of the model."""


class LongruleError(Exception):
    """The work could not be done. What was recorded before it is kept."""

    exit_code = 1
    unbilled = False
    """The request was turned away, so it cannot have cost anything."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Errors cross processes, and the default would call each kind's __init__ with the wrong arguments.
        return _rebuild, (type(self), self.args), self.__dict__


def _rebuild(kind: type[LongruleError], args: tuple[Any, ...]) -> LongruleError:
    return kind.__new__(kind, *args)


class UsageError(LongruleError):
    """The request is wrong, so repeating it cannot help."""

    exit_code = 2


class RefusedError(UsageError):
    """A service refuses a setting of the request. The message says what to pass."""

    def __init__(
        self,
        message: str,
        setting: Literal["field", "thinking", "prefix", "room"],
        patch: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.setting, self.patch = setting, patch or {}
        """The --extra-body with which the request may pass."""


class SampleError(LongruleError):
    """One sample got no reply that can be scored. The run goes on."""

    def __init__(self, cause: Cause, message: str) -> None:
        # No type checker has seen a plugin's call, and a record takes only these causes.
        if cause not in get_args(Cause):
            raise unknown("SampleError cause", str(cause), get_args(Cause))
        super().__init__(message)
        self.cause: Cause = cause


class ThinkingError(SampleError):
    """The model thought where it had no room or no leave to, and there is no reply."""

    def __init__(self, message: str) -> None:
        super().__init__("rejected", message)


class RetryError(SampleError):
    """The same request may succeed later."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__("transport", message)
        self.wait = wait
        """Seconds, where the server names them."""


class ThrottledError(RetryError):
    """The server is up, and asks for fewer requests."""

    rate_limits: tuple[RateLimit, ...] = ()


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a name that is not among the known ones."""
    names = list(known)
    close = get_close_matches(name, names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return UsageError(f"There is no {kind} {name!r}.{hint} Choose from: {', '.join(names)}.")


def refuse_unreadable(error: OSError) -> NoReturn:
    raise UsageError(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.") from None


def first_flaw(error: "ValidationError") -> str:
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))
    return f"{where}: {problem['msg']}" if where else problem["msg"]


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:300].rstrip(". ") if lines else type(error).__name__
