"""`run` and `score`."""

import re
from contextlib import closing
from pathlib import Path

from longrule import store
from longrule.analysis.rules import choose_rule
from longrule.analysis.summary import Run, analyse
from longrule.core.errors import UsageError
from longrule.core.events import Events
from longrule.core.options import RuleOptions, RunOptions
from longrule.runner.first_check import is_worth_checking
from longrule.runner.forecast import Forecast, confirm_cost, forecast
from longrule.runner.ledger import Done, resume
from longrule.runner.plan import plan_run, split_model
from longrule.runner.schedule import GridSchedule
from longrule.runner.session import RunSession


def default_folder(model: str, label: str | None = None) -> Path:
    name = "-".join([*split_model(model), label or ""])
    return Path("runs") / re.sub(r"[^\w.]+", "-", name).strip("-.")[-120:]


def dry_run(model: str, options: RunOptions, folder: Path, events: Events) -> Forecast:
    """Loads no weights, downloads no corpus, sends no prompt and writes nothing."""
    plan = plan_run(model, options, events)
    with closing(plan.backend):
        asked = plan.manifest(offline=True)
        choose_rule(asked, options)
        try:
            done = resume(folder, asked)[1]
        except UsageError as error:
            done = Done()
            asked.warnings.append(str(error))
        return forecast(plan, asked, done)


def run(model: str, options: RunOptions, folder: Path, events: Events) -> Run:
    """Run what the folder lacks, and score what was asked for."""
    plan = plan_run(model, options, events)
    with closing(plan.backend):
        asked = plan.manifest()
        choose_rule(asked, options)
        with store.RunWriter(folder) as writer:
            session = RunSession(plan, asked, writer)
            ahead = forecast(plan, asked, session.done)
            events.note(f"{ahead} Saving to {folder}")
            for warning in ahead.warnings:
                events.warn(warning)
            if ahead.samples:
                confirm_cost(plan, ahead, events)
                check = is_worth_checking(plan, ahead.samples, ahead.tokens)
                session.work(lambda: GridSchedule(plan, session.done, events), check=check)
    whole = session.manifest
    if whole.grid != asked.grid:
        events.note(
            f"The folder holds more than this command asked for: `longrule score {folder}` shows it all."
        )
    view = whole.model_copy(
        update={name: getattr(asked, name) for name in ("protocol", "grid", "no_context", "too_long")}
    )
    result = analyse(view, store.read_records(folder), options)
    if session.stopped:
        result.summary.warnings.insert(0, session.stopped)
    return result


def score(folder: Path, options: RuleOptions) -> Run:
    """Score a whole folder, by the rule of its latest command unless `options` gives one."""
    manifest = store.read_manifest(folder)
    if options.rule is None and options.threshold is None:
        stored = {name: manifest.options.get(name) for name in ("rule", "threshold")}
        options = RuleOptions.parse(**stored)
    return analyse(manifest, store.read_records(folder), options)
