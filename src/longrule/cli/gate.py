from rich.text import Text

from longrule.cli import flags
from longrule.cli.console import stdout
from longrule.cli.measuring import Flags, gather
from longrule.core.options import GateOptions, RunOptions
from longrule.reports.progress import ConsoleEvents

_EXIT_CODES = {"no worse": 0, "undecided": 1, "worse": 3}


def gate(*models: str, settings: flags.GateFlags = None, shared: Flags = None) -> int:
    """Is each variant no worse than the baseline, and up to which length? Exit 0: all are. 3: one is worse.

    Here --samples is the most that one task and length may get, by default 2,000. With --quick it is the prompts
    at each length, by default 8, and exit 0 means only that the screen ran.

    Args:
        models: The baseline, as a model or a run folder, then the variants. Quote one with options of its own,
            as "llamacpp:NAME --base-url http://localhost:8081 --label q4_0".
    """
    from longrule.analysis.drift import DriftResult
    from longrule.api import gating, screening
    from longrule.api.entrants import entrants
    from longrule.reports import gate_text, terminal_drift

    given, entries = gather(models, GateOptions, shared, settings)
    settings, values, as_json = given.options(GateOptions), given.values(RunOptions), shared and shared.json
    with ConsoleEvents() as events:
        if values.get("dry_run"):
            if settings.quick:
                ahead = screening.dry_run(entrants(entries, values), events)
            else:
                ahead = gating.dry_run(entries, values, settings, events)
            print(ahead.model_dump_json(indent=2) if as_json else ahead)
            for warning in ahead.warnings:
                events.warn(warning)
            return 0
        result = (
            screening.screen(entrants(entries, values), events, settings)
            if settings.quick
            else gating.gate(entries, values, settings, events)
        )
    console = stdout()
    if isinstance(result, DriftResult):
        parts, code = terminal_drift.render(result, console.width), 0 if result.complete else 1
    else:
        parts, code = gate_text.render(result), _EXIT_CODES[result.verdict]
    if as_json:
        print(result.model_dump_json(indent=2))
    else:
        for part in parts:
            whole = isinstance(part, Text) and (part.no_wrap or not console.is_terminal)
            console.print(part, soft_wrap=whole)
    for warning in result.warnings:
        events.warn(warning)
    return code
