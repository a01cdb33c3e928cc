"""The vendors' batch APIs. Each carries its back end's ordinary requests and replies."""

from longrule.backends.apis.anthropic import AnthropicBackend
from longrule.backends.apis.batches.anthropic import AnthropicBatches
from longrule.backends.apis.batches.base import BatchApi, BatchState
from longrule.backends.apis.batches.gemini import GeminiBatches
from longrule.backends.apis.batches.openai import OpenAiBatches
from longrule.backends.apis.gemini import GeminiBackend
from longrule.backends.apis.openai import OpenAiBackend
from longrule.core.backend import Backend
from longrule.core.errors import UsageError

__all__ = ["BatchApi", "BatchState", "batch_api"]

# By exact type: Azure's back end extends OpenAI's, and its batches are another API.
_APIS: dict[type, type[BatchApi]] = {
    OpenAiBackend: OpenAiBatches,
    AnthropicBackend: AnthropicBatches,
    GeminiBackend: GeminiBatches,
}


def batch_api(backend: Backend) -> BatchApi:
    if type(backend) not in _APIS:
        raise UsageError("Only openai:, anthropic: and gemini: have batches, at one address. Drop --batch.")
    return _APIS[type(backend)](backend)
