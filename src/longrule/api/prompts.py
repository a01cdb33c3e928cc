"""`generate` and `show`: prompts without a model."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from longrule import scoring, store
from longrule.core.errors import UsageError, unknown
from longrule.core.events import Events
from longrule.core.files import replacing, write_text
from longrule.core.lengths import STANDARD_LENGTHS, format_length
from longrule.core.options import DataOptions, GenerateOptions, HubOptions
from longrule.core.records import Manifest, Record
from longrule.core.samples import Key, Sample
from longrule.core.seeds import digest
from longrule.corpora import Corpora
from longrule.fitting.framing import Framing
from longrule.runner.samples import SampleMaker
from longrule.tasks.suites import TaskSpec, select
from longrule.tokenizers import load_tokenizer


def sample_maker(options: GenerateOptions, events: Events) -> SampleMaker:
    specs = select(options.suite, options.tasks, options.set)
    if options.tokenizer is None:
        raise UsageError(
            "Lengths are counted in the model's own tokens. Name its tokenizer with --tokenizer."
        )
    tokenizer = load_tokenizer(options.tokenizer, options)
    framing = Framing(tokenizer, options.prompt, options.prefix or "assistant")
    return SampleMaker(specs, Corpora(options, events.download), framing, options.seed)


def upstream_row(sample: Sample) -> dict[str, Any]:
    """NVIDIA's fields. The model reads `input` and then `answer_prefix`."""
    prompt, length = sample.prompt, sample.tokens + sample.budget
    return {
        "index": sample.key.number,
        "input": prompt.text.removesuffix(prompt.prefix),
        "outputs": sample.answers,
        "length": length,
        "length_w_model_temp": length,
        "answer_prefix": prompt.prefix,
        "depths": [needle.depth for needle in sample.needles],
    }


def generate(options: GenerateOptions, folder: Path, events: Events) -> list[Path]:
    maker = sample_maker(options, events)
    names, lengths = list(maker.specs), options.lengths or STANDARD_LENGTHS
    corpora = maker.corpus_entries(names)
    maker.check(names, lengths, options.samples)
    warnings = dict.fromkeys(
        [*maker.corpora.warnings, *(entry.note for entry in corpora.values() if entry.note)]
    )
    paths, made, tokens = [], 0, 0
    total = sum(lengths) * len(names) * options.samples
    for length in lengths:
        for name in names:
            paths.append(folder / str(length) / "data" / name / "validation.jsonl")
            with replacing(paths[-1]) as file:
                for number in range(options.samples):
                    sample = maker.make(Key(name, length, number))
                    file.write(json.dumps(upstream_row(sample)).encode() + b"\n")
                    if sample.repeats:
                        warnings[f"The corpus ran out, so {name} repeats it at {format_length(length)}."] = (
                            None
                        )
                    made, tokens = made + 1, tokens + length
                    events.progress(made, tokens, total - tokens)
    about = {
        "options": options.model_dump(mode="json"),
        "template": maker.framing.template,
        "corpora": {name: entry.model_dump() for name, entry in corpora.items()},
        "tasks": {name: entry.model_dump() for name, entry in maker.task_entries().items()},
        "warnings": list(warnings),
    }
    write_text(folder / "prompts.json", json.dumps(about, indent=2) + "\n")
    for warning in warnings:
        events.warn(warning)
    return paths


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
        sample = _recorded_maker(manifest, name, options, events).make(key)
        if record and digest(sample.prompt.text) != record.prompt_sha256:
            raise UsageError("the corpus, tokenizer or task has changed since the run.")
    except UsageError as error:
        events.warn(f"The prompt cannot be made again: {error}")
        return Shown(None, record, score)
    return Shown(sample, record, score)


def _recorded_maker(manifest: Manifest, name: str, given: GenerateOptions, events: Events) -> SampleMaker:
    protocol, entry = manifest.protocol, manifest.protocol.tasks[name]
    stored = {
        field: manifest.options[field] for field in DataOptions.model_fields if field in manifest.options
    }
    data = DataOptions.parse(**stored | given.model_dump(include={"data_dir", "haystack"}, exclude_none=True))
    # A run folder can come from anyone, so only the command line can allow remote code.
    hub = HubOptions(revision=manifest.tokenizer_revision, trust_remote_code=given.trust_remote_code)
    framing = Framing(
        load_tokenizer(given.tokenizer or manifest.tokenizer, hub), protocol.prompt, protocol.prefix
    )
    spec = TaskSpec(name, entry.family, entry.settings, changed=entry.changed)
    return SampleMaker([spec], Corpora(data, events.download), framing, protocol.seed)
