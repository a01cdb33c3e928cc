"""Rounds of the same samples for a baseline and its variants, until no verdict is in doubt."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from queue import SimpleQueue

from longrule.analysis.gate.planner import Gate, next_round, stock
from longrule.analysis.gate.trial import Lookup, Pair, PairedTrial
from longrule.analysis.notes import listed
from longrule.analysis.search.trial import Draw
from longrule.api.sides import LiveSide, StoredSide
from longrule.core.errors import LongruleError
from longrule.core.events import Events
from longrule.core.options import GateOptions
from longrule.core.samples import Key
from longrule.experiments.gate.scores import Scores
from longrule.runner.limits import LimitError


@dataclass(eq=False)
class Contest:
    """One variant against the baseline."""

    side: LiveSide
    gate: Gate
    error: LongruleError | None = None

    def __str__(self) -> str:
        """The verdicts so far."""
        lengths = {
            verdict: listed(trial.length for trial in self.gate.trials if trial.verdict == verdict)
            for verdict in ("no worse", "worse")
        }
        known = " and ".join(f"{verdict} at {where}" for verdict, where in lengths.items() if where)
        return f"{self.side.label} is {known or 'undecided'}"


class Pairing:
    def __init__(
        self,
        baseline: StoredSide,
        variants: Sequence[LiveSide],
        settings: GateOptions,
        lengths: Sequence[int] | None,
        events: Events,
    ) -> None:
        """`lengths` are the baseline's own unless given."""
        self.baseline, self.settings, self._lengths, self._events = baseline, settings, lengths, events
        self.live = [side for side in (baseline, *variants) if isinstance(side, LiveSide)]
        self._source = self.live[0].session.source
        self.contests = [Contest(side, self.new_gate()) for side in variants]
        self._away: list[LiveSide] = []
        loaded = [side for side in self.live if side.holds_memory]
        self._turns = loaded if len(loaded) > 1 else []
        """These are in memory one at a time."""
        self._on_call = baseline if isinstance(baseline, LiveSide) and baseline not in self._turns else None
        """The baseline, if it can answer in each round. Otherwise the variants go as far as its samples do."""

    def new_gate(self) -> Gate:
        plan, settings = self.live[0].session.plan, self.settings
        cells = {n: dict.fromkeys(self._source.specs, plan.most(n)) for n in self._lengths or plan.lengths}
        source = self._source
        finite = [
            n
            for n, most in cells.items()
            if source.is_published and all(source.limit(task, n) == most[task] for task in most)
        ]
        return Gate(
            cells, margin=settings.margin, tolerance=settings.tolerance, seed=source.seed, finite=finite
        )

    def keys(self, draws: Iterable[Draw]) -> list[Key]:
        samples = self.live[0].session.plan.asked_samples
        return list(dict.fromkeys(key for draw in draws for key in self._source.draw(*draw, samples)))

    def lookup(self, baseline: Scores, variant: Scores) -> Lookup:
        def pair(draw: Draw) -> Pair | None:
            a, b = (scores.observation(self.keys([draw])) for scores in (baseline, variant))
            return Pair(a, b) if a and b else None

        return pair

    def obstacle(self, contest: Contest, length: int) -> str | None:
        why = self.baseline.obstacle(length) or contest.side.obstacle(length)
        return why or (str(contest.error) if contest.error else None)

    def open_trials(self, contest: Contest) -> list[PairedTrial]:
        return [
            each for each in contest.gate.trials if each.is_open and not self.obstacle(contest, each.length)
        ]

    @property
    def has_failed_fast(self) -> bool:
        return self.settings.fail_fast and any(contest.gate.verdict == "worse" for contest in self.contests)

    def is_stalled(self, trial: PairedTrial) -> bool:
        return not self._on_call and bool(self.baseline.scores.lacking(self.keys(trial.batch)))

    def advance(self) -> bool:
        """Read what the models have answered. False if nothing is left to ask."""
        for contest in self.contests:
            contest.gate.advance(self.lookup(self.baseline.scores, contest.side.scores))
        return any(map(self.open_trials, self.contests)) and not self.has_failed_fast

    def cancel(self) -> None:
        """Servers may still be at work on other threads."""
        for side in self._away:
            side.cancel()

    def run(self) -> None:
        if isinstance(self.baseline, LiveSide) and not self.baseline.session.done:
            self.baseline.start()  # room for its replies may move the longest length
            for contest in self.contests:
                contest.gate = self.new_gate()
        groups = [[contest] for contest in self.contests if contest.side in self._turns]
        groups.append([contest for contest in self.contests if contest.side not in self._turns])
        busy = True
        while busy and self.advance():
            busy = False
            for group in groups:
                while self.advance() and self._round(group):
                    busy = True
            if isinstance(self.baseline, LiveSide) and not self._on_call and self.advance():
                trials = (trial for contest in self.contests for trial in self.open_trials(contest))
                busy |= self._fetch({self.baseline: [draw for trial in trials for draw in stock(trial)]})
            groups.reverse()

    def _round(self, group: Sequence[Contest]) -> bool:
        work: dict[LiveSide, list[Draw]] = {}
        for contest in group:
            side = contest.side

            def lacks(draw: Draw, side: LiveSide = side) -> bool:
                keys = self.keys([draw])
                return bool(
                    self._on_call if self.baseline.scores.lacking(keys) else side.scores.lacking(keys)
                )

            trials = [trial for trial in self.open_trials(contest) if not self.is_stalled(trial)]
            work[side] = next_round(trials, side.session.plan.load.slots, lacks)
        if self._on_call:
            work = {self._on_call: [draw for draws in work.values() for draw in draws], **work}
        return self._fetch(work)

    def _fetch(self, work: dict[LiveSide, list[Draw]]) -> bool:
        """Servers answer side by side. Any other model answers on this thread, where Ctrl-C reaches it."""
        keys = {
            side: lacking
            for side, draws in work.items()
            if (lacking := side.scores.lacking(self.keys(draws)))
        }
        outcomes: SimpleQueue[tuple[LiveSide, BaseException | None]] = SimpleQueue()

        def fetch(side: LiveSide) -> None:
            try:
                side.start()
                side.fetch(key for key in keys[side] if not side.obstacle(key.length))
                outcomes.put((side, None))
            except Exception as error:
                outcomes.put((side, error))

        for side in sorted(keys, key=lambda side: not side.session.model.info.remote):
            if side in self._turns and not side.started:
                self._make_way(side)
            if side.session.model.info.remote and len(keys) > 1:
                self._away.append(side)
                threading.Thread(target=fetch, args=(side,), daemon=True).start()
            else:
                fetch(side)
        ended = [outcomes.get() for _ in keys]
        self._away.clear()
        for side, error in ended:
            if error:
                self._fail(side, error)
        self._events.status("; ".join([*map(str, self.contests), str(self.live[0].session.caller.limits)]))
        return bool(keys)

    def _make_way(self, side: LiveSide) -> None:
        for other in self._turns:
            if other.started:
                other.close()
        self._events.note(f"Loading {side.label}.")

    def _fail(self, side: LiveSide, error: BaseException) -> None:
        """A variant's failure ends only its own part."""
        if side is self.baseline or isinstance(error, LimitError) or not isinstance(error, LongruleError):
            raise error
        next(contest for contest in self.contests if contest.side is side).error = error
