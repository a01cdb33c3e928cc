"""`merge`."""

from collections.abc import Sequence
from pathlib import Path

from longrule import store
from longrule.core.errors import UsageError
from longrule.core.records import Manifest
from longrule.runner.resume import Done, combined


def _run_folders(path: Path) -> list[Path]:
    inside = sorted(filter(store.is_run, path.iterdir())) if path.is_dir() and not store.is_run(path) else []
    return inside or [path]


def _conflict(first: Manifest, other: Manifest) -> str:
    if first.has_foreign_prompts != other.has_foreign_prompts:
        return "one ran prompt files, and the other generated prompts"
    files = first.protocol.files
    if any(files.get(name, digest) != digest for name, digest in other.protocol.files.items()):
        return "their prompt files differ"
    if first.snapshot and other.snapshot and first.snapshot != other.snapshot:
        return f"the server answered as {first.snapshot!r} and as {other.snapshot!r}"
    if first.calibration and other.calibration and first.calibration.overhead != other.calibration.overhead:
        return "their servers' chat templates differ in length"
    same_files = first.protocol.model_copy(update={"files": other.protocol.files})
    return "; ".join(map(str, store.differences(same_files, other.protocol)))


def _whole(folders: Sequence[Path]) -> Manifest:
    whole = store.read_manifest(folders[0])
    for folder in folders:
        part = store.read_manifest(folder)
        if not part.grid:
            raise UsageError(f"{folder} holds only a search, whose samples are no grid. Name another folder.")
        if conflict := _conflict(whole, part):
            raise UsageError(
                f"{folder} is no part of the same run as {folders[0]}: {conflict}. Leave one out."
            )
        finding = whole.finding
        whole = combined(whole, part)
        whole.sessions = [*whole.sessions, *(each for each in part.sessions if each not in whole.sessions)]
        whole.snapshot, whole.calibration = (
            whole.snapshot or part.snapshot,
            whole.calibration or part.calibration,
        )
        whole.finding = finding
    whole.options["shard"] = None
    return whole


def merge(paths: Sequence[Path], out: Path) -> None:
    """Add what `out` lacks, so that merging again after more work is safe. The other folders are only read."""
    found = dict.fromkeys(folder for path in paths for folder in _run_folders(path))
    parts = [folder for folder in found if folder.resolve() != out.resolve()]
    if not parts:
        raise UsageError("Name the shards' folders, or the folder that holds them, before --out.")
    _whole(parts)  # refuse before anything is made
    with store.RunWriter(out) as writer:
        old = [out] if store.is_run(out) else []
        writer.save(_whole([*old, *parts]))
        done = Done(store.read_records(out))
        for folder in parts:
            for record in store.read_records(folder):
                if record.key not in done and not (record.problem and done.failed_before(record.key)):
                    writer.append(record)
                    done.add(record)
