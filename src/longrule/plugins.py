"""What a task or a back end in another package needs. docs/plugins.md builds one of each."""

from longrule.core.backend import Backend, BackendSettings, ModelInfo, Reply, Request
from longrule.core.errors import LongruleError, RetryError, SampleError
from longrule.core.samples import Draft
from longrule.tasks.base import Task, TaskSettings
from longrule.tasks.haystacks import Fact, Lines

__all__ = [
    "Backend",
    "BackendSettings",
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
