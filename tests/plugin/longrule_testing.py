"""A back end for tests. It comes through the plugin door, so it works in a subprocess too."""

import re
import time
from typing import ClassVar

from longrule.core.backend import Backend, ModelInfo, Reply


def read_needles(request):
    return Reply(" ".join(re.findall(r"is: ([\w-]+)\.", request.text)) or "no idea")


class FakeBackend(Backend):
    """`fake:slow` takes its time. A test may replace `reply`, `window` and `build`."""

    reply = staticmethod(read_needles)
    window = 8192
    build: ClassVar = {"revision": None}
    requests: ClassVar = []

    def describe(self):
        return ModelInfo(self.window, tokenizer="HuggingFaceTB/SmolLM2-135M-Instruct", build=self.build)

    def complete(self, request):
        self.requests.append(request)
        if self.name == "slow":
            time.sleep(0.05)
        return self.reply(request)
