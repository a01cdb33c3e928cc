"""Turns the errors of torch, transformers and the hub into one line that names the fix."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub import errors as hub

from longrule.core.errors import LongruleError, UsageError, first_line

# Only CUDA has an exception class for it; MPS and the CPU allocator raise a plain RuntimeError.
_OUT_OF_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "cannot allocate memory",
    "not enough memory",
    "invalid buffer size",
    "bad_alloc",
    "alloc_failed",
)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """The error and its causes: transformers wraps most of them in an OSError."""
    while error is not None:
        yield error
        error = error.__cause__


def is_out_of_memory(error: BaseException) -> bool:
    return any(
        isinstance(cause, MemoryError)
        or type(cause).__name__ == "OutOfMemoryError"
        or any(phrase in str(cause).lower() for phrase in _OUT_OF_MEMORY)
        for cause in _chain(error)
    )


def needs_remote_code(error: BaseException) -> bool:
    return "trust_remote_code=True" in str(error)


@contextmanager
def explained(name: str, revision: str | None) -> Iterator[None]:
    """Whatever goes wrong while a model is read leaves as a `LongruleError`."""
    try:
        yield
    except LongruleError:
        raise
    except Exception as error:
        raise _hub_failure(error, name, revision) or _load_failure(error, name) from error


def _hub_failure(error: Exception, name: str, revision: str | None) -> LongruleError | None:
    def caused_by(kind: type[Exception]) -> bool:
        return any(isinstance(cause, kind) for cause in _chain(error))

    if caused_by(hub.GatedRepoError):
        return UsageError(
            f"{name} is gated. Accept its terms at https://huggingface.co/{name}, "
            "then run `hf auth login` or set HF_TOKEN."
        )
    if caused_by(hub.RevisionNotFoundError):
        return UsageError(f"{name} has no revision {revision!r}. Give --revision a branch, tag or commit.")
    if caused_by(hub.RepositoryNotFoundError) or caused_by(hub.HFValidationError):
        return UsageError(
            f"{name!r} is neither a folder nor a model on the Hugging Face hub. "
            "Check the spelling; for a private model, run `hf auth login` or set HF_TOKEN."
        )
    if caused_by(hub.LocalEntryNotFoundError) or caused_by(hub.OfflineModeIsEnabled):
        at = f" at revision {revision}" if revision else ""
        return LongruleError(
            f"{name}{at} is not in the cache, and the hub did not supply it "
            f"({first_line(list(_chain(error))[-1])}). Check the name, the network and HF_HUB_OFFLINE, "
            f"or run `hf download {name}` where there is a network."
        )
    return None


def _load_failure(error: Exception, name: str) -> LongruleError:
    if is_out_of_memory(error):
        return LongruleError(
            f"Out of memory while loading {name} ({first_line(error)}). "
            "Try --dtype bfloat16, --device-map auto to use every GPU, or a smaller model."
        )
    if any(isinstance(cause, OSError) and cause.errno == errno.ENOSPC for cause in _chain(error)):
        return LongruleError(f"The disk is full, so {name} cannot be stored. Free space, or move HF_HOME.")
    if needs_remote_code(error):
        return UsageError(
            f"{name} needs Python code that comes with it. Read that code, then pass --trust-remote-code."
        )
    return LongruleError(f"Cannot load {name}: {first_line(error)}.")
