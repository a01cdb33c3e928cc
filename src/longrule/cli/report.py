from pathlib import Path

from longrule.cli import flags
from longrule.core.errors import UsageError
from longrule.core.options import RuleOptions
from longrule.core.text import printable
from longrule.reports.progress import ConsoleEvents


def report(
    *paths: Path,
    out: Path | None = None,
    export: str = "",
    margin: flags.Margin = 2,
    tasks_file: flags.TasksFile = None,
    rules: flags.Rules = None,
) -> int:
    """Write one HTML page that opens offline.

    Args:
        paths: What `score` reads, a folder of runs, a gate's folder, or gkamradt's files. Several are ranked.
        out: The page to write. Default: report.html in the first folder.
        export: Also write every figure and table beside the page, as any of png,svg,pdf,md,csv,tex.
        margin: The fall in score, in points, that still counts as no worse.
    """
    from longrule.analysis.gates import unmet
    from longrule.api import reporting, running

    if not paths:
        raise UsageError("Name the folder that `longrule run` wrote: longrule report PATH.")
    options = rules or RuleOptions()
    page = out or (paths[0].parent if paths[0].is_file() else paths[0]) / "report.html"
    formats = reporting.export_formats(export)
    reporting.check_request(page, formats, margin)
    if gated := reporting.gate_among(paths, margin, options):
        print(*(printable(str(written)) for written in reporting.write_gate(gated, page, formats)), sep="\n")
        return 0
    paths = tuple(folder for path in paths for folder in reporting.run_folders(path))
    if judged := reporting.write_judged(paths, page, formats, options):
        print(*(printable(str(written)) for written in judged), sep="\n")
        ConsoleEvents().warn("The scores are a judge model's, as the files give them.")
        return 0
    runs = [running.score(path, options, tasks_file) for path in paths]
    for written in reporting.write_report(runs, page, export=formats, margin=margin):
        print(printable(str(written)))

    events, summaries = ConsoleEvents(), [(path, run.summary) for path, run in zip(paths, runs, strict=True)]
    incomplete = [f"{path} is incomplete, and the page says so." for path, s in summaries if not s.complete]
    failed = [f"{path}: {gate}" for path, summary in summaries if (gate := unmet(summary, options))]
    for warning in (*incomplete, *failed):
        events.warn(warning)
    return 1 if incomplete else 3 if failed else 0
