"""Whether two sets of replies are one model's: by their label, their address, and how the server behaves."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from statistics import fmean
from urllib.parse import urlsplit

from longrule.core.records import Fingerprint, Manifest, ProbeReply
from longrule.core.secrets import is_hidden
from longrule.store.settings import Difference, differences

# In nats. docs/guards.md has the distances that these lie between.
_LEAST_TOLERANCE, _LEAST_FOR_CHAT = 0.12, 0.16
_TIMES_NOISE = 1.75
_CHANGED_REPLIES = 2
"""One may turn on a near tie."""


def _gaps(one: ProbeReply, other: ProbeReply) -> Iterator[float]:
    for (token, top), (other_token, other_top) in zip(one.steps, other.steps, strict=False):
        for ours, theirs in ((top, other_top), (other_top, top)):
            # A token that the other list lacks is at most as likely as that list's last.
            yield from (max(0, ours[name] - min(theirs.values())) for name in ours.keys() - theirs.keys())
        yield from (abs(top[name] - other_top[name]) for name in top.keys() & other_top.keys())
        if token != other_token:
            return  # later steps follow different texts


def _between(one: Sequence[ProbeReply], other: Sequence[ProbeReply]) -> float:
    return fmean([gap for pair in zip(one, other, strict=False) for gap in _gaps(*pair)] or [0])


def distance(old: Fingerprint, new: Fingerprint) -> float:
    """The mean gap in log-probability between their two closest rounds."""
    return min(_between(*pair) for pair in product(old.rounds, new.rounds))


def tolerance(old: Fingerprint, new: Fingerprint) -> float:
    """A server's rounding depends on what else is in its batch, and shows as each side's distance from itself."""
    # The closest pair, as in `distance`: a coarse cache also rounds more in a batch, and must not hide behind that.
    noise = (
        min((_between(*pair) for pair in combinations(each.rounds, 2)), default=0) for each in (old, new)
    )
    least = _LEAST_FOR_CHAT if old.chat else _LEAST_TOLERANCE
    return max(least, _TIMES_NOISE * max(noise))


def _change(old: Fingerprint, new: Fingerprint) -> Difference | None:
    if old.system and new.system and old.system != new.system:
        return Difference("system_fingerprint", old.system, new.system)
    if old.has_logprobs and new.has_logprobs:
        gap, allowed = distance(old, new), tolerance(old, new)
        if gap <= allowed:
            return None
        return Difference(
            "log-probabilities on fixed prompts", f"steady within {allowed:.2f}", f"{gap:.2f} away"
        )
    texts = (
        [{reply.text for reply in asked} for asked in zip(*each.rounds, strict=False)] for each in (old, new)
    )
    changed = [
        (*was, *now) for was, now in zip(*texts, strict=False) if len(was) == len(now) == 1 and was != now
    ]
    return Difference("replies to fixed prompts", *changed[0]) if len(changed) >= _CHANGED_REPLIES else None


def behaviour_change(old: Sequence[Fingerprint], new: Sequence[Fingerprint]) -> Difference | None:
    """None if a side has no fingerprint, or the two have one in common."""
    changes = [_change(*pair) for pair in product(old, new)]
    return changes[0] if changes and all(changes) else None


def _early_addresses(manifest: Manifest) -> Iterator[str]:
    """Release 1bc4391 kept only the option, without its user and query."""
    for parts in map(urlsplit, manifest.options.get("base_url") or ()):
        yield parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl().rstrip("/")


def address_change(old: Manifest, new: Manifest) -> Difference | None:
    both = old.addresses and new.addresses
    was, now = (sorted(each.addresses if both else _early_addresses(each)) for each in (old, new))
    return Difference("address", ", ".join(was) or None, ", ".join(now) or None) if was != now else None


def identity_differences(old: Manifest, new: Manifest) -> list[Difference]:
    """What says that these are two models, apart from their protocols. An address alone does not."""
    found = []
    if old.label != new.label:
        found.append(Difference("label", old.label, new.label))
    if old.snapshot and new.snapshot and old.snapshot != new.snapshot:
        found.append(Difference("snapshot", old.snapshot, new.snapshot))
    if change := behaviour_change(old.fingerprints, new.fingerprints):
        found.append(change)
    return found


def conflicts(old: Manifest, new: Manifest) -> tuple[list[Difference], list[Difference]]:
    """The settings that differ, and apart from them the differences that --same-model can overrule."""
    protocol = old.protocol.model_copy(update={"files": new.protocol.files})
    every = differences(protocol, new.protocol)
    # A server's build is what it tells, such as a path. A local model's is what we loaded, and is known.
    if old.addresses or new.addresses:
        protocol.build, protocol.model = new.protocol.build, new.protocol.model
    # A hidden value may be a key that was replaced, and only the user knows.
    settings = [
        each
        for each in differences(protocol, new.protocol)
        if not (is_hidden(str(each.old)) and is_hidden(str(each.new)))
    ]
    return settings, [*(each for each in every if each not in settings), *identity_differences(old, new)]


def vouch(manifest: Manifest, overruled: Sequence[object]) -> None:
    """Keep in the result what --same-model has overruled."""
    for each in map(str, overruled):
        if each not in manifest.same_model:
            manifest.same_model.append(each)
            manifest.warnings.append(
                f"--same-model was passed, so this counts as one model in spite of {each}."
            )
