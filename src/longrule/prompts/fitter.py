"""The one length fitter. It counts whole prompts, so no estimate can make one too long."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from longrule.core.errors import UsageError
from longrule.core.samples import Context, Draft, Key, Needle, Prompt, Sample
from longrule.prompts.framing import Framing

_SLACK = 0.004
"""A prompt this close to its length is full."""
_MAX_PROBES = 40
LONGEST_TOKEN = 16
"""In characters, as a mean over a prompt."""
_LONG_PIECE = 50_000


@dataclass(frozen=True)
class _Probe:
    size: int
    context: Context
    body: str
    prompt: Prompt
    tokens: int


def least_tokens(draft: Draft, framing: Framing) -> int:
    """The size of the prompt with no filler."""
    return _probe(_as_text(draft, framing), framing, 0).tokens


def within(draft: Draft, framing: Framing, room: int) -> Draft:
    """The draft itself, unless only its shortened form can fit."""
    if draft.shortened is None:
        return draft
    # By its characters first, because counting the tokens of a huge document takes long.
    if len(draft.haystack.build(0).text) <= room * LONGEST_TOKEN and least_tokens(draft, framing) <= room:
        return draft
    return replace(draft, haystack=draft.shortened)


def fit(key: Key, draft: Draft, budget: int, framing: Framing, room: int, rate: float = 0) -> Sample:
    """The fullest prompt of at most `room` tokens. With the `filler_rate` of a like draft, one count often does."""
    draft = _as_text(draft, framing)
    return _sample(key, draft, _search(key, draft, room, framing, rate), budget, framing)


def filler_rate(key: Key, draft: Draft, framing: Framing, room: int) -> float:
    """The haystack's units for each token, when it is full."""
    draft = _as_text(draft, framing)
    full = _search(key, draft, room, framing)
    return full.size / max(1, full.tokens - _probe(draft, framing, 0).tokens)


def fit_shared(
    keys: Sequence[Key], drafts: Sequence[Draft], budget: int, framing: Framing, room: int
) -> list[Sample]:
    """Several questions about one context, which leaves room for the longest of them."""
    drafts = [_as_text(draft, framing) for draft in drafts]
    longest = max(drafts, key=lambda draft: _probe(draft, framing, 0).tokens)
    aim = room
    while True:
        size = _search(keys[0], longest, aim, framing).size
        probes = [_probe(draft, framing, size) for draft in drafts]
        # Tokens can merge another way where the context meets another question.
        if (over := max(probe.tokens for probe in probes) - room) <= 0:
            return [_sample(*each, budget, framing) for each in zip(keys, drafts, probes, strict=True)]
        aim -= over


def _sample(key: Key, draft: Draft, best: _Probe, budget: int, framing: Framing) -> Sample:
    start = len(draft.head)
    spans = best.context.spans[: draft.needles]
    depths = _depths(draft, best, framing)
    return Sample(
        key=key,
        body=best.body,
        context=(start, start + len(best.context.text)),
        prompt=best.prompt,
        tokens=best.tokens,
        budget=budget,
        answers=draft.answers,
        needles=tuple(Needle((start + a, start + b), d) for (a, b), d in zip(spans, depths, strict=True)),
        example=draft.example,
        facts=draft.facts,
        repeats=best.context.repeats,
        question=draft.question,
    )


def without_context(key: Key, draft: Draft, budget: int, framing: Framing) -> Sample:
    draft = _as_text(draft, framing)
    body, at = draft.head + draft.tail, len(draft.head)
    prompt = framing.prompt(body, draft.prefix)
    tokens = framing.count(prompt)
    return Sample(
        key, body, (at, at), prompt, tokens, budget, draft.answers, (), (), False, question=draft.question
    )


def _as_text(draft: Draft, framing: Framing) -> Draft:
    plain = framing.as_text
    answers = tuple(map(plain, draft.answers))
    return replace(
        draft, head=plain(draft.head), tail=plain(draft.tail), prefix=plain(draft.prefix), answers=answers
    )


def _probe(draft: Draft, framing: Framing, size: int) -> _Probe:
    context = draft.haystack.build(size)
    if (text := framing.as_text(context.text)) != context.text:
        moved = {at: len(framing.as_text(context.text[:at])) for span in context.spans for at in span}
        context = Context(text, tuple((moved[a], moved[b]) for a, b in context.spans), context.repeats)
    body = draft.head + context.text + draft.tail
    prompt = framing.prompt(body, draft.prefix)
    return _Probe(size, context, body, prompt, framing.count(prompt))


def _search(key: Key, draft: Draft, room: int, framing: Framing, rate: float = 0) -> _Probe:
    """Tokens grow nearly in line with size, so two or three full counts usually settle it."""
    empty = under = best = _probe(draft, framing, 0)
    if empty.tokens > room:
        raise UsageError(
            f"{key.task} does not fit in {key.length} tokens: sample {key.number} needs "
            f"{empty.tokens + key.length - room}. Use a greater length."
        )
    slack = max(4, int(key.length * _SLACK))
    over: _Probe | None = None
    for attempt in range(_MAX_PROBES):
        if room - best.tokens <= slack or (
            over and over.size - under.size <= max(1, under.size * _SLACK / 2)
        ):
            break
        if rate and not attempt:
            size = int(rate * (room - slack / 2 - empty.tokens))
        elif over is None:
            size = _extrapolate(empty, under, room - slack / 2)
        else:
            # Interpolation can crawl along a step in the count; halving cannot.
            share = 0.5 if attempt > 6 else (room - slack / 2 - under.tokens) / (over.tokens - under.tokens)
            size = min(over.size - 1, under.size + max(1, int(share * (over.size - under.size))))
        probe = _probe(draft, framing, size)
        if probe.tokens > room:
            over = probe
        else:
            under, best = probe, max(best, probe, key=lambda each: each.tokens)
    return best


def _extrapolate(empty: _Probe, under: _Probe, target: float) -> int:
    gained = under.tokens - empty.tokens
    if gained <= 0:
        if under.size > 1000 * target:
            raise UsageError("The tokenizer makes no tokens of the haystack's text. Check both.")
        return max(8, 8 * under.size)
    size = under.size * (target - empty.tokens) / gained
    # A guess from far below is poor, and a long count is dear: measure the rate on a short text first.
    return max(under.size + 1, int(size / 12 if size > 30 * under.size else size))


def _depths(draft: Draft, probe: _Probe, framing: Framing) -> list[float]:
    """Each needle's depth in tokens, from one pass over the context."""
    spans, count = probe.context.spans[: draft.needles], framing.tokenizer.count_each
    if not spans:
        return []
    text = probe.context.text
    cuts = sorted({0, len(text), *(at for span in spans for at in span)})
    pieces = [text[a:b] for a, b in pairwise(cuts)]
    longest = max(pieces, key=len, default="")
    if len(longest) < _LONG_PIECE:
        sizes = count(pieces)
    else:
        # It has what the others leave, give or take a token at each seam.
        sizes = count(["" if piece is longest else piece for piece in pieces])
        frame = framing.count(framing.prompt(draft.head + draft.tail, draft.prefix))
        sizes[pieces.index(longest)] = probe.tokens - frame - sum(sizes)
    before = dict(zip(cuts, accumulate(sizes, initial=0), strict=True))
    return [round(before[a] / max(1, before[len(text)] - (before[b] - before[a])), 4) for a, b in spans]
