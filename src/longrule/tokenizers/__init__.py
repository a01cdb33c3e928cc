"""Counting tokens and rendering chat templates."""

from longrule.core import registry
from longrule.core.options import HubOptions
from longrule.core.tokenizer import Tokenizer

_TIKTOKEN_NAMES = ("cl100k_base", "o200k_base", "o200k_harmony", "p50k_base", "r50k_base")


def load_tokenizer(name: str, options: HubOptions | None = None) -> Tokenizer:
    """`name` is KIND:NAME, a tiktoken encoding, or a Hugging Face name or path."""
    kind, _, rest = name.partition(":")
    if not rest or kind not in registry.names("tokenizers"):
        kind, rest = "tiktoken" if name in _TIKTOKEN_NAMES else "hf", name
    tokenizer: Tokenizer = registry.load("tokenizers", kind)(rest, options or HubOptions())
    return tokenizer
