"""Which sections a report has, and in what order."""

from collections.abc import Sequence

from longrule.analysis.comparison.result import Comparison
from longrule.analysis.summary import Run
from longrule.reports import overlay
from longrule.reports.blocks import Part, Report, Section
from longrule.reports.sections import failures, lead, methods, protocol, scores, usage
from longrule.reports.views import view_of


def _part(run: Run, name: str, prefix: str = "") -> Part:
    view = view_of(run.summary)
    sections = [
        *view.sections(run),
        failures.by_mode(run),
        scores.without_context(run),
        usage.by_length(run),
        view.placing(run),
        failures.samples(run),
        protocol.protocol(run, view.protocol_words(run)),
    ]
    return Part(
        name, view.subject(name), run.summary.simulated, [*filter(None, sections)], view.lead(run), prefix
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
    curves = [entry for entry in entries if entry.view.has_curve]
    compared = len(curves) > 1 and curves[0] is entries[0]
    title = f"{len(runs)} runs compared" if compared else f"{len(runs)} runs"
    together = Part(
        title,
        "; ".join(part.subject for part in parts),
        any(part.simulated for part in parts),
        [
            *map(overlay.against_first, entries[1:]),
            *methods.of_runs([entry.run for entry in curves]),
            overlay.side_by_side(curves),
        ]
        if compared
        else [
            Section(
                "No comparison",
                [
                    *dict.fromkeys(run.unpairable for run in runs if run.unpairable),
                    "Each run is shown alone below.",
                ],
            )
        ],
        overlay.overlay_lead(curves) if compared else None,
    )
    return Report(title, [together, *parts], footnotes)
