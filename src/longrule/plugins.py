"""What a task or a back end in another package needs. docs/plugins.md builds one of each."""

from typing import get_args

from longrule.core import errors
from longrule.core.backend import Backend, ModelInfo, Reply, Request
from longrule.core.errors import LongruleError, RetryError
from longrule.core.samples import Draft
from longrule.tasks.base import Task, TaskSettings
from longrule.tasks.haystacks import Fact, Lines

__all__ = [
    "Backend",
    "Draft",
    "Fact",
    "Lines",
    "LongruleError",
    "ModelInfo",
    "Reply",
    "Request",
    "RetryError",
    "SampleError",
    "Task",
    "TaskSettings",
]


class SampleError(errors.SampleError):
    """One sample got no reply that can be scored. The run goes on."""

    def __init__(self, cause: errors.Cause, message: str) -> None:
        # No type checker has seen a plugin's call, and a record takes only these causes.
        if cause not in get_args(errors.Cause):
            raise errors.unknown("SampleError cause", str(cause), get_args(errors.Cause))
        super().__init__(cause, message)
