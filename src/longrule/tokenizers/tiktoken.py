"""OpenAI's encodings."""

from functools import cached_property

import tiktoken

from longrule.core.errors import LongruleError, first_line, unknown
from longrule.core.options import HubOptions
from longrule.core.seeds import digest
from longrule.core.tokenizer import Tokenizer


class TiktokenTokenizer(Tokenizer):
    server_side_template = True

    def __init__(self, name: str, options: HubOptions) -> None:
        super().__init__(f"tiktoken:{name}", options)
        if name not in tiktoken.list_encoding_names():
            raise unknown("tiktoken encoding", name, tiktoken.list_encoding_names())
        # tiktoken checks each file against a hash of its own, so the name is enough.
        self.fingerprint = digest(self.name)

    @cached_property
    def _encoding(self) -> tiktoken.Encoding:
        """Loaded late, so that a dry run needs no network."""
        try:
            return tiktoken.get_encoding(self.name.removeprefix("tiktoken:"))
        except (OSError, ValueError) as error:
            raise LongruleError(
                f"The encoding {self.name} could not be loaded: {first_line(error)}. Without a network, "
                "set TIKTOKEN_CACHE_DIR to a copy of tiktoken's cache, or name another --tokenizer."
            ) from error

    def encode(self, text: str) -> list[int]:
        return self._encoding.encode_ordinary(text)
