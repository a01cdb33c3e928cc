"""Several runs of the same own questions are held to one set of them."""

from collections.abc import Mapping
from dataclasses import replace

from longrule.analysis.questions import leaving_out, with_fewer, without
from longrule.analysis.summary import Run


def on_common_questions(runs: Mapping[str, Run]) -> tuple[dict[str, Run], list[str]]:
    """The runs less each question that one of them answers without documents, and a note on that."""
    found = {label: run.summary.questions for label, run in runs.items() if run.summary.questions}
    files = {getattr(run.manifest.protocol.corpora.get("own"), "sha256", None) for run in runs.values()}
    known = {number for each in found.values() for number in each.known}
    out, notes = set[int](), []
    if known:
        answerable = {row.number for each in found.values() for row in each.rows if row.answerable}
        alike = (
            len(found) == len(runs)
            and len(files) == 1
            and not any(run.summary.adaptive for run in runs.values())
        )
        out = known if alike and answerable - known else out
        effect = "are left out for every model" if out else "count here, and make long lengths look better"
        notes = [f"Questions that a model answers without any document ({len(known):,}) {effect}."]
    held = dict(runs)
    for label, each in found.items():
        run = runs[label]
        questions = leaving_out(each, run.manifest, run.cells, out)
        summary = run.summary.model_copy(update={"questions": questions})
        held[label] = replace(
            run, manifest=with_fewer(run.manifest, out), cells=without(run.cells, out), summary=summary
        )
    return held, notes
