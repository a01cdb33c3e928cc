"""A search's defaults, forecast and spending."""

import math
from collections.abc import Iterable
from pathlib import Path

from longrule import store
from longrule.analysis.gates import is_score
from longrule.analysis.headline import THRESHOLDS
from longrule.analysis.rules import choose_rule
from longrule.analysis.search import Search, midpoint
from longrule.analysis.search.estimate import Goal
from longrule.analysis.summary import Run
from longrule.core.errors import UsageError
from longrule.core.events import Events
from longrule.core.lengths import format_length
from longrule.core.options import RuleOptions, RunOptions, SearchOptions
from longrule.core.records import CACHED_SHARE, Finding, Manifest, Record
from longrule.experiments.adaptive import AdaptiveExperiment
from longrule.experiments.base import NO_FILES
from longrule.experiments.search.offers import search_forecast
from longrule.experiments.search.schedule import SearchSchedule, Settled
from longrule.experiments.search.summary import analyse_search, drawn_view
from longrule.prompts.source import SampleSource
from longrule.runner.forecast import Forecast
from longrule.runner.model import Model
from longrule.runner.plan import Plan
from longrule.runner.resume import Done
from longrule.runner.schedule import Schedule
from longrule.runner.session import RunSession
from longrule.tasks.datasets.base import USUAL_BINS
from longrule.tasks.datasets.suites import dataset_of
from longrule.tasks.suites import DATASETS, usual_lengths


def _is_final(found: Finding, done: Done, refine: int, plan: Plan, source: SampleSource) -> bool:
    """It finished, every sample that it drew has a score, and these settings allow it no further step."""
    cells = [(task, length, count) for task, row in found.samples.items() for length, count in row.items()]
    lengths = {*found.candidates, *(row.length for row in found.lengths)}
    halvings = len(lengths) - len(found.candidates)
    ran_out = {row.length for row in found.lengths if row.ran_out}
    full = {
        length
        for task, length, count in cells
        if count >= round(plan.most(length) * source.questions(task, length) * plan.repeats(task))
    }
    return (
        found.finished
        and done.covers(found.samples)
        # Another command may have scored the samples that it lost.
        and not any(row.lost for row in found.lengths)
        and ran_out <= full
        and (halvings == refine or (halvings < refine and midpoint(found.effective_length, lengths) is None))
    )


class LengthSearch(AdaptiveExperiment):
    settings_type = SearchOptions
    refused = NO_FILES | {
        ("shard",): "A search chooses each sample from all before it, so it has no shards. Use --workers.",
        (
            "no_context",
        ): "A search asks no question without its documents. Drop {flag}, or use `longrule run`.",
    }
    usual_samples = 500
    settings: SearchOptions

    def __init__(self, options: RunOptions, settings: SearchOptions | None = None) -> None:
        super().__init__(options, settings)
        dataset = dataset_of(options)
        if dataset and self.settings.refine:
            raise UsageError(f"{DATASETS[dataset]} has no lengths between its bins. Drop --refine.")
        if needed := self.settings.up_to:
            if self.settings.refine:
                raise UsageError(
                    "--up-to asks about one length, so it has no bracket to refine. Drop --refine."
                )
            usual = USUAL_BINS if dataset else usual_lengths(options.suite, options.tasks)
            shorter = [length for length in options.lengths or usual if length < needed]
            self.options = options.model_copy(update={"lengths": (*shorter, needed)})

    def tasks(self) -> None:
        if any(map(is_score, self.options.fail_under or ())):
            raise UsageError(
                "A search has no Avg. Give --fail-under a length, such as 32k, or use `longrule run`."
            )

    def plan(self, model: Model, source: SampleSource, folder: Path) -> Plan:
        if (
            (needed := self.settings.up_to)
            and model.limit
            and 0 < (most := model.limit - model.room) < needed
        ):
            raise UsageError(
                f"{format_length(needed)} does not fit the window of {model.limit:,}. "
                f"Pass --up-to {most} to test the whole window. {model.info.window_fix}".strip()
            )
        plan = super().plan(model, source, folder)
        if choose_rule(plan.asked, self.options) == "relative" and len(plan.lengths) < 2:
            raise UsageError("The relative rule needs two or more --lengths. Add some, or pass --threshold.")
        return plan

    def forecast(self, plan: Plan, done: Done, events: Events) -> Forecast:
        threshold, settings = self._threshold(plan), self.settings
        goal = Goal(
            threshold and threshold / 100,
            settings.tolerance / 100,
            settings.strict,
            settings.monotone,
            settings.up_to is not None,
        )
        return search_forecast(plan, goal, self.options)

    def _threshold(self, plan: Plan) -> float | None:
        options = self.options
        is_rulers = choose_rule(plan.asked, options) == "ruler"
        return THRESHOLDS[options.prompt]["all"] if is_rulers else options.threshold

    def schedule(self, session: RunSession, events: Events) -> Schedule:
        plan, source, options, settings = session.plan, session.source, self.options, self.settings
        rule, threshold = choose_rule(plan.asked, options), self._threshold(plan)
        most = min(quota.samples for quota in plan.cells.values())
        asked = {
            **settings.model_dump(exclude={"refine"}),
            "tasks": list(source.specs),
            "candidates": list(plan.lengths),
            "rule": rule,
        }
        earlier = store.read_manifest(plan.folder).finding if store.is_run(plan.folder) else None
        if (
            earlier
            # Verdicts may have come since. Reading the folder again costs nothing.
            and not (session.manifest.judge or store.read_manifest(plan.folder).judge)
            and earlier.model_dump(include=set(asked)) == asked
            and threshold in (None, earlier.threshold)
            and _is_final(earlier, session.done, settings.refine, plan, source)
        ):
            return Settled(session)
        first, *changes = (earlier and earlier.concurrency) or [(0, plan.load.slots)]
        search = Search(
            list(source.specs),
            plan.lengths,
            threshold=threshold,
            seed=options.seed,
            concurrency=first[1],
            changes=changes,
            cost=lambda task, length: length * (1 + CACHED_SHARE * (source.questions(task, length) - 1)),
            questions=source.questions,
            most_per_cell=most,
            most_at={length: plan.most(length) for length in plan.lengths},
            only_longest=settings.up_to is not None,
            **settings.model_dump(exclude={"up_to"}),
        )
        full = 100 if options.suite == "ruler2" else self.usual_samples  # as NVIDIA runs it
        paper = (n * min(full, source.limit(name, n) or math.inf) for name, n in plan.cells)
        about = asked | {"guarantee": search.guarantee, "full_tokens": sum(paper)}
        return SearchSchedule(session, search, about, events)

    @classmethod
    def wrote(cls, manifest: Manifest) -> bool:
        return not manifest.grid and manifest.finding is not None

    @classmethod
    def drawn(cls, manifest: Manifest) -> Manifest:
        return drawn_view(manifest)

    @classmethod
    def summarise(cls, manifest: Manifest, records: Iterable[Record], rules: RuleOptions) -> Run:
        if rules.rule or rules.threshold is not None:
            raise UsageError(
                "`find` chose these samples for its own threshold. Repeat `longrule find` with the new one."
            )
        return analyse_search(manifest, records)
