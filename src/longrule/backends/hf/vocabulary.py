"""The model's own tokenizer, used to read its replies."""

import math
from pathlib import Path
from typing import Any

from longrule.backends.hf.checkpoint import Checkpoint
from longrule.backends.hf.failures import needs_remote_code
from longrule.core.backend import Request, TokenChoice
from longrule.core.errors import UsageError, first_line

_TAIL = 400
_SEAM = 4
"""The last tokens of a haystack may merge with the question's first."""


class Vocabulary:
    def __init__(self, tokenizer: Any, end_ids: set[int], override: str | None) -> None:
        """`override` is `--tokenizer`, which serves a checkpoint that has no tokenizer of its own."""
        self._override = override
        self._tokenizer = tokenizer
        self.end_ids = sorted({*end_ids, tokenizer.eos_token_id} - {None})
        self._hidden = {*self.end_ids, tokenizer.bos_token_id, tokenizer.pad_token_id}
        self._anchor = self._encode("a")

    def reply_text(self, ids: list[int]) -> str:
        """Other special tokens stay: the scorer must see where reasoning starts and ends."""
        # SentencePiece drops a space at the very start, so decode behind a token and cut that off.
        text = self._decode(self._anchor + [token for token in ids if token not in self._hidden])
        return text.removeprefix(self._decode(self._anchor))

    def choices(self, ids: list[int], logits: list[Any], count: int) -> tuple[TokenChoice, ...]:
        """The `count` likeliest tokens at each step that has logits, spelled as in the vocabulary."""
        steps = []
        for token, row in zip(ids, logits, strict=False):
            logprobs = row.flatten().float().log_softmax(-1)
            values, likeliest = logprobs.topk(min(count, len(logprobs)))
            top = dict(zip(map(self._spelling, likeliest.tolist()), values.tolist(), strict=True))
            top = {spelling: value for spelling, value in top.items() if math.isfinite(value)}
            steps.append(TokenChoice(self._spelling(token), logprobs[token].item(), top))
        return tuple(steps)

    def _spelling(self, token: int) -> str:
        """A model's output layer may have more rows than its tokenizer has tokens."""
        return str(self._tokenizer.convert_ids_to_tokens(token) or f"<{token}>")

    def shared_tokens(self, request: Request, length: int) -> int:
        """How many first tokens the haystack's other questions have too. Too few only costs time."""
        if not (haystack := request.message[: request.shared].strip()):
            return 0
        end = max(0, request.text.find(haystack)) + len(haystack)
        return max(0, length - len(self._encode(request.text[end:])) - _SEAM)

    def check_prompt(self, text: str, ids: list[int]) -> None:
        """Another model's ids are often within range, and would be scored as a very bad model."""
        if self._override is None:
            return
        own, sent = set(self._encode(text[-_TAIL:])), set(ids[-4 * _TAIL :])
        if len(own & sent) < 0.6 * len(own):
            raise UsageError(
                f"--tokenizer {self._override} gives other ids than the model's own tokenizer, "
                "so the model would read nonsense. Drop --tokenizer."
            )

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def _decode(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=False, clean_up_tokenization_spaces=False))


def own_tokenizer(checkpoint: Checkpoint, override: str | None) -> Any:
    from transformers import AutoTokenizer, TokenizersBackend

    reason = "it has no vocabulary"
    try:
        own: Any = AutoTokenizer.from_pretrained(checkpoint.source, **checkpoint.arguments)
        # Without its files, a tokenizer may still load, with special tokens only.
        if len(own) > len(own.all_special_ids) + 1:
            return own
    except (OSError, ValueError) as error:
        if override is None and needs_remote_code(error):
            raise
        reason = first_line(error).rstrip(":")
    if override is None:
        raise UsageError(
            f"Cannot load the tokenizer of {checkpoint.source} ({reason}). Name one with --tokenizer."
        )
    path = Path(override).expanduser()
    if path.is_file():
        return TokenizersBackend(tokenizer_file=str(path))  # type: ignore[no-untyped-call]
    source = str(path) if path.is_dir() else override
    return AutoTokenizer.from_pretrained(source, trust_remote_code=checkpoint.trust_remote_code)
