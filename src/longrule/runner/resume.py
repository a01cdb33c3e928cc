"""Which samples of a folder are done, and what a new command may add to it."""

import platform
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from longrule import store
from longrule.core.backend import ModelInfo
from longrule.core.errors import UsageError
from longrule.core.records import Manifest, Protocol, Record, Session
from longrule.core.samples import Key
from longrule.runner.plan import Plan
from longrule.store.batches import read_batches

_REPORTED = ("longrule", "transformers", "tokenizers", "tiktoken", "wonderwords")


class Done:
    """The keys that need no request, at one bit each: they have a scored record, or are in a batch."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._scored: defaultdict[tuple[str, int], int] = defaultdict(int)
        self._failed: defaultdict[tuple[str, int], int] = defaultdict(int)
        self.batched: set[Key] = set()
        for record in records:
            self.add(record)

    def hold(self, keys: Iterable[Key]) -> "Done":
        for key in keys:
            if key not in self:
                self.batched.add(key)
                self._scored[key.task, key.length] |= 1 << key.number
        return self

    def add(self, record: Record) -> None:
        (self._scored if record.answered else self._failed)[record.task, record.length] |= 1 << record.index

    def __contains__(self, key: Key) -> bool:
        return bool(self._scored.get((key.task, key.length), 0) >> key.number & 1)

    def lacking(self, task: str, length: int, wanted: int) -> int:
        """How many of the samples, given as bits, have no score."""
        return (wanted & ~self._scored.get((task, length), 0)).bit_count()

    def covers(self, samples: dict[str, dict[int, int]]) -> bool:
        """Whether the first so many of each task and length have a score."""
        return not any(
            self.lacking(task, length, 2**count - 1)
            for task, row in samples.items()
            for length, count in row.items()
        )

    def failed_before(self, key: Key) -> bool:
        return bool(self._failed.get((key.task, key.length), 0) >> key.number & 1)

    def __bool__(self) -> bool:
        return bool(self._scored)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def new_session(info: ModelInfo, shard: str | None) -> Session:
    versions = {name: version(name) for name in _REPORTED}
    environment = {"python": platform.python_version(), **versions, **info.environment}
    return Session(started=now(), shard=shard, environment=environment)


def _refuse_other_files(folder: Path, old: dict[str, str], new: dict[str, str]) -> None:
    if bool(old) != bool(new):
        kind = "prompt files (--from)" if old else "generated prompts"
        raise UsageError(
            f"{folder} holds a run of {kind}, and the two kinds must not mix. Choose another --out."
        )
    if changed := [name for name in new if old.get(name, new[name]) != new[name]]:
        raise UsageError(
            f"{folder} holds a run of other prompts: the file for {changed[0]} has changed. "
            "Use the old files to go on, or choose another --out."
        )


def begun_as(folder: Path) -> Protocol | None:
    """How the folder's replies were written, if it has any."""
    if store.is_begun(folder):
        return store.read_manifest(folder).protocol
    return None


def resume(plan: Plan) -> tuple[Manifest, Done]:
    """The manifest that covers both the folder and this command, and the samples that need no run."""
    folder, asked = plan.folder, plan.asked.model_copy(update={"grid": {}} if plan.adaptive else {})
    old = store.read_manifest(folder) if store.is_run(folder) else None
    batched = [key for batch in read_batches(folder) for key in batch.waiting]
    done = Done(store.read_records(folder) if old else ()).hold(batched)
    if old is None or not done:
        return asked.model_copy(deep=True), done
    _refuse_other_files(folder, old.protocol.files, asked.protocol.files)
    # More room changes only the replies that were cut off, and those are asked again.
    room = max(old.protocol.reply_room, asked.protocol.reply_room)
    roomier = old.model_copy(update={"protocol": old.protocol.model_copy(update={"reply_room": room})})
    settings, identity = store.conflicts(
        roomier, asked.model_copy(update={"label": asked.label or old.label})
    )
    if settings or (identity and not plan.same_model):
        overrule = "" if settings else " If it is the same model, pass --same-model."
        raise UsageError(
            f"{folder} holds a run with other settings: {'; '.join(map(str, [*identity, *settings]))}. "
            f"Use the old settings to go on, or choose another --out.{overrule}"
        )
    whole = combined(old.judged_by(asked.judge), asked)
    store.vouch(whole, identity)
    if room > old.protocol.reply_room:
        whole.room_raised = True
        done = Done(store.read_records(folder, whole)).hold(batched)
        if whole.finding and not done.covers(whole.finding.samples):
            # It rests on replies that no longer count.
            whole.finding = whole.finding.model_copy(update={"finished": False})
    return whole, done


def covering(old: dict[str, dict[int, int]], new: dict[str, dict[int, int]]) -> dict[str, dict[int, int]]:
    whole = {task: dict(cells) for task, cells in old.items()}
    for task, cells in new.items():
        row = whole.setdefault(task, {})
        row.update({length: max(samples, row.get(length, 0)) for length, samples in cells.items()})
    return whole


def combined(old: Manifest, asked: Manifest) -> Manifest:
    merged = asked.model_copy(deep=True)
    merged.protocol.tasks = old.protocol.tasks | asked.protocol.tasks
    merged.protocol.corpora = old.protocol.corpora | asked.protocol.corpora
    merged.protocol.files = old.protocol.files | asked.protocol.files
    merged.grid, merged.gated = covering(old.grid, asked.grid), covering(old.gated, asked.gated)
    # A length that one command ran past the window stays a result.
    merged.too_long = {
        length: why
        for length, why in (old.too_long | asked.too_long).items()
        if all(length in each.too_long or length not in each.lengths for each in (old, asked))
    }
    for task, samples in old.no_context.items():
        merged.no_context[task] = max(samples, asked.no_context.get(task, 0))
    merged.questions = old.questions | asked.questions
    merged.chances = {
        task: old.chances.get(task, {}) | asked.chances.get(task, {}) for task in old.chances | asked.chances
    }
    merged.warnings = list(dict.fromkeys([*old.warnings, *asked.warnings]))
    merged.sessions, merged.snapshot, merged.calibration = old.sessions, old.snapshot, old.calibration
    merged.chosen, merged.answered_by = old.chosen | asked.chosen, old.answered_by or asked.answered_by
    merged.addresses = list(dict.fromkeys([*old.addresses, *asked.addresses]))
    merged.same_model = list(dict.fromkeys([*old.same_model, *asked.same_model]))
    merged.fingerprints = list(old.fingerprints or asked.fingerprints)
    # `longrule show` must still find the corpora of earlier commands.
    merged.options |= {
        name: asked.options.get(name) or old.options.get(name) for name in ("data_dir", "haystack", "qa")
    }
    merged.finding = asked.finding or old.finding
    merged.room_raised |= old.room_raised
    merged.label = asked.label or old.label
    return merged
