"""From a model and options to everything that is settled before the first request."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from longrule.core import registry
from longrule.core.backend import Backend, ModelInfo
from longrule.core.errors import UsageError, unknown
from longrule.core.events import Events
from longrule.core.lengths import default_lengths, format_length
from longrule.core.options import HubOptions, RunOptions
from longrule.core.records import Manifest, Protocol
from longrule.core.samples import Key
from longrule.core.seeds import digest
from longrule.corpora import Corpora
from longrule.fitting.framing import Framing
from longrule.runner.samples import SampleMaker
from longrule.tasks.suites import TaskSpec, select
from longrule.tokenizers import load_tokenizer


@dataclass(frozen=True)
class Plan:
    model: str
    options: RunOptions
    backend: Backend
    info: ModelInfo
    maker: SampleMaker
    lengths: tuple[int, ...]
    """Those that will be run."""
    too_long: dict[int, str]

    def order(self) -> Iterator[Key]:
        """One sample of every cell, then the next, so that any start of the run is a fair smaller run."""
        for number in range(self.options.samples):
            for length in self.lengths:
                for task in self.maker.specs:
                    yield Key(task, length, number)

    def manifest(self, *, offline: bool = False) -> Manifest:
        """Checks the lengths too. `offline` leaves out what would need a download."""
        options, maker, framing = self.options, self.maker, self.maker.framing
        ready = [
            name
            for name in maker.specs
            if not offline or not maker.corpora.may_download(maker.task(name).corpus)
        ]
        corpora = maker.corpus_entries(ready)
        maker.check(ready, self.lengths, options.samples)
        protocol = Protocol(
            model=self.model,
            build=self.info.build,
            suite=options.suite,
            seed=options.seed,
            prompt=framing.style,
            prefix=framing.prefix,
            tokenizer_sha256=framing.tokenizer.fingerprint,
            template=framing.template,
            template_sha256=digest(framing.tokenizer.template or "") if framing.template else None,
            decoding=self.info.decoding,
            corpora=corpora,
            tasks=maker.task_entries(),
        )
        lengths = sorted([*self.lengths, *self.too_long])
        # `longrule show` may run from another folder.
        paths = {
            name: str(value.expanduser().resolve()) for name, value in options if isinstance(value, Path)
        }
        local = Path(framing.tokenizer.name)
        return Manifest(
            protocol=protocol,
            tokenizer=str(local.resolve()) if local.exists() else framing.tokenizer.name,
            tokenizer_revision=framing.tokenizer.revision,
            window=self.info.window,
            options=options.model_dump(mode="json") | paths,
            grid={name: dict.fromkeys(lengths, options.samples) for name in maker.specs},
            too_long=self.too_long,
            warnings=[*self.info.warnings, *maker.corpora.warnings],
        )


def split_model(model: str) -> tuple[str, str]:
    """The scheme and the name. `hf` is the default scheme."""
    scheme, colon, name = model.partition(":")
    if not colon or len(scheme) == 1 or Path(model).exists():
        scheme, name = "hf", model
    if scheme not in registry.names("backends"):
        raise unknown("back end", scheme, registry.names("backends"))
    if not name:
        raise UsageError(f"Name the model after the scheme, as {scheme}:NAME.")
    return scheme, name


def plan_run(
    model: str, options: RunOptions, events: Events, specs: Sequence[TaskSpec] | None = None
) -> Plan:
    specs = specs or select(options.suite, options.tasks, options.set)
    corpora = Corpora(options, events.download)
    for spec in specs:
        spec.task(corpora)  # a wrong setting is refused before anything slow
    scheme, name = split_model(model)
    backend: Backend = registry.load("backends", scheme)(name, options)
    info = backend.describe()
    lengths, too_long = _lengths(options, info)
    tokenizer_name = options.tokenizer or info.tokenizer
    if tokenizer_name is None:
        raise UsageError(f"The tokenizer of {model} is not known. Name it with --tokenizer.")
    # The revision is the model's, and means nothing to a tokenizer from elsewhere.
    revision = info.build.get("revision", options.revision) if tokenizer_name == info.tokenizer else None
    tokenizer = load_tokenizer(
        tokenizer_name, HubOptions(revision=revision, trust_remote_code=options.trust_remote_code)
    )
    framing = Framing(tokenizer, options.prompt, options.prefix or "assistant")
    maker = SampleMaker(specs, corpora, framing, options.seed)
    return Plan(f"{scheme}:{name}", options, backend, info, maker, lengths, too_long)


def _lengths(options: RunOptions, info: ModelInfo) -> tuple[tuple[int, ...], dict[int, str]]:
    window = info.window
    asked = options.lengths or default_lengths(None if options.beyond_window else window)
    if window is None or options.beyond_window:
        return asked, {}
    too_long = {
        length: (
            f"{format_length(length)} ({length:,} tokens) does not fit the window of {window:,}. "
            f"Pass --lengths {window} to test the whole window. {info.window_fix}"
        ).strip()
        for length in asked
        if length > window
    }
    if len(too_long) == len(asked):
        raise UsageError(too_long[asked[0]])
    return tuple(length for length in asked if length <= window), too_long
