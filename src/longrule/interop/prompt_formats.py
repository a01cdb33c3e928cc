"""The files that `generate` can write: which columns, in which container, and where."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import ValidationError

from longrule.core.errors import UsageError
from longrule.core.files import replacing, write_text, writing
from longrule.core.options import FileFormat
from longrule.core.samples import Message, Sample
from longrule.interop.prompt_files import ABOUT, About
from longrule.readers.json_values import read_json
from longrule.readers.parquet import require_pyarrow

Columns = dict[str, Any]
_GROUP_CHARACTERS = 2**25
"""Of a Parquet row group, which is held in memory."""


def upstream_row(sample: Sample, room: int = 0) -> Columns:
    """NVIDIA's fields. The model reads `input` and then `answer_prefix`."""
    prompt, length = sample.prompt, sample.tokens + sample.budget
    turns = [turn._asdict() for turn in (*prompt.history, Message("user", prompt.message))]
    return {
        "index": sample.key.number,
        "input": prompt.text.removesuffix(prompt.prefix),
        "outputs": sample.answers,
        "length": length,
        "length_w_model_temp": length,
        "answer_prefix": prompt.prefix,
        "depths": [needle.depth for needle in sample.needles],
    } | ({"messages": turns} if prompt.history else {})


def _dataset_row(sample: Sample, room: int) -> Columns:
    """A dataset joins the tasks' files, so each row names its own."""
    return upstream_row(sample) | {"task": sample.key.task, "max_new_tokens": sample.budget + room}


def _kvpress_row(sample: Sample, room: int) -> Columns:
    """Without the chat template, which kvpress applies."""
    message, end = sample.prompt.message, sample.context[1]
    return {
        "context": message[:end],
        "question": message[end:],
        "answer_prefix": sample.prompt.prefix,
        "answer": sample.answers,
        "task": sample.key.task,
        "max_new_tokens": sample.budget + room,
    }


def _write_jsonl(file: BinaryIO, rows: Iterable[Columns]) -> None:
    file.writelines(json.dumps(row).encode() + b"\n" for row in rows)


def _groups(rows: Iterable[Columns]) -> Iterator[list[Columns]]:
    group, size = [], 0
    for row in rows:
        group.append(row)
        if (size := size + sum(len(v) for v in row.values() if isinstance(v, str))) > _GROUP_CHARACTERS:
            yield group
            group, size = [], 0
    if group:
        yield group


def _write_parquet(file: BinaryIO, rows: Iterable[Columns]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    groups = _groups(rows)
    first = next(groups)
    schema = pa.Table.from_pylist(first[:1]).schema
    # A task without needles has only empty lists, and all files of a dataset must have one schema.
    if "depths" in schema.names:
        schema = schema.set(schema.get_field_index("depths"), pa.field("depths", pa.list_(pa.float64())))
    with parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        writer.write_table(pa.Table.from_pylist(first, schema))
        for group in groups:
            writer.write_table(pa.Table.from_pylist(group, schema))


@dataclass(frozen=True)
class PromptFormat:
    row: Callable[[Sample, int], Columns]
    file: str
    about: str = "{length}/settings/{task}.json"
    """Outside the split's folder, where `datasets` would take it for data."""

    def paths(self, folder: Path, task: str, length: int) -> tuple[Path, Path]:
        """Of the prompts, and of the settings that made them."""
        file, about = (folder / name.format(task=task, length=length) for name in (self.file, self.about))
        return file, about

    def refuse_foreign(self, folder: Path, task: str, length: int) -> None:
        """Only what `generate` wrote may be replaced."""
        path, about = self.paths(folder, task, length)
        with writing(path):
            taken = [file for file in (path, about) if file.exists()]
        try:
            if taken:
                About.model_validate(read_json(about))
        except (UsageError, ValidationError):
            raise UsageError(
                f"{taken[0]} would be replaced, and `longrule generate` did not write it: its settings are not "
                f"in {about}. Choose another --out, or move the file away."
            ) from None

    def write(
        self, paths: tuple[Path, Path], samples: Iterable[Sample], room: int, about: Callable[[], Columns]
    ) -> None:
        """`about` is called after the last sample."""
        path, about_path = paths
        write = _write_parquet if path.suffix == ".parquet" else _write_jsonl
        with replacing(path) as file:
            write(file, (self.row(sample, room) for sample in samples))
            file.flush()
            # In this order, an interruption never leaves prompts without their own settings.
            path.unlink(missing_ok=True)
            write_text(about_path, json.dumps(about(), indent=2) + "\n")


_FORMATS: dict[FileFormat, PromptFormat] = {
    "nvidia": PromptFormat(
        upstream_row, "{length}/data/{task}/validation.jsonl", "{length}/data/{task}/" + ABOUT
    ),
    "parquet": PromptFormat(_dataset_row, "{length}/test/{task}.parquet"),
    "kvpress": PromptFormat(_kvpress_row, "{length}/test/{task}.jsonl"),
    "kvpress-parquet": PromptFormat(_kvpress_row, "{length}/test/{task}.parquet"),
}


def prompt_format(name: FileFormat) -> PromptFormat:
    if _FORMATS[name].file.endswith(".parquet"):
        require_pyarrow()
    return _FORMATS[name]
