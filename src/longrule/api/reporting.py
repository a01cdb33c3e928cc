"""`report`. What draws is imported late, because matplotlib takes a second to load."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from pydantic import ValidationError

from longrule import store
from longrule.analysis.comparison import compare
from longrule.analysis.comparison.result import Comparison
from longrule.analysis.gate.result import GateResult
from longrule.analysis.ranking.result import Ranking
from longrule.analysis.result import Summary
from longrule.analysis.summary import Run
from longrule.analysis.tally import tally
from longrule.core.errors import UsageError, first_flaw, unknown
from longrule.core.files import replacing, write_text
from longrule.core.options import RuleOptions
from longrule.core.values import read_margin
from longrule.experiments.gate.stored import read_baseline
from longrule.interop import kamradt
from longrule.interop.results import holds_replies
from longrule.readers.json_values import read_json
from longrule.reports.blocks import Chart, Report, Table
from longrule.reports.sections import lead
from longrule.reports.sections.samples import Replies
from longrule.reports.table_formats import TABLE_FORMATS
from longrule.reports.views import view_of

FIGURE_FORMATS = ("png", "svg", "pdf")
GATE_FILE = "gate.json"


class _Result(Protocol):
    _run: Run


def export_formats(export: str | Sequence[str]) -> Sequence[str]:
    return export.lower().replace(",", " ").split() if isinstance(export, str) else export


def check_request(path: Path, export: Sequence[str], margin: float) -> None:
    # The suffix also keeps a slip of --out from replacing a run's own files.
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise UsageError(f"{path} is not an HTML file. Pass --out a name such as report.html.")
    for name in export:
        if name not in (known := (*FIGURE_FORMATS, *TABLE_FORMATS)):
            raise unknown("export format", name, known)
    read_margin(margin)


def run_folders(path: Path) -> list[Path]:
    """The runs that a folder holds, or else the path itself."""
    inside = sorted(path.iterdir()) if path.is_dir() and not store.is_run(path) else []
    return [folder for folder in inside if store.is_run(folder)] or [path]


def write_report(
    runs: Sequence[Run | _Result],
    path: str | Path,
    *,
    export: Sequence[str] = (),
    margin: float = 2,
    ranking: Ranking | None = None,
) -> list[Path]:
    """Write the page, and its figures and tables in the `export` formats. Returns the files, the page first.

    Runs after the first are compared with it, and `margin` is the fall that still counts as no worse.
    """
    check_request(path := Path(path), export, margin)
    if not runs:
        raise UsageError("Name at least one run to report on.")
    return _write(report_of(runs, margin, ranking), path, export)


def report_of(runs: Sequence[Run | _Result], margin: float = 2, ranking: Ranking | None = None) -> Report:
    """Several runs are ranked here, unless their `ranking` is given."""
    from longrule.reports import contents

    first, *others = (run if isinstance(run, Run) else run._run for run in runs)
    outcomes = [_outcome(first, run, margin) for run in others]
    return contents.assemble([first, *others], outcomes, ranking)


def gate_among(sources: Sequence[object], margin: float, rules: RuleOptions) -> GateResult | None:
    """The gate's result that a report is asked for, as an object, its file or its folder. None if all are runs."""
    if not (result := next(filter(None, map(_as_gate, sources)), None)):
        return None
    if len(sources) > 1:
        raise UsageError("A gate's result cannot be set beside other results. Report on it alone.")
    if rules != RuleOptions() or margin not in (2, result.margin):
        raise UsageError(
            f"A gate's verdicts are for its own margin, {result.margin:g}, and use no threshold. "
            "Drop --margin, --rule, --threshold and --fail-under, or repeat the gate with another --margin."
        )
    return result


def _as_gate(source: object) -> GateResult | None:
    if not isinstance(source, str | Path):
        return source if isinstance(source, GateResult) else None
    path = Path(source) if Path(source).name == GATE_FILE else Path(source, GATE_FILE)
    if not path.is_file() or store.is_run(Path(source)):
        return None
    try:
        return GateResult.model_validate(read_json(path))
    except ValidationError as error:
        raise UsageError(
            f"{path} is damaged ({first_flaw(error)}). Repeat the gate's command, which writes it again."
        ) from None


def write_gate(result: GateResult, path: str | Path, export: str | Sequence[str] = ()) -> list[Path]:
    """As `write_report`, for a gate's result."""
    check_request(path := Path(path), export := export_formats(export), result.margin)
    from longrule.reports import gate_page

    return _write(gate_page.assemble(result, dict(_gate_replies(result, path.parent))), path, export)


def _gate_replies(result: GateResult, page_folder: Path) -> Iterator[tuple[str, Replies]]:
    lengths = {row.length for variant in result.variants for row in variant.lengths}
    sides = [(result.baseline, result.baseline_model, result.baseline_folder)]
    for label, model, named in [*sides, *((one.label, one.model, one.folder) for one in result.variants)]:
        if not named:
            continue
        # The gate may have run in another directory, or its folder may have moved.
        name = Path(named).name
        for folder in Path(named), page_folder / name, page_folder.resolve().parent / name:
            if store.is_run(folder) and store.read_manifest(folder).protocol.model == model:
                manifest = read_baseline(folder)
                cells = tally(manifest, store.read_records(folder))
                asked = {
                    (task, n): cell
                    for (task, n), cell in cells.items()
                    if task in result.tasks and n in lengths
                }
                yield named, Replies(label, manifest, asked, folder)
                break


def write_judged(
    sources: Sequence[Path], path: Path, export: Sequence[str], rules: RuleOptions
) -> list[Path] | None:
    """As `write_report`, for the result files of Greg Kamradt's test. None if the folders hold none."""
    found = [[] if holds_replies(source) else kamradt.result_files(source) for source in sources]
    if not any(found):
        return None
    if not all(found):
        raise UsageError("A judge's scores cannot be set beside scored replies. Report on each path alone.")
    if rules != RuleOptions():
        raise UsageError(
            "A judge's scores give no effective length. Drop --rule, --threshold and --fail-under."
        )
    from longrule.reports import judged

    files = list(dict.fromkeys(file for files in found for file in files))
    return _write(judged.assemble(kamradt.read_judged(files)), path, export)


def _write(report: Report, path: Path, export: Sequence[str]) -> list[Path]:
    from longrule.reports import page

    write_text(path, page.render(report))
    return [path, *_export(report, path.with_name(f"{path.stem}-files"), list(dict.fromkeys(export)))]


def write_heatmap(summary: Summary, path: str | Path) -> None:
    """The heatmap of a `niah` run, as PNG, SVG or PDF by the suffix of `path`."""
    if (path := Path(path)).suffix.lower()[1:] not in FIGURE_FORMATS:
        raise UsageError(f"{path} is not a figure's name. End it in .png, .svg or .pdf.")
    view = view_of(summary)
    if not (chart := view.figures().get("heatmap")):
        raise UsageError("This run has no heatmap. `longrule niah` makes one.")
    _write_figure(chart, view.subject(lead.name(summary)), path, simulated=summary.simulated)


def write_figures(summary: Summary, folder: Path) -> Iterator[Path]:
    """Write the pictures that this kind of run leaves beside its page, and name each when it is written."""
    view = view_of(summary)
    for stem, chart in view.figures().items():
        path = folder / f"{stem}.png"
        _write_figure(chart, view.subject(lead.name(summary)), path, simulated=summary.simulated)
        yield path


def _outcome(first: Run, other: Run, margin: float) -> Comparison | str:
    try:
        return compare(first, other, margin)
    except UsageError as error:
        return str(error)


def _write_figure(chart: Chart, subject: str, path: Path, *, simulated: bool) -> None:
    from longrule.reports.figure_formats import figure_file

    with replacing(path) as file:
        file.write(figure_file(chart, subject, path.suffix.lower()[1:], simulated=simulated))


def _export(report: Report, folder: Path, formats: Sequence[str]) -> Iterator[Path]:
    for part in report.parts:
        for block in part.exhibits:
            for suffix in formats:
                path = folder / f"{part.prefix}{block.name}.{suffix}"
                if isinstance(block, Table) and suffix in TABLE_FORMATS:
                    write_text(path, TABLE_FORMATS[suffix](block, part))
                    yield path
                elif isinstance(block, Chart) and suffix in FIGURE_FORMATS:
                    _write_figure(block, part.subject, path, simulated=part.simulated)
                    yield path
