"""`azure:` takes the name of an Azure OpenAI deployment."""

from urllib.parse import quote

from longrule.backends.apis import models
from longrule.backends.apis.base import Setup
from longrule.backends.apis.completions import EXPLICIT_CACHE, GREEDY
from longrule.backends.apis.openai import OpenAiBackend
from longrule.backends.http import Service
from longrule.core.backend import Request


class AzureBackend(OpenAiBackend):
    service = Service(
        None,
        ("AZURE_OPENAI_API_KEY",),
        r"[a-z0-9-]+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us)",
        key_header="api-key",
        window_fix="Use shorter --lengths.",
        address_advice="Set AZURE_OPENAI_ENDPOINT, or pass --base-url https://RESOURCE.openai.azure.com.",
    )
    provider = "azure"
    address_variable = "AZURE_OPENAI_ENDPOINT"

    def _base_path(self, path: str) -> str:
        path = super()._base_path(path)
        if path.endswith("/v1") or "/deployments/" in path:
            return path
        classic = "api-version" in self.client.url.params
        return path.removesuffix("/openai") + (
            f"/openai/deployments/{quote(self.name, safe='')}" if classic else "/openai/v1"
        )

    def _ask(self) -> Setup:
        fields = self._fields()
        if self.thinking.mode == "on":
            # A deployment's name need not show that it is a reasoning model, but the flag does.
            fields = {name: value for name, value in fields.items() if name not in GREEDY}
        return Setup(fields | EXPLICIT_CACHE if models.bills_cache_writes(self.name) else fields)

    def _limit_name(self) -> str:
        return "max_completion_tokens"

    def _count(self, request: Request) -> int | None:
        return None
