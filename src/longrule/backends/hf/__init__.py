"""The `hf:` back end: a transformers model in this process. Importing it needs no torch."""

from longrule.backends.hf.backend import HuggingFaceBackend

__all__ = ["HuggingFaceBackend"]
