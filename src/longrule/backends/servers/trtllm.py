"""`trtllm:`, for trtllm-serve. It rejects unknown fields, tells no window and has no public tokenize route."""

from dataclasses import replace
from typing import Any, ClassVar

from longrule.backends.http import Service
from longrule.backends.servers.completions import CompletionsBackend
from longrule.core.backend import ModelInfo

_UNCHECKED = (
    "TensorRT-LLM cannot confirm that --tokenizer is the model's own. With another, scores mean nothing."
)


class TrtllmBackend(CompletionsBackend):
    title = "TensorRT-LLM"
    service = Service(
        "http://localhost:8000",
        window_fix="Start trtllm-serve with a larger --max_seq_len, and either a --max_num_tokens as large "
        "or enable_chunked_prefill.",
    )
    fields: ClassVar[dict[str, Any]] = {
        "add_special_tokens": False,
        "spaces_between_special_tokens": False,
        "top_k": 1,
    }

    def describe(self) -> ModelInfo:
        info = super().describe()
        return (
            info
            if self.options.tokenizer in (None, info.tokenizer)
            else replace(info, warnings=(_UNCHECKED,))
        )
