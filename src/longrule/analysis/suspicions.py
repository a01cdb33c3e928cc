"""Patterns in scored replies that may come from the set-up. A model can cause each too, so they only warn."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from longrule.analysis.tally import Tallies
from longrule.core.lengths import format_length
from longrule.core.records import Manifest
from longrule.scoring.boilerplate import is_error_like

_SAME_ERRORS, _SAME_REPLIES = 3, 10
_BY_CHANCE = 0.005
_LEAST_GAP = 0.2
_IN_PROCESS = re.compile("hf:|loaded:")


def suspicions(manifest: Manifest, cells: Tallies) -> Iterator[str]:
    if lookalikes := sum(cell.counts["lookalikes"] for cell in cells.values()):
        yield (
            f"{lookalikes:,} of the misses would match once look-alike hyphens and spaces are folded. "
            "RULER gives them no credit, nor do these scores."
        )
    if not manifest.protocol.simulated and not _IN_PROCESS.match(manifest.protocol.model):
        yield from _same_text(cells)
        yield from _only_at_the_ends(manifest, cells)


def _same_text(cells: Tallies) -> Iterator[str]:
    texts = Counter[str]()
    for cell in cells.values():
        texts.update(cell.boilerplate.values())
    for text, count in texts.most_common():
        if count >= (_SAME_ERRORS if is_error_like(text) else _SAME_REPLIES):
            yield (
                f"{count:,} different prompts got the same reply, {text[:80]!r}, and score 0. "
                "If that is the server's error and not the model's answer, mend it and run with another --out."
            )
            return


def _only_at_the_ends(manifest: Manifest, cells: Tallies) -> Iterator[str]:
    for length in manifest.lengths:
        needles = [
            (depth, found)
            for (_, at), cell in cells.items()
            if at == length
            for sample in cell.needle_groups().values()
            for depth, found in sample
            if found is not None
        ]
        hits = [depth for depth, found in needles if found]
        start = max((depth for depth in hits if depth <= 0.5), default=-1)
        end = min((depth for depth in hits if depth >= 0.5), default=2)
        inside = sum(start < depth < end for depth, _ in needles)
        outside = len(needles) - inside
        # The chance that so many hits all fall outside the gap, if depth made no difference.
        chance = math.comb(outside, len(hits)) / math.comb(len(needles), len(hits))
        if chance < _BY_CHANCE and end - start >= _LEAST_GAP:
            yield (
                f"At {format_length(length)} needles were found only near the ends: none of {inside:,} between "
                f"{max(start, 0):.0%} and {min(end, 1):.0%} deep, and {len(hits):,} of {outside:,} outside. A server "
                "that drops the middle of a prompt and reports the full count looks so. Check its truncation."
            )
            return
