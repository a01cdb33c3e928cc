"""`export`."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from longrule import store
from longrule.core.errors import UsageError
from longrule.core.events import Events
from longrule.core.options import GenerateOptions, RuleOptions
from longrule.core.records import Manifest, Record
from longrule.experiments import kind_of
from longrule.interop.exports import write_export
from longrule.interop.results import open_results
from longrule.interop.stated import NO_REPLIES
from longrule.prompts.recorded import recorded_source, remake
from longrule.prompts.source import SampleSource


def export(
    path: Path, out: Path, given: GenerateOptions, events: Events, *, with_prompts: bool = False
) -> tuple[list[Path], bool]:
    """The files that were written, and whether the run is complete."""
    manifest, attempts = open_results(path, given.tasks_file)
    if manifest.stated:
        raise UsageError(NO_REPLIES)
    if not manifest.grid:
        raise UsageError(
            "`find` or `gate` chose these samples by their scores, so they make no grid to export. "
            "Use `longrule run` with the same --out, which reuses them."
        )
    if not store.is_run(path) and (
        out.resolve().is_relative_to(path.resolve()) or path.resolve().is_relative_to(out.resolve())
    ):
        raise UsageError(f"An export to {out} would mix with the files of {path}. Choose another --out.")
    if with_prompts and manifest.imported:
        raise UsageError("The prompts of imported replies cannot be made again. Drop --with-prompts.")
    records = list(attempts)
    summary = kind_of(manifest).summarise(manifest, records, RuleOptions()).summary
    prompt = _prompts(manifest, given, events) if with_prompts else lambda _: ""
    paths = write_export(manifest, records, out, prompt)
    if left := sum(cell.planned - cell.scored for cell in summary.cells):
        events.warn(f"{left:,} samples have no score. They are in neither the predictions nor the CSV files.")
    if manifest.protocol.simulated:
        events.warn("The run is simulated, and each file says so.")
    return paths, summary.complete


def _prompts(manifest: Manifest, given: GenerateOptions, events: Events) -> Callable[[Record], str]:
    @lru_cache(maxsize=1)
    def source(task: str, length: int) -> SampleSource:
        return recorded_source(manifest, task, length, given, events)

    def prompt(record: Record) -> str:
        try:
            return remake(source(record.task, record.length), record.key, record).prompt.text
        except UsageError as error:
            raise UsageError(f"The prompts cannot be made again: {error} Or drop --with-prompts.") from None

    return prompt
