"""`generate` and `show`: prompts without a model."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import Any

from longrule import scoring, store
from longrule.analysis.finding import drawn_view
from longrule.core.errors import UsageError, unknown
from longrule.core.events import Events
from longrule.core.lengths import STANDARD_LENGTHS, format_length
from longrule.core.options import (
    DataOptions,
    FileFormat,
    GenerateOptions,
    HubOptions,
    PrefixMode,
    PromptStyle,
)
from longrule.core.records import Manifest, Record
from longrule.core.samples import Key, Sample
from longrule.core.seeds import digest
from longrule.core.thinking import Thinking
from longrule.core.tokenizer import Tokenizer
from longrule.corpora import Corpora
from longrule.interop.prompt_files import PromptFiles
from longrule.interop.prompt_formats import prompt_format
from longrule.interop.task_file import choose_tasks
from longrule.prompts.files import FileSampleMaker
from longrule.prompts.framing import Framing
from longrule.prompts.generated import SampleMaker
from longrule.prompts.parallel import make_samples, processes_for
from longrule.runner.prompting import choose_prefix
from longrule.tasks.suites import TaskSpec
from longrule.tokenizers import load_tokenizer


def sample_maker(options: GenerateOptions, events: Events, tokenizer: Tokenizer | None = None) -> SampleMaker:
    specs = choose_tasks(options)
    if tokenizer is None and options.tokenizer is None:
        raise UsageError(
            "Lengths are counted in the model's own tokens. Name its tokenizer with --tokenizer."
        )
    tokenizer = tokenizer or load_tokenizer(str(options.tokenizer), options)
    framing = Framing(
        tokenizer, options.prompt, choose_prefix(options.prefix, options.thinking), options.thinking
    )
    return SampleMaker(specs, Corpora(options, events.download), framing, options.seed, options.share)


def generate(
    options: GenerateOptions,
    folder: Path,
    events: Events,
    *,
    dry_run: bool = False,
    kind: FileFormat = "nvidia",
    workers: int | None = None,
) -> list[Path]:
    form, maker = prompt_format(kind), sample_maker(options, events)
    names, lengths = list(maker.specs), options.lengths or STANDARD_LENGTHS
    for length, name in product(lengths, names):
        form.refuse_foreign(folder, name, length)
    maker.check(maker.ready(offline=dry_run), lengths, options.samples)
    if dry_run:
        return []
    keys = (Key(name, length, n) for length, name, n in product(lengths, names, range(options.samples)))
    repeating: set[tuple[str, int]] = set()
    total = sum(lengths) * len(names) * options.samples
    made = make_samples(
        maker, keys, partial(sample_maker, options, Events()), workers or processes_for(total)
    )
    samples = _watched(made, total, repeating, events)

    def describe(name: str, length: int) -> dict[str, Any]:
        about = _about(maker, options, name)
        if (name, length) in repeating:
            about["warnings"].append(f"The corpus ran out, so {name} repeats it at {format_length(length)}.")
        for warning in about["warnings"]:
            events.warn(warning)
        return about

    paths = []
    with closing(made):
        for length, name in product(lengths, names):
            both = form.paths(folder, name, length)
            form.write(both, islice(samples, options.samples), options.room, partial(describe, name, length))
            paths.append(both[0])
    return paths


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


def _about(maker: SampleMaker, options: GenerateOptions, name: str) -> dict[str, Any]:
    """Kept beside each file, as one folder may hold the work of several commands."""
    corpora = maker.corpus_entries([name])
    return {
        "options": options.model_dump(mode="json"),
        "template": maker.framing.template,
        "task": maker.task_entries()[name].model_dump(),
        "corpora": {role: entry.model_dump() for role, entry in corpora.items()},
        "warnings": [*maker.corpora.warnings, *(entry.note for entry in corpora.values() if entry.note)],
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
    maker = sample_maker(options, events)
    name, length = next(iter(maker.specs)), (options.lengths or STANDARD_LENGTHS)[0]
    maker.check([name], [length], number + 1)
    return Shown(maker.make(Key(name, length, number)))


def show_recorded(folder: Path, options: GenerateOptions, number: int, events: Events) -> Shown:
    """Prompts are not stored, so this makes one again and holds it against the recorded hash."""
    manifest = store.read_manifest(folder)
    if not manifest.grid:
        manifest = drawn_view(manifest)
    name = _first_or("task", options.tasks and options.tasks[0], list(manifest.grid))
    length = _first_or("length", options.lengths and options.lengths[0], sorted(manifest.grid[name]))
    if number >= (planned := manifest.grid[name][length]):
        raise UsageError(f"This run has {planned} samples there. Give --index from 0 to {planned - 1}.")
    key = Key(name, length, number)
    attempts = [record for record in store.read_records(folder) if record.key == key]
    record = next((each for each in attempts if not each.problem), attempts[-1] if attempts else None)
    metric = manifest.protocol.tasks[name].metric
    score = (
        100 * scoring.score(metric, record.reply, record.answers) if record and not record.problem else None
    )
    try:
        sample = remake(recorded_maker(manifest, name, length, options, events), key, record)
    except UsageError as error:
        events.warn(f"The prompt cannot be made again: {error}")
        return Shown(None, record, score)
    return Shown(sample, record, score)


def remake(maker: SampleMaker, key: Key, record: Record | None) -> Sample:
    sample = maker.make(key, record.scale if record else None)
    if record and digest(sample.prompt.text) != record.prompt_sha256:
        raise UsageError("the corpus, tokenizer, task or prompt file has changed since the run.")
    return sample


def recorded_maker(
    manifest: Manifest, name: str, length: int, given: GenerateOptions, events: Events
) -> SampleMaker:
    protocol, entry = manifest.protocol, manifest.protocol.tasks[name]
    if protocol.files:
        return _recorded_files(manifest, name, length, given)
    origins = {role: corpus.origin for role, corpus in protocol.corpora.items()}
    origin = origins.get(entry.settings.get("dataset", "essays"))
    data = DataOptions.parse(
        corpus="builtin" if origin == "builtin" else "official",
        data_dir=given.data_dir or manifest.options.get("data_dir"),
        haystack=(given.haystack or manifest.options.get("haystack")) if origin == "own" else None,
        qa=given.qa or manifest.options.get("qa"),
    )
    spec = TaskSpec(name, entry.family, entry.settings, changed=entry.changed)
    framing = _recorded_framing(manifest, protocol.prompt, protocol.prefix, given)
    maker = SampleMaker([spec], Corpora(data, events.download), framing, protocol.seed, protocol.share)
    if manifest.calibration:
        maker.calibrate(manifest.calibration)
    return maker


def _recorded_files(manifest: Manifest, name: str, length: int, given: GenerateOptions) -> SampleMaker:
    tasks_file = given.tasks_file or manifest.options.get("tasks_file")
    files = PromptFiles(
        Path(str(manifest.options.get("from_dir"))),
        tasks=[name],
        lengths=[length],
        tasks_file=Path(str(tasks_file)) if tasks_file else None,
    )
    # Only a back end that takes messages is calibrated, and only there can the prefix be left out.
    prefix = manifest.protocol.prefix if manifest.calibration else "assistant"
    return FileSampleMaker(files, _recorded_framing(manifest, "base", prefix, given))


def _recorded_framing(
    manifest: Manifest, style: PromptStyle, prefix: PrefixMode, given: GenerateOptions
) -> Framing:
    if not given.tokenizer and manifest.tokenizer.startswith("llamacpp:"):
        raise UsageError("the run used the server's tokenizer. Name the same one with --tokenizer.")
    # A run folder can come from anyone, so only the command line can allow remote code.
    hub = HubOptions(revision=manifest.tokenizer_revision, trust_remote_code=given.trust_remote_code)
    reasoning = manifest.protocol.reasoning
    return Framing(
        load_tokenizer(given.tokenizer or manifest.tokenizer, hub),
        style,
        prefix,
        Thinking(reasoning.get("mode", "default"), reasoning.get("effort")),
        server_template=manifest.protocol.template is None,
    )
