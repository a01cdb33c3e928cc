"""Which sections a report has, and in what order."""

from collections.abc import Sequence
from dataclasses import replace

from longrule.analysis.common_questions import on_common_questions
from longrule.analysis.comparison.result import Comparison
from longrule.analysis.ranking.result import HeldSummary, Ranking
from longrule.analysis.ranking.table import held_warnings, rank
from longrule.analysis.summary import Run
from longrule.reports import overlay, paired, phrases, ranking
from longrule.reports.blocks import Part, Report, Section
from longrule.reports.sections import (
    failures,
    judge,
    lead,
    methods,
    protocol,
    questions,
    samples,
    scores,
    usage,
)
from longrule.reports.views import view_of


def _part(run: Run, name: str, prefix: str = "") -> Part:
    view = view_of(run.summary)
    sections = [
        questions.section(run.summary),
        *view.sections(run),
        judge.section(run.summary),
        failures.by_mode(run),
        scores.without_context(run),
        usage.by_length(run),
        view.placing(run),
        samples.section(run),
        protocol.protocol(run, view.protocol_words(run)),
    ]
    return Part(
        name, view.subject(name), run.summary.simulated, [*filter(None, sections)], view.lead(run), prefix
    )


def _labels(runs: Sequence[Run]) -> list[str]:
    names = [run.summary.label or run.summary.model for run in runs]
    return [f"{name} #{place}" if names.count(name) > 1 else name for place, name in enumerate(names, 1)]


def _name(entry: overlay.NamedRun) -> str:
    model = entry.run.summary.model
    return entry.label if entry.label.startswith(model) else f"{entry.label} ({model})"


def _held(run: Run, label: str, ranked: Ranking) -> Run:
    """So that the page gives a model one effective length."""
    fields = {"effective_length", "effective_range", "at_least", "fails_at", "depends_on_unscored"}
    held = ranked.place(label).model_dump(include=fields) | {"threshold": ranked.threshold}
    held["warnings"] = held_warnings(run, label, ranked)
    return replace(run, summary=HeldSummary(**dict(run.summary) | held, rule_words=ranking.rule(ranked)))


def assemble(
    runs: Sequence[Run], outcomes: Sequence[Comparison | str], ranked: Ranking | None = None
) -> Report:
    """`outcomes` has, for each run after the first, its comparison or why there is none."""
    first = runs[0]
    footnotes = [first.summary.caveat, phrases.credit(first.manifest.protocol.suite, first.summary.dataset)]
    if len(runs) == 1 and not ranked:
        name = lead.name(runs[0].summary)
        return Report(name, [_part(runs[0], name)], footnotes)
    named = dict(zip(ranked.labels if ranked else _labels(runs), runs, strict=True))
    curved = {label: run for label, run in named.items() if view_of(run.summary).has_curve}
    if not ranked and len(curved) > 1 and view_of(runs[0].summary).has_curve:
        ranked = rank(curved)
        ranked.advice = ranking.advice(ranked)
    if ranked:
        common = on_common_questions(curved)[0]
        named |= {
            label: _held(replace(run, summary=common[label].summary), label, ranked)
            for label, run in curved.items()
        }
    entries = overlay.entries(named, outcomes)
    parts = [_part(entry.run, _name(entry), f"{entry.stem}-") for entry in entries]
    curves = [entry for entry in entries if entry.view.has_curve]
    title = f"{len(runs)} runs compared" if ranked else f"{len(runs)} runs"
    together = Part(
        title,
        "; ".join(part.subject for part in parts),
        any(part.simulated for part in parts),
        [
            overlay.side_by_side(curves),
            *(section for entry in entries[1:] for section in paired.against_first(entry, entries[0])),
            *methods.of_runs([entry.run for entry in curves]),
        ]
        if ranked
        else [
            Section(
                "No comparison",
                [
                    *dict.fromkeys(run.unpairable for run in runs if run.unpairable),
                    "Each run is shown alone below.",
                ],
            )
        ],
        overlay.overlay_lead(curves, ranked) if ranked else None,
    )
    return Report(title, [together, *parts], footnotes)
