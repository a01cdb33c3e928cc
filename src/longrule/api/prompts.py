"""`generate` and `show`: prompts without a model."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from longrule import scoring, store
from longrule.analysis.finding import drawn_view
from longrule.core.errors import UsageError, unknown
from longrule.core.events import Events
from longrule.core.files import replacing, write_text
from longrule.core.lengths import STANDARD_LENGTHS, format_length
from longrule.core.options import DataOptions, GenerateOptions, HubOptions
from longrule.core.records import Manifest, Record
from longrule.core.samples import Key, Sample
from longrule.core.seeds import digest
from longrule.core.thinking import Thinking
from longrule.core.tokenizer import Tokenizer
from longrule.corpora import Corpora
from longrule.fitting.framing import Framing
from longrule.runner.prompting import choose_prefix
from longrule.runner.samples import SampleMaker
from longrule.tasks.suites import TaskSpec, select
from longrule.tokenizers import load_tokenizer


def sample_maker(options: GenerateOptions, events: Events, tokenizer: Tokenizer | None = None) -> SampleMaker:
    specs = select(options.suite, options.tasks, options.set)
    if tokenizer is None and options.tokenizer is None:
        raise UsageError(
            "Lengths are counted in the model's own tokens. Name its tokenizer with --tokenizer."
        )
    tokenizer = tokenizer or load_tokenizer(str(options.tokenizer), options)
    framing = Framing(
        tokenizer, options.prompt, choose_prefix(options.prefix, options.thinking), options.thinking
    )
    return SampleMaker(specs, Corpora(options, events.download), framing, options.seed, options.share)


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


def generate(options: GenerateOptions, folder: Path, events: Events, *, dry_run: bool = False) -> list[Path]:
    maker = sample_maker(options, events)
    names, lengths = list(maker.specs), options.lengths or STANDARD_LENGTHS
    maker.check(maker.ready(offline=dry_run), lengths, options.samples)
    if dry_run:
        return []
    paths, made, tokens = [], 0, 0
    total = sum(lengths) * len(names) * options.samples
    for length, name in product(lengths, names):
        paths.append(folder / str(length) / "data" / name / "validation.jsonl")
        repeats = False
        with replacing(paths[-1]) as file:
            for number in range(options.samples):
                sample = maker.make(Key(name, length, number))
                file.write(json.dumps(upstream_row(sample)).encode() + b"\n")
                repeats, made, tokens = repeats or sample.repeats, made + 1, tokens + length
                events.progress(made, tokens, total - tokens)
        about = _about(maker, options, name)
        if repeats:
            about["warnings"].append(f"The corpus ran out, so {name} repeats it at {format_length(length)}.")
        write_text(paths[-1].with_name("settings.json"), json.dumps(about, indent=2) + "\n")
        for warning in about["warnings"]:
            events.warn(warning)
    return paths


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
        sample = _recorded_maker(manifest, name, options, events).make(key, record.scale if record else None)
        if record and digest(sample.prompt.text) != record.prompt_sha256:
            raise UsageError("the corpus, tokenizer or task has changed since the run.")
    except UsageError as error:
        events.warn(f"The prompt cannot be made again: {error}")
        return Shown(None, record, score)
    return Shown(sample, record, score)


def _recorded_maker(manifest: Manifest, name: str, given: GenerateOptions, events: Events) -> SampleMaker:
    protocol, entry = manifest.protocol, manifest.protocol.tasks[name]
    origins = {role: corpus.origin for role, corpus in protocol.corpora.items()}
    origin = origins.get(entry.settings.get("dataset", "essays"))
    data = DataOptions.parse(
        corpus="builtin" if origin == "builtin" else "official",
        data_dir=given.data_dir or manifest.options.get("data_dir"),
        haystack=(given.haystack or manifest.options.get("haystack")) if origin == "own" else None,
        qa=given.qa or manifest.options.get("qa"),
    )
    if not given.tokenizer and manifest.tokenizer.startswith("llamacpp:"):
        raise UsageError("the run used the server's tokenizer. Name the same one with --tokenizer.")
    # A run folder can come from anyone, so only the command line can allow remote code.
    hub = HubOptions(revision=manifest.tokenizer_revision, trust_remote_code=given.trust_remote_code)
    framing = Framing(
        load_tokenizer(given.tokenizer or manifest.tokenizer, hub),
        protocol.prompt,
        protocol.prefix,
        Thinking(protocol.reasoning.get("mode", "default"), protocol.reasoning.get("effort")),
        server_template=protocol.template is None,
    )
    spec = TaskSpec(name, entry.family, entry.settings, changed=entry.changed)
    maker = SampleMaker([spec], Corpora(data, events.download), framing, protocol.seed, protocol.share)
    if manifest.calibration:
        maker.calibrate(manifest.calibration)
    return maker
