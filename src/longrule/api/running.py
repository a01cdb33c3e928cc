"""`run` and `score`."""

import re
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from longrule import store
from longrule.analysis.result import Summary
from longrule.analysis.rules import choose_rule
from longrule.analysis.summary import protocol_block, summarise
from longrule.core.errors import UsageError
from longrule.core.events import Events
from longrule.core.lengths import format_length
from longrule.core.options import RuleOptions, RunOptions
from longrule.core.records import Manifest
from longrule.report import phrases
from longrule.runner.ledger import Done, new_session, now, resume
from longrule.runner.loop import execute
from longrule.runner.plan import Plan, plan_run, split_model


class LengthForecast(BaseModel):
    length: int
    samples: int
    prompt_tokens: int
    reply_tokens: int


class Forecast(BaseModel):
    """What a command has left to do. Token counts are upper bounds, which prompts nearly reach."""

    dry_run: bool = True
    samples: int
    done: int
    prompt_tokens: int
    reply_tokens: int
    lengths: list[LengthForecast]
    protocol: dict[str, Any]
    warnings: list[str]

    def __str__(self) -> str:
        done = f" ({self.done:,} more are already done)" if self.done else ""
        if not self.samples:
            return f"Nothing to run: all {self.done:,} samples are done."
        lengths = ", ".join(format_length(row.length) for row in self.lengths if row.samples)
        total = phrases.tokens(self.prompt_tokens + self.reply_tokens)
        return f"{self.samples:,} samples at {lengths}{done}: about {total} tokens."


def default_folder(model: str) -> Path:
    scheme, name = split_model(model)
    return Path("runs") / re.sub(r"[^\w.]+", "-", f"{scheme}-{name}").strip("-.")[-120:]


def _forecast(plan: Plan, asked: Manifest, done: Done) -> Forecast:
    samples: Counter[int] = Counter()
    replies: Counter[int] = Counter()
    for key in plan.order():
        if key not in done:
            samples[key.length] += 1
            replies[key.length] += plan.maker.budget(key.task, key.length)
    rows = [
        LengthForecast(
            length=n, samples=samples[n], prompt_tokens=n * samples[n] - replies[n], reply_tokens=replies[n]
        )
        for n in plan.lengths
    ]
    return Forecast(
        samples=samples.total(),
        done=len(plan.lengths) * len(plan.maker.specs) * plan.options.samples - samples.total(),
        prompt_tokens=sum(row.prompt_tokens for row in rows),
        reply_tokens=replies.total(),
        lengths=rows,
        protocol=protocol_block(asked),
        warnings=[*asked.too_long.values(), *asked.warnings],
    )


def dry_run(model: str, options: RunOptions, folder: Path, events: Events) -> Forecast:
    """Loads no weights, downloads no corpus and writes nothing."""
    plan = plan_run(model, options, events)
    with closing(plan.backend):
        asked = plan.manifest(offline=True)
        choose_rule(asked, options)
        try:
            done = resume(folder, asked)[1]
        except UsageError as error:
            done = Done()
            asked.warnings.append(str(error))
        return _forecast(plan, asked, done)


def run(model: str, options: RunOptions, folder: Path, events: Events) -> Summary:
    """Run what the folder lacks, and score what was asked for."""
    plan = plan_run(model, options, events)
    with closing(plan.backend):
        asked = plan.manifest()
        choose_rule(asked, options)
        with store.RunWriter(folder) as writer:
            manifest, done = resume(folder, asked)
            if not done:
                writer.clear()
            forecast = _forecast(plan, asked, done)
            events.note(f"{forecast} Saving to {folder}")
            for warning in forecast.warnings:
                events.warn(warning)
            if forecast.samples:
                manifest.sessions.append(new_session(plan.info))
            writer.save(manifest)
            if forecast.samples:
                _work(plan, writer, done, events)
                manifest.sessions[-1].ended = now()
                writer.save(manifest)
    if manifest.grid != asked.grid:
        events.note(
            f"The folder holds more than this command asked for: `longrule score {folder}` shows it all."
        )
    return summarise(
        asked.model_copy(update={"sessions": manifest.sessions}), store.read_records(folder), options
    )


def _work(plan: Plan, writer: store.RunWriter, done: Done, events: Events) -> None:
    try:
        execute(plan, writer, done, events)
    except KeyboardInterrupt:
        events.warn("Interrupted. Repeat the command to go on.")


def score(folder: Path, options: RuleOptions) -> Summary:
    """Score a whole folder, by the rule of its latest command unless `options` gives one."""
    manifest = store.read_manifest(folder)
    if options.rule is None and options.threshold is None:
        stored = {name: manifest.options.get(name) for name in ("rule", "threshold")}
        options = RuleOptions.parse(**stored)
    return summarise(manifest, store.read_records(folder), options)
