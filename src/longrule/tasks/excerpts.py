"""Long documents, whole or cut down to the part round their evidence."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from longrule.core.samples import Context, Span
from longrule.tasks.haystacks import Documents

_TITLE = re.compile(r".{0,200}\n|")
_LONGEST_WORD = 30


@dataclass(frozen=True)
class Excerpts:
    """The needles are the evidence, which is the same at every size.

    With `cut`, a document grows from its evidence outwards, so that the evidence lies at the document's place.
    Where one end of it is reached, distractors fill that side.
    """

    documents: Documents
    evidence: Sequence[Span | None]
    """For each supporting document. None stands for all of it."""
    cut: bool

    def build(self, size: int) -> Context:
        share = size // max(1, sum(span is not None for span in self.evidence))
        support, inner = [], []
        for (place, text), span in zip(self.documents.support, self.evidence, strict=True):
            if span and self.cut:
                place, text, span, used = _excerpt(place, text, span, share)
                size -= used
            support.append((place, text))
            inner.append(span or (0, len(text)))
        context = self.documents.around(support, size)
        spans = tuple((at + a, at + b) for (at, _), (a, b) in zip(context.spans, inner, strict=True))
        return replace(context, spans=spans)


def _excerpt(place: float, text: str, evidence: Span, room: int) -> tuple[float, str, Span, int]:
    """Its place among the distractors, its text, the evidence in that, and how much of the room it takes."""
    (first, last), wanted = evidence, int(place * room)
    title = next(_TITLE.finditer(text[:first]))[0]
    start, end = max(len(title), first - wanted), min(len(text), last + room - wanted)
    used = first - start + end - last
    place = (wanted - (first - start)) / (room - used) if room > used else place
    if start > len(title):
        start = text.find(" ", start, min(first, start + _LONGEST_WORD)) + 1 or start
    if end < len(text) and (space := text.rfind(" ", max(last, end - _LONGEST_WORD), end)) > 0:
        end = space
    shift = len(title) - start
    return place, title + text[start:end], (first + shift, last + shift), used
