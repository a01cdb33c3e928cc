"""Making a run's prompts again. They are not stored, so each is held against its recorded hash."""

from pathlib import Path
from typing import Any

from longrule.core.errors import UsageError
from longrule.core.events import Events
from longrule.core.options import DataOptions, GenerateOptions, HubOptions, PrefixMode, PromptStyle
from longrule.core.records import Manifest, Record
from longrule.core.samples import Key, Sample
from longrule.core.seeds import digest
from longrule.core.thinking import Thinking
from longrule.core.tokenizer import Tokenizer
from longrule.corpora import Corpora
from longrule.interop.prompt_files import PromptFiles
from longrule.interop.task_file import no_corpora
from longrule.prompts.datasets import DatasetSamples, Rows
from longrule.prompts.files import FileSamples
from longrule.prompts.framing import Framing
from longrule.prompts.generated import GeneratedSamples
from longrule.prompts.source import SampleSource
from longrule.scoring.markers import QUESTION
from longrule.tasks.datasets.suites import DatasetSpec
from longrule.tasks.suites import TaskSpec
from longrule.tokenizers import load_tokenizer


class _Reframed(Tokenizer):
    """A tokenizer's files, with what a server's template wrote around the message."""

    def __init__(self, files: Tokenizer, frame: str) -> None:
        super().__init__(files.name, HubOptions())
        self._files, self.template, self._frame = files, frame, frame
        self.fingerprint, self.control_tokens, self.bos = files.fingerprint, files.control_tokens, files.bos

    def encode(self, text: str) -> list[int]:
        return self._files.encode(text)

    def render(self, message: str, **variables: Any) -> str:
        return self._frame.replace(QUESTION, message)

    def render_turns(self, messages: list[dict[str, str]], **variables: Any) -> str | None:
        return self._files.render_turns(messages, **variables)


def remake(source: SampleSource, key: Key, record: Record | None) -> Sample:
    sample = source.make(key, record.scale if record else None)
    if record and digest(sample.prompt.text) != record.prompt_sha256:
        raise UsageError("the corpus, tokenizer, task or prompt file has changed since the run.")
    return sample


def recorded_source(
    manifest: Manifest, name: str, length: int, given: GenerateOptions, events: Events
) -> SampleSource:
    protocol, entry = manifest.protocol, manifest.protocol.tasks[name]
    if protocol.files:
        return _recorded_files(manifest, name, length, given)
    if manifest.dataset:
        return _recorded_rows(manifest, name, length, given, events)
    origins = {role: corpus.origin for role, corpus in protocol.corpora.items()}
    spec = TaskSpec(name, entry.family, entry.settings, changed=entry.changed)
    origin = origins.get(spec.task(no_corpora()).corpus or entry.settings.get("dataset", "essays"))
    data = DataOptions.parse(
        corpus="builtin" if origin == "builtin" else "official",
        data_dir=given.data_dir or manifest.options.get("data_dir"),
        haystack=(given.haystack or manifest.options.get("haystack")) if origin == "own" else None,
        qa=given.qa or manifest.options.get("qa"),
    )
    framing = _recorded_framing(manifest, protocol.prompt, protocol.prefix, given)
    source = GeneratedSamples([spec], Corpora(data, events.download), framing, protocol.seed, protocol.share)
    source.corpora.go_on_with(protocol)
    if manifest.calibration:
        source.calibrate(manifest.calibration)
    return source


def _recorded_rows(
    manifest: Manifest, name: str, length: int, given: GenerateOptions, events: Events
) -> SampleSource:
    protocol, entry = manifest.protocol, manifest.protocol.tasks[name]
    data_dir = given.data_dir or manifest.options.get("data_dir")
    options = GenerateOptions.parse(data_dir=data_dir, lengths=[length], seed=protocol.seed)
    rows = Rows([DatasetSpec(name, entry.family, entry.settings)], options, events)
    source = DatasetSamples(rows, _recorded_framing(manifest, protocol.prompt, protocol.prefix, given))
    if manifest.calibration:
        source.calibrate(manifest.calibration)
    return source


def _recorded_files(manifest: Manifest, name: str, length: int, given: GenerateOptions) -> SampleSource:
    tasks_file = given.tasks_file or manifest.options.get("tasks_file")
    files = PromptFiles(
        Path(str(manifest.options.get("from_dir"))),
        tasks=[name],
        lengths=[length],
        tasks_file=Path(str(tasks_file)) if tasks_file else None,
    )
    # Only a back end that takes messages is calibrated, and only there can the prefix be left out.
    prefix = manifest.protocol.prefix if manifest.calibration else "assistant"
    return FileSamples(files, _recorded_framing(manifest, "base", prefix, given))


def _recorded_framing(
    manifest: Manifest, style: PromptStyle, prefix: PrefixMode, given: GenerateOptions
) -> Framing:
    served, frame = (
        manifest.tokenizer.startswith(("llamacpp:", "vllm:", "sglang:")),
        manifest.protocol.template,
    )
    if served and not given.tokenizer:
        raise UsageError("the run used the server's tokenizer. Name the same one with --tokenizer.")
    # A run folder can come from anyone, so only the command line can allow remote code.
    hub = HubOptions(revision=manifest.tokenizer_revision, trust_remote_code=given.trust_remote_code)
    reasoning = manifest.protocol.reasoning
    tokenizer = load_tokenizer(given.tokenizer or manifest.tokenizer, hub)
    tokenizer = tokenizer.as_recorded(manifest.protocol.tokenizer_sha256)
    if served and frame and not (tokenizer.template and tokenizer.render(QUESTION) == frame):
        tokenizer = _Reframed(tokenizer, frame)
    return Framing(
        tokenizer,
        style,
        prefix,
        Thinking(reasoning.get("mode", "default"), reasoning.get("effort"), reasoning.get("budget", 0)),
        server_template=frame is None,
        recorded=frame,
    )
