import re

from longrule.plugins import Backend, ModelInfo, Reply, Request


class TailReader(Backend):
    """`tail:4000` is a simulated model that sees only a prompt's last 4,000 characters."""

    def describe(self) -> ModelInfo:
        return ModelInfo(window=None, takes="text", simulated=True)

    def complete(self, request: Request) -> Reply:
        seen = request.text[-int(self.name) :]
        return Reply(" ".join(re.findall(r"\d{6,}", seen)))
