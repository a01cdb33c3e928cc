"""Which source the options ask for. What is wrong with them is refused here, before a model is reached."""

from collections.abc import Callable, Sequence
from functools import partial

from longrule.core.errors import UsageError
from longrule.core.events import Events
from longrule.core.options import PrefixMode, RunOptions, TaskOptions
from longrule.corpora import Corpora
from longrule.interop.prompt_files import PromptFiles
from longrule.interop.task_file import choose_tasks
from longrule.prompts.datasets import DatasetSamples, Rows
from longrule.prompts.files import FileSamples
from longrule.prompts.framing import Framing
from longrule.prompts.generated import GeneratedSamples
from longrule.prompts.source import SampleSource
from longrule.tasks.datasets.suites import DatasetSpec, dataset_of
from longrule.tasks.suites import DATASETS, TaskSpec

Opener = Callable[[Framing], SampleSource]
"""A source needs the model's framing, which is known only once the model is connected."""
_MAKE_PROMPTS = ("suite", "set", "share", "seed", "haystack", "qa", "corpus", "no_context")
_FILL_PROMPTS = ("share", "haystack", "corpus", "no_context")


def generated(options: TaskOptions, events: Events, specs: Sequence[TaskSpec] | None = None) -> Opener:
    specs, corpora = specs or choose_tasks(options), Corpora(options, events.download, events.inform)
    tasks = [spec.task(corpora) for spec in specs]  # this refuses a wrong setting
    if isinstance(options, RunOptions):
        if options.no_context and not any(task.category == "qa" for task in tasks):
            raise UsageError("--no-context is for the QA tasks. Add qa_1 or qa_2 to --tasks.")
        if options.haystack and not any(task.corpus in ("essays", "own") for task in tasks):
            raise UsageError(
                "None of these tasks has an essay haystack for --haystack to replace. Add one, such as "
                "niah_single_2, or drop --haystack."
            )
    return partial(GeneratedSamples, specs, corpora, seed=options.seed, share=options.share)


def made_or_published(
    options: TaskOptions, events: Events, specs: Sequence[TaskSpec] | None = None, *, offline: bool = False
) -> Opener:
    specs = specs or choose_tasks(options)
    if not isinstance(specs[0], DatasetSpec):
        return generated(options, events, specs)
    unchanged = f"{DATASETS[specs[0].family]}'s rows are sent unchanged, so {{flag}} has no effect. Drop it."
    options.refuse([name for name in _FILL_PROMPTS if hasattr(options, name)], unchanged)
    if options.prefix != "none":
        options.refuse(["prefix"], unchanged)
    return partial(DatasetSamples, Rows(specs, options, events), offline=offline)


def asked_prefix(options: TaskOptions) -> PrefixMode | None:
    return "none" if dataset_of(options) else options.prefix


def choose_source(options: RunOptions, events: Events, specs: Sequence[TaskSpec] | None = None) -> Opener:
    if options.from_dir is None:
        return made_or_published(options, events, specs, offline=options.dry_run)
    options.refuse(_MAKE_PROMPTS, "--from sends its prompts unchanged, so {flag} has no effect. Drop it.")
    files = PromptFiles(
        options.from_dir,
        tasks=options.tasks,
        lengths=options.lengths,
        samples=options.asked_samples,
        tasks_file=options.tasks_file,
    )
    return partial(_from_files, files, options)


def _from_files(files: PromptFiles, options: RunOptions, framing: Framing) -> FileSamples:
    source = FileSamples(files, framing)
    if framing.style == "chat":
        if source.has_template:
            raise UsageError(
                f"The prompts of {files.path} already hold a chat template, and this back end takes only messages, "
                "so it would add a second. Use one that takes text (hf:, vllm:, sglang:, trtllm:, llamacpp:, or "
                "ollama: with --tokenizer), or files made with NVIDIA's base template."
            )
    elif options.prefix not in (None, "assistant") or options.thinking.mode != "default":
        raise UsageError("--from sends its prompts unchanged. Drop --prefix, --reasoning and --no-reasoning.")
    elif options.prompt == "chat" and "prompt" in options.model_fields_set and not source.has_template:
        raise UsageError("--from adds no chat template, and the files hold none. Drop --prompt chat.")
    return source
