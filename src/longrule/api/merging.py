"""`merge`."""

from collections.abc import Sequence
from pathlib import Path

from longrule import store
from longrule.core.errors import UsageError
from longrule.core.records import Manifest
from longrule.runner.resume import Done, combined
from longrule.store.judgements import add_judgement, every_judgement


def _conflict(first: Manifest, other: Manifest) -> str:
    if first.has_foreign_prompts != other.has_foreign_prompts:
        return "one ran prompt files, and the other generated prompts"
    files = first.protocol.files
    if any(files.get(name, digest) != digest for name, digest in other.protocol.files.items()):
        return "their prompt files differ"
    if first.calibration and other.calibration and first.calibration.overhead != other.calibration.overhead:
        return "their servers' chat templates differ in length"
    return ""


def _whole(folders: Sequence[Path], *, same_model: bool) -> Manifest:
    whole = store.read_manifest(folders[0])
    for folder in folders:
        part = store.read_manifest(folder)
        if not part.grid:
            raise UsageError(
                f"{folder} holds only a search or a gate, whose samples are no grid. Name another folder."
            )
        settings, identity = store.conflicts(whole, part)
        fixed = [*filter(None, [_conflict(whole, part)]), *settings]
        if fixed or (identity and not same_model):
            conflict = "; ".join(map(str, [*identity, *fixed]))
            overrule = "" if fixed else " If they are one model, pass --same-model."
            if (room := max(whole.protocol.reply_room, part.protocol.reply_room)) > min(
                whole.protocol.reply_room, part.protocol.reply_room
            ):
                overrule = (
                    f" Or repeat each shard with --reply-room {room}, which asks again only what was cut off."
                )
            raise UsageError(
                f"{folder} is no part of the same run as {folders[0]}: {conflict}. Leave one out.{overrule}"
            )
        finding = whole.finding
        part.judge = part.judge or whole.judge
        whole = combined(whole, part)
        whole.sessions = [*whole.sessions, *(each for each in part.sessions if each not in whole.sessions)]
        whole.snapshot, whole.calibration = (
            whole.snapshot or part.snapshot,
            whole.calibration or part.calibration,
        )
        whole.finding = finding
        if identity:
            store.vouch(whole, identity)
            whole.fingerprints += [each for each in part.fingerprints if each not in whole.fingerprints]
    whole.options["shard"] = None
    return whole


def merge(paths: Sequence[Path], out: Path, *, same_model: bool = False) -> None:
    """Add what `out` lacks, so that merging again after more work is safe. The other folders are only read."""
    found = dict.fromkeys(folder for path in paths for folder in store.runs_in(path) or [path])
    parts = [folder for folder in found if folder.resolve() != out.resolve()]
    if not parts:
        raise UsageError("Name the shards' folders, or the folder that holds them, before --out.")
    _whole(parts, same_model=same_model)  # refuse before anything is made
    with store.RunWriter(out) as writer:
        old = [out] if store.is_run(out) else []
        writer.save(_whole([*old, *parts], same_model=same_model))
        done, judgements = Done(store.read_records(out)), set(every_judgement(out))
        for folder in parts:
            for judgement in every_judgement(folder):
                if judgement not in judgements:
                    add_judgement(out, judgement)
            # As they are stored, whatever a judge made of them.
            for record in store.read_records(folder, store.read_manifest(folder).judged_by(None)):
                if record.key not in done and not (record.problem and done.failed_before(record.key)):
                    writer.append(record)
                    done.add(record)
