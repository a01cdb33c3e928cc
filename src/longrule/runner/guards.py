"""Replies that must not be scored, because they show the set-up and not the model."""

from longrule.core.backend import ModelInfo, Reply
from longrule.core.errors import SampleError
from longrule.core.samples import Sample


def _squeezed(text: str) -> str:
    return "".join(text.split())


def check_reply(sample: Sample, reply: Reply, info: ModelInfo) -> None:
    if len(reply.text) > len(sample.body) / 2 and _squeezed(sample.body) in _squeezed(reply.text):
        raise SampleError(
            "echo", "The reply repeats the whole prompt. Make the model return only what it adds."
        )
    if reply.prompt_tokens is not None and reply.prompt_tokens < sample.tokens:
        raise SampleError(
            "cut",
            f"{sample.tokens:,} tokens were sent and {reply.prompt_tokens:,} read. {info.window_fix}".strip(),
        )
