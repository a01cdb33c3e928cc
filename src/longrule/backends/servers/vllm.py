"""`vllm:`"""

from typing import Any, ClassVar

from longrule.backends.http import Service
from longrule.backends.servers.completions import CompletionsBackend


class VllmBackend(CompletionsBackend):
    title = "vLLM"
    service = Service(
        "http://localhost:8000",
        key_variables=("VLLM_API_KEY",),
        window_fix="Start vLLM with a larger --max-model-len.",
    )
    fields: ClassVar[dict[str, Any]] = {"add_special_tokens": False, "spaces_between_special_tokens": False}

    def tokenize(self, text: str) -> list[int] | None:
        body = {"model": self.name, "prompt": text, "add_special_tokens": False}
        return self.client.post(self.route("tokenize"), body, optional=True).get("tokens")

    def detokenize(self, ids: list[int]) -> str | None:
        body = {"model": self.name, "tokens": ids}
        return self.client.post(self.route("detokenize"), body, optional=True).get("prompt")
