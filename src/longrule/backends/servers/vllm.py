"""`vllm:`"""

from typing import Any, ClassVar

from longrule.backends.http import Service
from longrule.backends.servers.tokenizing import TokenizingBackend


class VllmBackend(TokenizingBackend):
    scheme = "vllm"
    title = "vLLM"
    service = Service(
        "http://localhost:8000",
        key_variables=("VLLM_API_KEY",),
        window_fix="Start vLLM with a larger --max-model-len.",
    )
    fields: ClassVar[dict[str, Any]] = {"add_special_tokens": False, "spaces_between_special_tokens": False}
