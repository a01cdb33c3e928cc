"""Learning how a server counts, so that lengths are in its tokens although we fit with ours.

The probes are short. A server that cuts long prompts must not pass for one with a thriftier tokenizer.
"""

from longrule.core.errors import SampleError
from longrule.core.records import Calibration
from longrule.core.samples import Key, Prompt
from longrule.core.tokenizer import PROBE
from longrule.prompts.source import SampleSource
from longrule.runner.caller import Caller
from longrule.runner.prices import Tokens
from longrule.tasks.wording import NOISE

_ORDER = "Reply with OK."
_PLAIN = " ".join([NOISE] * 8)
_MIXED = f"{PROBE} 5894f7f1-39b8-4bb2-b596-ca7cef4afa88 1024. ufnllw KIMBV Terabithia\n" * 4
_REPLY_TOKENS = 16
_EXCERPT_TOKENS = 1500
_EXCERPT_PIECES = 12
_LEAST_ON_PLAIN = 0.65
"""Real tokenizers nearly agree on plain English. A lower ratio is a wrong count, not another tokenizer."""
_SCALES = (0.3, 4.0)


def _counted(caller: Caller, text: str, whole: str | None = None) -> tuple[int, int] | None:
    """Our count of a text and the server's of it as a message. `whole` is used instead where counting is free."""
    count = caller.model.framing.tokenizer.count
    text = f"{_ORDER}\n{text}".strip()
    most = Tokens(2 * count(text) + 64, _REPLY_TOKENS + caller.model.room)
    try:
        if theirs := caller.count(Prompt(whole or text, "", whole or text), most):
            return count(whole or text), theirs
        theirs = caller.ask(Prompt(text, "", text), most).prompt_tokens
    except SampleError:
        return None  # the samples will show what is wrong, and record it
    return (count(text), theirs) if theirs else None


def calibrate(caller: Caller) -> Calibration:
    unknown = Calibration(overhead=caller.model.framing.overhead)
    if not ((bare := _counted(caller, "")) and (plain := _counted(caller, _PLAIN))):
        return unknown
    ratio = (plain[1] - bare[1]) / (plain[0] - bare[0])
    if ratio < _LEAST_ON_PLAIN or not (mixed := _counted(caller, _MIXED)):
        return unknown
    overhead = max(0, round(bare[1] - ratio * bare[0]))
    exact = all(abs(theirs - overhead - ours) <= 1 for ours, theirs in (plain, mixed))
    return Calibration(overhead=overhead, kind="exact" if exact else "scaled")


def measure_scale(caller: Caller, source: SampleSource, key: Key) -> float | None:
    """On one sample: digits, UUIDs and prose each have a ratio of their own."""
    sample = source.make(key)

    def scale(tokens: float) -> float | None:
        counts = _counted(
            caller, _excerpt(sample.body, min(tokens, sample.tokens) / sample.tokens), sample.body
        )
        return (counts[1] - source.framing.overhead) / counts[0] if counts else None

    found = scale(_EXCERPT_TOKENS)
    if found and found < 1:
        # If a quarter of the text has a higher ratio, the server has cut the excerpt itself.
        smaller = scale(min(_EXCERPT_TOKENS, sample.tokens) / 4)
        found = smaller if smaller and smaller > 1.1 * found else found
    return round(found, 4) if found and _SCALES[0] <= found <= _SCALES[1] else None


def _excerpt(text: str, share: float) -> str:
    """Evenly spaced pieces, cut at spaces."""
    if share >= 1:
        return text
    step = len(text) // _EXCERPT_PIECES
    size = int(step * share)
    pieces = (text[at : at + size] for at in range((step - size) // 2, step * _EXCERPT_PIECES, step))
    return " ".join(piece.partition(" ")[2].rpartition(" ")[0] or piece for piece in pieces)
