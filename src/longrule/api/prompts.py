"""`generate` and `show`: prompts without a model."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

from longrule import scoring, store
from longrule.core.errors import UsageError, unknown
from longrule.core.events import Events
from longrule.core.lengths import format_length
from longrule.core.options import FileFormat, GenerateOptions
from longrule.core.records import Record
from longrule.core.samples import Key, Sample
from longrule.core.tokenizer import Tokenizer
from longrule.experiments import kind_of
from longrule.interop.prompt_formats import prompt_format
from longrule.prompts.choice import asked_prefix, made_or_published
from longrule.prompts.framing import Framing, choose_prefix
from longrule.prompts.parallel import make_samples, processes_for
from longrule.prompts.recorded import recorded_source, remake
from longrule.prompts.source import SampleSource
from longrule.tasks.suites import lengths_of
from longrule.tokenizers import load_tokenizer


def open_source(
    options: GenerateOptions, events: Events, tokenizer: Tokenizer | None = None, *, offline: bool = False
) -> SampleSource:
    opener = made_or_published(options, events, offline=offline)
    if tokenizer is None and options.tokenizer is None:
        raise UsageError(
            "Lengths are counted in the model's own tokens. Name its tokenizer with --tokenizer."
        )
    tokenizer = tokenizer or load_tokenizer(str(options.tokenizer), options)
    prefix = choose_prefix(asked_prefix(options), options.thinking)
    return opener(Framing(tokenizer, options.prompt, prefix, options.thinking))


def grid_of(
    source: SampleSource, options: GenerateOptions, *, offline: bool = False
) -> dict[tuple[str, int], int]:
    """The samples of each task, length by length, once they are known to work."""
    lengths = source.lengths or lengths_of(options)
    counts = {
        (name, length): source.count(name, length, options.asked_samples, options.samples)
        for length, name in product(lengths, source.specs)
    }
    source.check(source.ready(offline=offline), lengths, max(counts.values()))
    return counts


def keys_of(counts: dict[tuple[str, int], int]) -> Iterator[Key]:
    return (Key(*cell, number) for cell, count in counts.items() for number in range(count))


class Generated(NamedTuple):
    samples: int
    tokens: int
    files: list[str]


def generate(
    options: GenerateOptions,
    folder: Path,
    events: Events,
    *,
    dry_run: bool = False,
    kind: FileFormat = "nvidia",
    workers: int | None = None,
) -> Generated:
    form, source = prompt_format(kind), open_source(options, events, offline=dry_run)
    if source.is_published and kind.startswith("kvpress"):
        raise UsageError("kvpress has no scorer for this data set. Use --format nvidia or parquet.")
    counts = grid_of(source, options, offline=dry_run)
    for name, length in counts:
        form.refuse_foreign(folder, name, length)
    total = sum(length * count for (_, length), count in counts.items())
    result = Generated(sum(counts.values()), total, [])
    if dry_run:
        return result
    repeating: set[tuple[str, int]] = set()
    made = make_samples(
        source, keys_of(counts), partial(open_source, options, Events()), workers or processes_for(total)
    )
    samples = _watched(made, total, repeating, events)

    def describe(name: str, length: int) -> dict[str, Any]:
        about = _about(source, options, name)
        if (name, length) in repeating:
            about["warnings"].append(f"The corpus ran out, so {name} repeats it at {format_length(length)}.")
        for warning in about["warnings"]:
            events.warn(warning)
        return about

    with closing(made):
        for (name, length), count in counts.items():
            both = form.paths(folder, name, length)
            form.write(both, islice(samples, count), options.room, partial(describe, name, length))
            result.files.append(str(both[0]))
    return result


def _watched(
    samples: Iterable[Sample], total: int, repeating: set[tuple[str, int]], events: Events
) -> Iterator[Sample]:
    """Reports progress, and notes the cells whose corpus ran out."""
    tokens = 0
    for made, sample in enumerate(samples, 1):
        tokens += sample.key.length
        events.progress(made, tokens, total - tokens)
        if sample.repeats:
            repeating.add(sample.key[:2])
        yield sample


def _about(source: SampleSource, options: GenerateOptions, name: str) -> dict[str, Any]:
    """Kept beside each file, as one folder may hold the work of several commands."""
    corpora = source.corpus_entries([name])
    return {
        "options": options.model_dump(mode="json"),
        "template": source.framing.template,
        "task": source.task_entries()[name].model_dump(),
        "corpora": {role: entry.model_dump() for role, entry in corpora.items()},
        "warnings": [*source.corpora.warnings, *(entry.note for entry in corpora.values() if entry.note)],
    }


@dataclass(frozen=True)
class Shown:
    sample: Sample | None
    """None if the run's prompt cannot be made again."""
    record: Record | None = None
    score: float | None = None


def _first_or(kind: str, wanted: Any, known: Sequence[Any]) -> Any:
    if wanted is not None and wanted not in known:
        raise unknown(f"{kind} in this run like", str(wanted), map(str, known))
    return known[0] if wanted is None else wanted


def show_new(options: GenerateOptions, number: int, events: Events) -> Shown:
    source = open_source(options, events)
    names, length = list(source.specs), (source.lengths or lengths_of(options))[0]
    # RULER's first task has no essays, so it would not show the user's text.
    own = [name for name in names if options.haystack and source.task(name).corpus == "essays"]
    name = (own or names)[0]
    source.check([name], [length], number + 1, repeats=True)
    for warning in source.warnings():
        events.warn(warning)
    return Shown(source.make(Key(name, length, number)))


def show_recorded(folder: Path, options: GenerateOptions, number: int, events: Events) -> Shown:
    """Prompts are not stored, so this makes one again and holds it against the recorded hash."""
    manifest = store.read_manifest(folder)
    manifest = kind_of(manifest).drawn(manifest)
    name = _first_or("task", options.tasks and options.tasks[0], list(manifest.grid))
    length = _first_or("length", options.lengths and options.lengths[0], sorted(manifest.grid[name]))
    if number >= (planned := manifest.grid[name][length]):
        raise UsageError(f"This run has {planned} samples there. Give --index from 0 to {planned - 1}.")
    key = Key(name, length, number)
    attempts = [record for record in store.read_records(folder) if record.key == key]
    record = next((each for each in attempts if not each.problem), attempts[-1] if attempts else None)
    metric = manifest.protocol.tasks[name].metric
    score = 100 * scoring.of_record(metric, record) if record and not record.problem else None
    try:
        sample = remake(recorded_source(manifest, name, length, options, events), key, record)
    except UsageError as error:
        events.warn(f"The prompt cannot be made again: {error}")
        return Shown(None, record, score)
    return Shown(sample, record, score)
