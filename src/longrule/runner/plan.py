"""From a model and options to everything that is settled before the first request."""

import json
import re
import time
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from longrule.backends.balanced import BalancedBackend
from longrule.core import registry
from longrule.core.backend import Backend, ModelInfo
from longrule.core.errors import UsageError, unknown
from longrule.core.events import Events
from longrule.core.lengths import default_lengths, format_length
from longrule.core.options import RunOptions, flag
from longrule.core.records import Manifest, Protocol
from longrule.core.samples import NO_CONTEXT, Key
from longrule.core.secrets import public_fields, public_options
from longrule.core.seeds import digest
from longrule.core.tokenizer import Tokenizer
from longrule.corpora import Corpora
from longrule.interop.prompt_files import PromptFiles
from longrule.interop.task_file import choose_tasks
from longrule.prompts.generated import SampleMaker
from longrule.runner.file_plan import file_maker, with_files
from longrule.runner.prices import Pricer, Tokens, find_pricer
from longrule.runner.prompting import choose_framing
from longrule.runner.retries import with_retries
from longrule.tasks.suites import TaskSpec

_BARE_QUESTION_TOKENS = 300
_SETUP_RETRIES = 3
"""Few, so that a wrong address is reported in seconds."""
_NOT_GREEDY = re.compile(
    r'"(temperature|(frequency|presence)_?penalty)": (?!0(\.0)?[,}])'
    r'|"(repeat|repetition)_penalty": (?!1(\.0)?[,}])',
    re.IGNORECASE,
)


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
    pricer: Pricer | None
    started: float

    @property
    def no_context(self) -> list[str]:
        """The tasks to ask without their documents too."""
        return [
            name
            for name in self.maker.specs
            if self.options.no_context and self.maker.task(name).category == "qa"
        ]

    @property
    def cells(self) -> list[tuple[str, int]]:
        grid = [
            (task, length)
            for length in self.lengths
            for task in self.maker.specs
            if self.samples(task, length)
        ]
        return [*((task, NO_CONTEXT) for task in self.no_context), *grid]

    def samples(self, task: str, length: int) -> int:
        return self.maker.planned(task, length, self.options.samples)

    def order(self) -> Iterator[Key]:
        """One sample of every cell, then the next, so that any start of the run is a fair smaller run."""
        cells = [(*cell, self.maker.questions(*cell), self.samples(*cell)) for cell in self.cells]
        shard, shards = self.options.part
        for first in range(self.options.samples):
            for task, length, questions, samples in cells:
                # A haystack's questions go together, while the cache still holds it.
                if first % questions == 0 and _turn(task, length, first // questions) % shards == shard:
                    yield from (Key(task, length, n) for n in range(first, min(samples, first + questions)))

    def most_tokens(self, task: str, length: int) -> Tokens:
        budget = self.maker.budget(task, length)
        prompt = length - budget if length else _BARE_QUESTION_TOKENS
        # At worst every shared prompt misses the cache, and pays to be written to it.
        return Tokens(
            prompt, budget + self.options.room, cache_writes=prompt * (self.maker.questions(task, length) > 1)
        )

    def manifest(self, *, offline: bool = False) -> Manifest:
        """Checks the lengths too. `offline` leaves out what would need a download."""
        options, maker, tokenizer = self.options, self.maker, self.maker.framing.tokenizer
        ready = maker.ready(offline=offline)
        protocol = self.protocol(ready)
        if not (offline and tokenizer.server_side_template):
            with_retries(lambda: maker.check(ready, self.lengths, options.samples), options.retries)
        lengths = sorted([*self.lengths, *self.too_long])
        # `longrule show` may run from another folder.
        paths = {
            name: str(value.expanduser().resolve()) for name, value in options if isinstance(value, Path)
        }
        local = Path(tokenizer.name)
        return Manifest(
            protocol=protocol,
            label=options.label,
            tokenizer=str(local.resolve()) if local.exists() else tokenizer.name,
            tokenizer_revision=tokenizer.revision,
            window=self.info.window,
            options=public_options(options) | paths,
            grid={
                name: {n: size for n in lengths if (size := self.samples(name, n))} for name in maker.specs
            },
            no_context=dict.fromkeys(self.no_context, options.samples),
            too_long=self.too_long,
            warnings=[*self.info.warnings, *maker.warnings()],
        )

    def protocol(self, ready: Sequence[str] | None = None) -> Protocol:
        options, framing, thinking = self.options, self.maker.framing, self.options.thinking
        reasoning: dict[str, Any] = {"budget": thinking.tokens}
        if thinking.mode != "default":
            reasoning |= {"mode": thinking.mode, "effort": thinking.effort}
        decoding = dict(self.info.decoding)
        if options.extra_body:
            decoding["extra_body"] = public_fields(json.loads(options.extra_body))
            if _NOT_GREEDY.search(options.extra_body):
                decoding["greedy"] = False
        return Protocol(
            model=self.model,
            simulated=self.info.simulated,
            build=self.info.build,
            suite=options.suite,
            seed=options.seed,
            prompt=self.maker.style,
            prefix=self.maker.prefix,
            tokenizer_sha256=framing.tokenizer.fingerprint,
            template=framing.template,
            template_sha256=digest(framing.tokenizer.template or "") if framing.template else None,
            decoding=decoding,
            reasoning=reasoning,
            share=options.share,
            reply_room=options.reply_room,
            corpora=self.maker.corpus_entries(list(self.maker.specs) if ready is None else ready),
            tasks=self.maker.task_entries(),
            files=self.maker.file_hashes(),
        )


def _turn(task: str, length: int, haystack: int) -> int:
    """Deals each cell out to the shards. It depends on no other cell, so a sharded run can grow."""
    return haystack + zlib.crc32(f"{task}/{length}".encode())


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


class Subject(NamedTuple):
    """The model to measure."""

    scheme: str
    backend: Backend
    tokenizer: Tokenizer | None = None
    """One that the caller has loaded."""


def named_subject(model: str, options: RunOptions) -> Subject:
    scheme, name = split_model(model)
    kind = registry.load("backends", scheme)
    several = len(options.base_url or ()) > 1
    return Subject(scheme, BalancedBackend(kind, name, options) if several else kind(name, options))


def plan_run(
    model: str | Subject,
    options: RunOptions,
    events: Events,
    specs: Sequence[TaskSpec] | None = None,
    files: PromptFiles | None = None,
) -> Plan:
    started = time.monotonic()
    if options.from_dir and files is None:
        raise UsageError("Only `run` can send prompt files; this command makes its own. Drop --from.")
    if specs and options.tasks_file:
        raise UsageError("This command has tasks of its own. Drop --tasks-file, or use `longrule run`.")
    if files:
        specs, options = list(files.specs.values()), with_files(options, files)
    specs = specs or choose_tasks(options)
    corpora = Corpora(options, events.download)
    # Making the tasks refuses a wrong setting before anything slow.
    tasks = [spec.task(corpora) for spec in specs]
    if "qa" not in {task.category for task in tasks} and options.no_context:
        raise UsageError("--no-context is for the QA tasks. Add qa_1 or qa_2 to --tasks.")
    if options.haystack and not any(task.corpus in ("essays", "own") for task in tasks):
        raise UsageError(
            "None of these tasks has an essay haystack for --haystack to replace. Add one, such as niah_single_2, "
            "or drop --haystack."
        )
    if "samples" not in options.model_fields_set:
        few = [task.sample_limit() or 0 for task in tasks if task.corpus == "own"]
        if few and min(few) < options.samples:
            options = options.model_copy(update={"samples": min(few)})
    scheme, backend, tokenizer = named_subject(model, options) if isinstance(model, str) else model
    name = backend.name
    _refuse_idle_options(scheme, options)
    retries = min(options.retries, _SETUP_RETRIES)
    info = with_retries(backend.describe, retries)
    if options.window:
        info = replace(info, window=min(options.window, info.window or options.window))
    lengths, too_long = _lengths(options, info)

    def new_maker() -> SampleMaker:
        if files:
            return file_maker(files, backend, info, options, tokenizer)
        framing = choose_framing(backend, info, options, tokenizer)
        return SampleMaker(specs, corpora, framing, options.seed, options.share)

    maker = with_retries(new_maker, retries)
    pricer = find_pricer(name, info.provider, options.price)
    return Plan(f"{scheme}:{name}", options, backend, info, maker, lengths, too_long, pricer, started)


def _refuse_idle_options(scheme: str, options: RunOptions) -> None:
    """A user who passes --yarn to a server must not believe that it was applied."""
    local = ("dtype", "device_map", "attention", "yarn", "yarn_original", "fast_path")
    served = ("base_url", "api_key_env", "header", "extra_body")
    # A model that the caller has loaded is decoded by us, but was set up by them.
    idle = {"hf": served, "loaded": (*local[:-1], *served), "function": (*local, *served)}
    for name in idle.get(scheme, local):
        if getattr(options, name) != RunOptions.model_fields[name].default:
            fix = (
                "Name the server's scheme, as in openai:NAME"
                if scheme == "hf"
                else "Set it inside your function"
                if scheme == "function"
                else "Set it where the model is loaded"
            )
            raise UsageError(f"{flag(name)} has no effect on {scheme}: models. {fix}, or drop it.")


def _lengths(options: RunOptions, info: ModelInfo) -> tuple[tuple[int, ...], dict[int, str]]:
    short = (1024, 2048) if options.suite == "niah" else ()
    if info.window is None or options.beyond_window:
        return options.lengths or (*short, *default_lengths(None)), {}
    most = info.window - options.room
    if most <= 0:
        raise UsageError(
            f"{options.room:,} tokens for the reply fill the window of {info.window:,}. Lower --reasoning."
        )
    asked = options.lengths or (*(n for n in short if n < most), *default_lengths(most))
    room = f", and {options.room:,} more for the reply" if options.room else ""
    whole = "" if options.from_dir else f"Pass --lengths {most} to test the whole window. "
    too_long = {
        length: (
            f"{format_length(length)} ({length:,} tokens{room}) does not fit the window of {info.window:,}. "
            f"{whole}{info.window_fix}"
        ).strip()
        for length in asked
        if length > most
    }
    if len(too_long) == len(asked):
        raise UsageError(too_long[asked[0]])
    return tuple(length for length in asked if length <= most), too_long
