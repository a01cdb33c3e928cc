"""Reading a run folder. It needs no lock, so a run can be scored while it goes on."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from longrule.core.errors import UsageError, first_flaw
from longrule.core.records import FORMAT, Manifest, Problem, Record
from longrule.core.shapes import at
from longrule.readers.json_values import read_json
from longrule.readers.text import read_text
from longrule.scoring.answer import read_again
from longrule.scoring.markers import with_known
from longrule.store.batches import read_batches
from longrule.store.judgements import with_judgements
from longrule.store.redaction import redact, redact_records

MANIFEST = "run.json"
RECORDS = "records.jsonl"
_OUTGROWN = Problem(
    cause="rejected",
    message="The reply was cut off before --reply-room was raised. Repeat the command to ask again.",
)


def is_run(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def is_begun(folder: Path) -> bool:
    """It has a scored reply or waits for one, so its settings are fixed."""
    return is_run(folder) and (
        any(batch.waiting for batch in read_batches(folder))
        or any(record.answered for record in read_records(folder))
    )


def runs_in(path: Path) -> list[Path]:
    """The folder if it is a run, or else the runs in it."""
    if is_run(path):
        return [path]
    return sorted(filter(is_run, path.iterdir())) if path.is_dir() else []


def refuse_several(path: Path) -> None:
    """A gate's folder, or that of several models, holds a run for each."""
    if not is_run(path) and (runs := runs_in(path)):
        raise UsageError(f"{path} holds a run for each model. Name one: {', '.join(map(str, runs[:6]))}.")


def read_manifest(folder: Path) -> Manifest:
    return redact(_stored_manifest(folder))


def _stored_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not is_run(folder):
        refuse_several(folder)
        what = f"has no {MANIFEST}" if folder.is_dir() else "is not a folder"
        raise UsageError(f"{folder} {what}. Name the folder that `longrule run` wrote.")
    data = read_json(path)
    version = at(data, "format")
    if isinstance(version, int) and version > FORMAT:
        raise UsageError(f"{path} has format {version}, from a newer longrule. Upgrade longrule to open it.")
    try:
        return Manifest.model_validate(data)
    except ValidationError as error:
        raise UsageError(
            f"{path} is damaged ({first_flaw(error)}). Restore it, or use another folder."
        ) from None


def was_resaved(path: Path) -> bool:
    """An editor or a copy has put the records in another form than the one that we append to."""
    with path.open("rb") as file:
        start = file.read(2**16)
    return not b'{"'.startswith(start[:2]) or b"\r" in start


def _open(path: Path) -> BinaryIO:
    try:
        return io.BytesIO(read_text(path).encode()) if was_resaved(path) else path.open("rb")
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None


def read_records(folder: Path, manifest: Manifest | None = None) -> Iterator[Record]:
    """Every attempt, oldest first, as the manifest sees it: by default, the folder's own."""
    stored = _stored_manifest(folder) if is_run(folder) else None
    manifest = manifest or stored
    yield from with_judgements(_replies(folder, manifest, stored), folder, manifest)


def _replies(folder: Path, manifest: Manifest | None, stored: Manifest | None) -> Iterator[Record]:
    room = manifest.protocol.reply_room if manifest and manifest.room_raised else 0
    markers = with_known(manifest.markers if manifest else None)
    for record in redact_records(_attempts(folder / RECORDS), stored.options if stored else {}):
        read_again(record, markers)
        if record.finish == "length" and record.reply_room < room and not record.problem:
            record.problem = _OUTGROWN
        yield record


def _attempts(path: Path) -> Iterator[Record]:
    """One that a later line has put in doubt has that line's problem."""
    doubts = {
        record.key: (number, record.problem)
        for number, record in _lines(path, holding=b'"in_doubt"')
        if record.problem and record.problem.cause == "in_doubt"
    }
    for number, record in _lines(path):
        if doubts and not record.problem and number < doubts.get(record.key, (0,))[0]:
            record.problem = doubts[record.key][1]
        yield record


def _lines(path: Path, holding: bytes = b"") -> Iterator[tuple[int, Record]]:
    """A last line that a crash cut short is not one."""
    if not path.exists():
        return
    with _open(path) as file:
        for number, line in enumerate(file, 1):
            if holding not in line or not line.strip():
                continue
            try:
                yield number, Record.model_validate_json(line)
            except ValidationError as error:
                if line.endswith(b"\n") or error.errors()[0]["type"] != "json_invalid":
                    raise UsageError(
                        f"{path}, line {number}, is damaged ({first_flaw(error)}). "
                        "Delete that line, and `longrule run` will do the sample again."
                    ) from None
