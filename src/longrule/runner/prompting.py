"""Which tokenizer, template and prefix mode a back end gets."""

from longrule.core.backend import Backend, ModelInfo
from longrule.core.errors import UsageError
from longrule.core.options import HubOptions, PrefixMode, RunOptions
from longrule.core.thinking import Thinking
from longrule.core.tokenizer import Tokenizer
from longrule.prompts.framing import Framing
from longrule.tokenizers import load_tokenizer


def choose_prefix(asked: PrefixMode | None, thinking: Thinking, *, continues: bool = True) -> PrefixMode:
    if thinking.mode == "on":
        if asked == "assistant":
            raise UsageError(
                "--prefix assistant makes the model answer before it can think. Drop it or --reasoning."
            )
        return asked or "none"
    if asked == "assistant" and not continues:
        raise UsageError(
            "This back end cannot continue the assistant's turn, so the prefix would be lost. Use --prefix user, "
            "or the server's own scheme, such as vllm: or llamacpp:, with --tokenizer."
        )
    return asked or ("assistant" if continues else "user")


def _tokenizer(backend: Backend, info: ModelInfo, options: RunOptions) -> Tokenizer:
    name = options.tokenizer or info.tokenizer
    if name is None and (served := backend.tokenizer()):
        return served
    name = name or (info.stand_in if info.takes == "messages" else None)
    if name is None:
        raise UsageError(
            f"The server does not tell which tokenizer {backend.name} has. "
            "Pass --tokenizer with its Hugging Face name or folder."
        )
    # The revision is the model's, and means nothing to a tokenizer from elsewhere.
    revision = info.build.get("revision", options.revision) if name == info.tokenizer or info.remote else None
    return load_tokenizer(name, HubOptions(revision=revision, trust_remote_code=options.trust_remote_code))


def choose_framing(
    backend: Backend, info: ModelInfo, options: RunOptions, given: Tokenizer | None
) -> Framing:
    prefix = choose_prefix(options.prefix, options.thinking, continues=info.continues)
    tokenizer = given or _tokenizer(backend, info, options)
    if (
        tokenizer.server_side_template
        and info.takes != "messages"
        and not (info.simulated or (given and info.takes == "text"))
    ):
        raise UsageError(
            f"{tokenizer.name} is not this model's tokenizer. Give --tokenizer its Hugging Face name or folder."
        )
    backend.use_tokenizer(tokenizer)
    return Framing(
        tokenizer, options.prompt, prefix, options.thinking, server_template=info.takes == "messages"
    )
