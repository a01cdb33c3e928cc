"""What a kind of experiment decides. The run loop does the rest, and never asks which kind it has."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from longrule import store
from longrule.analysis.rules import choose_rule
from longrule.analysis.summary import Run
from longrule.core.errors import UsageError
from longrule.core.events import Events
from longrule.core.lengths import format_length
from longrule.core.options import Options, RuleOptions, RunOptions
from longrule.core.records import Manifest, Record
from longrule.core.samples import NO_CONTEXT
from longrule.core.secrets import public_options, public_url
from longrule.core.seeds import digest
from longrule.prompts.source import SampleSource
from longrule.runner.forecast import Forecast
from longrule.runner.limits import Budget
from longrule.runner.model import Model
from longrule.runner.plan import Load, Plan, protocol, quota
from longrule.runner.resume import Done
from longrule.runner.retries import with_retries
from longrule.runner.schedule import Schedule
from longrule.runner.session import RunSession
from longrule.scoring.markers import KNOWN
from longrule.tasks.datasets.suites import dataset_of
from longrule.tasks.suites import DATASETS, TaskSpec, usual_lengths

NO_FILES = {("from_dir",): "Only `run` can send prompt files; this command makes its own. Drop --from."}
OWN_TASKS = NO_FILES | {
    ("tasks_file",): "This command has tasks of its own. Drop {flag}, or use `longrule run`."
}


class Experiment(ABC):
    kinds: ClassVar[list[type["Experiment"]]] = []
    stored_as: ClassVar[str | None] = None
    """The suite that its folders name, if it has tasks of its own."""
    settings_type: ClassVar[type[Options]] = Options
    """The options that only this kind takes."""
    refused: ClassVar[dict[tuple[str, ...], str]] = {}
    """Options that make no sense here, with the error."""
    usual_samples: ClassVar[int] = 100
    adaptive: ClassVar[bool] = False
    """It chooses its samples by their scores."""
    short_lengths: ClassVar[tuple[int, ...]] = ()
    """Tested by default, before the standard ones."""

    def __init_subclass__(cls) -> None:
        Experiment.kinds.append(cls)

    def __init__(self, options: RunOptions, settings: Any = None) -> None:
        for names, message in self.refused.items():
            options.refuse(names, message)
        self.options, self.settings = options, settings or self.settings_type()
        self.suite = self.stored_as or dataset_of(options) or options.suite

    def tasks(self) -> Sequence[TaskSpec] | None:
        """None leaves them to the options."""
        return None

    def samples(self, source: SampleSource, task: str, length: int, ready: Sequence[str]) -> int:
        """Only the `ready` tasks may load their corpus."""
        return source.count(task, length, self.options.asked_samples, self.usual_samples)

    @abstractmethod
    def forecast(self, plan: Plan, done: Done, events: Events) -> Forecast: ...

    def budget(self, model: Model, ahead: Forecast) -> Budget:
        options = self.options
        return Budget(options.max_cost, options.max_tokens, options.max_time, options.yes)

    @abstractmethod
    def schedule(self, session: RunSession, events: Events) -> Schedule: ...

    @classmethod
    def wrote(cls, manifest: Manifest) -> bool:
        return manifest.protocol.suite == cls.stored_as

    @classmethod
    def drawn(cls, manifest: Manifest) -> Manifest:
        """With a grid that holds its samples."""
        return manifest

    @classmethod
    @abstractmethod
    def summarise(cls, manifest: Manifest, records: Iterable[Record], rules: RuleOptions) -> Run:
        """Of any folder of this kind, by the rule of its latest command unless `rules` gives one."""

    def conclude(self, session: RunSession, events: Events) -> Run:
        """The result of what this command asked for, of which the folder may hold more."""
        asked, whole = session.plan.asked, session.manifest
        own = {
            name: getattr(asked, name) for name in ("protocol", "grid", "no_context", "too_long", "options")
        }
        view = whole.model_copy(update=own if self.adaptive else own | {"finding": None})
        return self.summarise(view, store.read_records(session.plan.folder), RuleOptions())

    def folder(self, model: str) -> Path:
        options = self.options
        source = f"from-{options.from_dir.resolve().name}" if options.from_dir else ""
        name = "-".join([model, "" if self.suite == "ruler" else self.suite, source, options.label or ""])
        name = re.sub(r"[^\w.]+", "-", name).strip("-.")[-120:]
        if options.out:
            return options.out
        ending = "-shards" if options.shard else ""
        plain, own = (
            Path("runs", each + ending) for each in (name, f"{name}-{digest(options.label or '')[:8]}")
        )
        # Labels such as bias=+1 and bias=-1 are spelled alike in a path. The first keeps the plain name.
        taken = any(store.read_manifest(run).label != options.label for run in store.runs_in(plain)[:1])
        folder = own if taken or own.exists() else plain
        return folder / options.shard.replace("/", "-of-") if options.shard else folder

    def plan(self, model: Model, source: SampleSource, folder: Path) -> Plan:
        """A dry run has the same plan, less the checks that would need a download."""
        options, tokenizer = self.options, model.framing.tokenizer
        source.check_model(model.info)
        lengths, too_long = self._lengths(model, source)
        unasked: list[str] = []
        if source.is_published and not options.lengths:
            unasked, too_long = [*too_long.values()][:1], {}
        ready = source.ready(offline=options.dry_run)
        recorded = protocol(model, source, self.suite, ready)
        asks_bare = options.no_context or self._asks_bare_anyway(folder)
        bare = [name for name in source.specs if asks_bare and source.task(name).category == "qa"]
        counts = {
            (task, length): samples
            for length in sorted([NO_CONTEXT, *lengths, *too_long])
            for task in (source.specs if length else bare)
            if (samples := self.samples(source, task, length, ready))
        }
        for name in bare:
            if own := source.own_questions(name):  # without documents, a repeat is the same prompt
                counts[name, NO_CONTEXT] = min(own, counts[name, NO_CONTEXT])
        if not (options.dry_run and tokenizer.server_side_template):
            with_retries(
                lambda: source.check(ready, lengths, max(counts.values()), repeats=True), options.retries
            )
        # `longrule show` may run from another folder.
        paths = {
            name: str(value.expanduser().resolve()) for name, value in options if isinstance(value, Path)
        }
        local = Path(tokenizer.name)
        asked = Manifest(
            protocol=recorded,
            label=options.label,
            addresses=list(map(public_url, model.backend.addresses)),
            tokenizer=str(local.resolve()) if local.exists() else tokenizer.name,
            tokenizer_revision=tokenizer.revision,
            markers=[pair for pair in model.framing.markers if pair not in KNOWN],
            window=model.info.window,
            claimed=model.info.claimed,
            chosen=model.choices.chosen if model.choices else {},
            options=public_options(options) | paths,
            grid={
                name: {n: samples for (task, n), samples in counts.items() if n and task == name}
                for name in source.specs
            },
            no_context={name: counts[name, NO_CONTEXT] for name in bare},
            questions={name: count for name in ready if (count := source.own_questions(name))},
            dataset=DATASETS[self.suite] if source.is_published else None,
            chances={
                name: levels
                for name in source.specs
                if (levels := {n: level for n in lengths if (level := source.chance(name, n)) is not None})
            },
            too_long=too_long,
            warnings=[*model.info.warnings, *source.warnings(), *unasked],
        )
        choose_rule(asked, options)
        cells = {
            cell: quota(model, source, *cell, n) for cell, n in counts.items() if cell[1] not in too_long
        }
        load = self._load(model, source.longest(lengths))
        return Plan(
            folder,
            asked,
            cells,
            lengths,
            load,
            not options.no_first_check,
            self.adaptive,
            options.shard,
            options.same_model,
        )

    def _asks_bare_anyway(self, folder: Path) -> bool:
        """The effective length allows for own questions that need no documents. A grid begun without stays so."""
        if self.suite != "own" or self.adaptive or "no_context" in self.options.model_fields_set:
            return False
        with suppress(UsageError):  # the folder may be new
            begun = store.read_manifest(folder)
            return bool(begun.no_context or not begun.grid)
        return True

    def _load(self, model: Model, longest: int) -> Load:
        options, replicas = self.options, model.info.replicas
        if options.tokens_per_minute and longest + model.room > options.tokens_per_minute:
            raise UsageError(
                f"One request of {longest + model.room:,} tokens is above --tokens-per-minute. "
                "Raise it, or use shorter --lengths."
            )
        if options.max_cost and model.pricer is None and (model.info.paid or not options.judge):
            raise UsageError(
                "--max-cost needs a price, and none is known for this model. Give one with --price."
            )
        slots, tokens = model.info.capacity(options)
        return Load(
            slots * replicas,
            tokens and tokens * replicas,
            options.retries,
            options.timeout,
            options.requests_per_minute,
            options.tokens_per_minute,
        )

    def _lengths(self, model: Model, source: SampleSource) -> tuple[tuple[int, ...], dict[int, str]]:
        """Those that fit the window, and why each other does not."""
        asked, window = source.lengths or self.options.lengths, model.limit
        suite = self.options.suite
        if window is None:
            return asked or (*self.short_lengths, *usual_lengths(suite, source.specs)), {}
        most = window - model.room
        if most <= 0:
            raise UsageError(
                f"{model.room:,} tokens for the reply fill the window of {window:,}. Lower --reasoning."
            )
        asked = asked or (
            *(n for n in self.short_lengths if n < most),
            *usual_lengths(suite, source.specs, most),
        )
        room = f", and {model.room:,} more for the reply" if model.room else ""
        whole = "" if source.lengths else f"Pass --lengths {most} to test the whole window. "
        sizes, of = {length: source.longest([length], most) for length in asked}, ""
        if source.is_published:
            of, whole = " for a long row and its reply", "Rows are never cut, so the bin is left out. "
        too_long = {
            length: (
                f"{format_length(length)} ({sizes[length]:,} tokens{of}{room}) does not fit the window of {window:,}. "
                f"{whole}{model.info.window_fix}"
            ).strip()
            for length in asked
            if sizes[length] > most
        }
        if len(too_long) == len(asked):
            raise UsageError(too_long[asked[0]])
        return tuple(length for length in asked if length not in too_long), too_long
