"""Which sections a report has, and in what order."""

from collections.abc import Callable, Sequence

from longrule.analysis.comparison.pairs import SWEEP_REFUSAL
from longrule.analysis.comparison.result import Comparison
from longrule.analysis.summary import Run
from longrule.report.blocks import Part, Report, Section
from longrule.report.sections import (
    failures,
    lead,
    needles,
    overlay,
    protocol,
    published,
    scores,
    sweeps,
    usage,
)

SECTIONS: tuple[Callable[[Run], Section | None], ...] = (
    sweeps.by_setting,
    scores.by_task,
    scores.by_category,
    needles.by_depth,
    scores.by_length,
    failures.by_mode,
    scores.without_context,
    usage.by_length,
    published.among_published,
    failures.samples,
    protocol.protocol,
)


def _part(run: Run, name: str, prefix: str = "") -> Part:
    sections = [section for make in SECTIONS if (section := make(run))]
    return Part(
        name, lead.subject(run.summary, name), run.summary.simulated, sections, lead.lead(run), prefix
    )


def assemble(runs: Sequence[Run], outcomes: Sequence[Comparison | str]) -> Report:
    """`outcomes` has, for each run after the first, its comparison or why there is none."""
    names = [lead.name(run.summary) for run in runs]
    footnotes = [
        runs[0].summary.caveat,
        "Made by longrule. The tasks and thresholds are RULER's (Hsieh et al. 2024).",
    ]
    if len(runs) == 1:
        return Report(names[0], [_part(runs[0], names[0])], footnotes)
    entries = overlay.entries(runs, outcomes)
    parts = [
        _part(entry.run, f"{entry.letter}: {name}", f"{entry.letter.lower()}-")
        for entry, name in zip(entries, names, strict=True)
    ]
    curves = [entry for entry in entries if not entry.run.summary.sweeps]
    compared = len(curves) > 1 and curves[0] is entries[0]
    title = f"{len(runs)} runs compared" if compared else f"{len(runs)} runs"
    together = Part(
        title,
        "; ".join(part.subject for part in parts),
        any(part.simulated for part in parts),
        [*map(overlay.against_first, entries[1:]), overlay.side_by_side(curves)]
        if compared
        else [Section("No comparison", [SWEEP_REFUSAL, "Each run is shown alone below."])],
        overlay.overlay_lead(curves) if compared else None,
    )
    return Report(title, [together, *parts], footnotes)
