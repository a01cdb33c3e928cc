"""The parts of Ollama's answers that we read."""

import re
from typing import Any

from pydantic import BaseModel, NonNegativeInt

from longrule.backends.servers.markup import MARKUP


class Details(BaseModel):
    family: str = ""
    parameter_size: str = ""
    quantization_level: str = ""


class Listed(BaseModel):
    name: str
    digest: str
    details: Details = Details()
    context_length: int | None = None


class Listing(BaseModel):
    """/api/tags and /api/ps"""

    models: list[Listed]


class Description(BaseModel):
    """/api/show"""

    model_info: dict[str, Any] = {}
    capabilities: list[str] | None = None
    parameters: str = ""
    system: str = ""
    messages: list[Any] = []

    @property
    def trained_length(self) -> int | None:
        length = self.model_info.get(f"{self.model_info.get('general.architecture')}.context_length")
        return length if isinstance(length, int) and length > 0 else None

    @property
    def turn_markers(self) -> list[str]:
        """The Modelfile's stop strings, less ordinary text, which could end an answer halfway."""
        stops = re.findall(r'^stop\s+"(.*)"$', self.parameters, re.MULTILINE)
        return [stop for stop in stops if MARKUP.fullmatch(stop)]


class Ending(BaseModel):
    done: bool
    done_reason: str | None = None
    prompt_eval_count: NonNegativeInt | None = None
    prompt_eval_cached_count: NonNegativeInt | None = None
    prompt_eval_duration: NonNegativeInt | None = None
    eval_count: NonNegativeInt | None = None
    logprobs: Any = None


class Generated(Ending):
    """/api/generate"""

    response: str
    thinking: str = ""


class Message(BaseModel):
    content: str
    thinking: str = ""


class Chatted(Ending):
    """/api/chat"""

    message: Message
