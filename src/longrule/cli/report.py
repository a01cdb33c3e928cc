from pathlib import Path

from longrule.cli import flags
from longrule.core.errors import UsageError
from longrule.core.options import RuleOptions
from longrule.core.text import printable
from longrule.report.progress import ConsoleEvents


def report(
    *paths: Path, out: Path | None = None, export: str = "", margin: float = 2, rules: flags.Rules = None
) -> int:
    """Write one HTML page that opens offline.

    Args:
        paths: Run folders. Those after the first are compared with it.
        out: The page to write. Default: report.html in the first folder.
        export: Also write every figure and table beside the page, as any of png,svg,pdf,md,csv,tex.
        margin: The fall in score, in points, that still counts as no worse.
    """
    from longrule.analysis.gates import unmet
    from longrule.api import reporting, running

    if not paths:
        raise UsageError("Name the folder that `longrule run` wrote: longrule report PATH.")
    options = rules or RuleOptions()
    page = out or paths[0] / "report.html"
    formats = export.lower().replace(",", " ").split()
    reporting.check_request(page, formats, margin)
    runs = [running.score(path, options) for path in paths]
    for written in reporting.write_report(runs, page, export=formats, margin=margin):
        print(printable(str(written)))

    events, summaries = ConsoleEvents(), [(path, run.summary) for path, run in zip(paths, runs, strict=True)]
    incomplete = [f"{path} is incomplete, and the page says so." for path, s in summaries if not s.complete]
    failed = [f"{path}: {gate}" for path, summary in summaries if (gate := unmet(summary, options))]
    for warning in (*incomplete, *failed):
        events.warn(warning)
    return 1 if incomplete else 3 if failed else 0
