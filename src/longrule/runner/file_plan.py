"""`--from`: which options go with prompt files, and how a back end is sent them."""

from longrule.core.backend import Backend, ModelInfo
from longrule.core.errors import UsageError
from longrule.core.options import RunOptions, flag
from longrule.core.tokenizer import Tokenizer
from longrule.interop.prompt_files import PromptFiles
from longrule.prompts.files import FileSampleMaker
from longrule.runner.prompting import choose_framing

_MAKE_PROMPTS = ("suite", "set", "share", "seed", "haystack", "qa", "corpus", "no_context")


def open_files(options: RunOptions) -> PromptFiles | None:
    if options.from_dir is None:
        return None
    for name in _MAKE_PROMPTS:
        if getattr(options, name) != RunOptions.model_fields[name].default:
            raise UsageError(f"--from sends its prompts unchanged, so {flag(name)} has no effect. Drop it.")
    return PromptFiles(
        options.from_dir,
        tasks=options.tasks,
        lengths=options.lengths,
        samples=options.samples if "samples" in options.model_fields_set else None,
        tasks_file=options.tasks_file,
    )


def with_files(options: RunOptions, files: PromptFiles) -> RunOptions:
    """The files decide the lengths and the number of samples."""
    samples = max(len(file.places) for file in files.cells.values())
    return options.model_copy(update={"lengths": files.lengths, "samples": samples})


def file_maker(
    files: PromptFiles, backend: Backend, info: ModelInfo, options: RunOptions, tokenizer: Tokenizer | None
) -> FileSampleMaker:
    if info.takes == "messages":
        maker = FileSampleMaker(files, choose_framing(backend, info, options, tokenizer))
        if maker.has_template:
            raise UsageError(
                f"The prompts of {files.path} already hold a chat template, and this back end takes only messages, "
                "so it would add a second. Use one that takes text (hf:, vllm:, sglang:, trtllm:, llamacpp:, or "
                "ollama: with --tokenizer), or files made with NVIDIA's base template."
            )
        return maker
    asks_for_chat = options.prompt == "chat" and "prompt" in options.model_fields_set
    plain = options.model_copy(update={"prompt": "base"})
    if options.prefix not in (None, "assistant") or options.thinking.mode != "default":
        raise UsageError("--from sends its prompts unchanged. Drop --prefix, --reasoning and --no-reasoning.")
    maker = FileSampleMaker(files, choose_framing(backend, info, plain, tokenizer))
    if asks_for_chat and not maker.has_template:
        raise UsageError("--from adds no chat template, and the files hold none. Drop --prompt chat.")
    return maker
