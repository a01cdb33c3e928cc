"""The ways in which lm-eval would change a prompt or a reply without failing. Each is refused."""

from collections.abc import Mapping
from typing import Any

from longrule.core.errors import UsageError
from longrule.core.lengths import format_length
from longrule.core.options import GenerateOptions
from longrule.core.tokenizer import PROBE
from longrule.prompts.framing import Framing

GREEDY = {"until": [], "do_sample": False, "temperature": 0.0}
"""RULER has no stop sequence. lm-eval's default is a blank line, which cuts many answers."""
_CHANGING_REPLIES = ("max_", "min_", "stop", "num_beams", "echo", "penalty", "no_repeat")


class Refusal(UsageError, SystemExit):
    """A SystemExit too, so that lm-eval's command prints the message and no traceback."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.code = f"longrule: {message}"


def takes_messages(model: Any) -> bool:
    """The server applies the chat template."""
    return not isinstance(_rendered(model), str)


def _rendered(model: Any) -> Any:
    return model.apply_chat_template([{"role": "user", "content": "{prompt}"}])


def check_flags(options: GenerateOptions, flags: Mapping[str, Any]) -> None:
    """`flags` are the arguments of `build_all_requests`."""
    if options.prompt == "chat" and not flags.get("apply_chat_template"):
        raise Refusal(
            "A chat model scores far lower without its template. Pass --apply_chat_template; or, for a "
            """base model, --metadata '{"longrule": {"prompt": "base"}}'."""
        )
    if options.prompt == "base" and flags.get("apply_chat_template"):
        raise Refusal('"prompt": "base" and --apply_chat_template contradict each other. Drop one.')
    if flags.get("system_instruction"):
        raise Refusal("The prompts leave no room for --system_instruction. Drop it.")
    if flags.get("samples") or (flags.get("limit") or 0) % len(options.lengths or [0]):
        raise Refusal(
            "--limit or --samples would weigh the lengths unevenly. "
            """Use --metadata '{"longrule": {"samples": 5}}' instead."""
        )


def check_decoding(given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if GREEDY[name] != value if name in GREEDY else any(part in name for part in _CHANGING_REPLIES):
            raise Refusal(
                f"--gen_kwargs sets {name}, but RULER is greedy, with no stop sequence and a reply budget for "
                """each task. Drop it. For longer replies, use --metadata '{"longrule": {"reply_room": 100}}'."""
            )


def check_window(model: Any, options: GenerateOptions) -> None:
    # A model that is sent text or messages is not cut by lm-eval, whatever its max_length says.
    window = getattr(model, "max_length", None) if getattr(model, "tokenized_requests", True) else None
    longest = max(options.lengths or [0])
    if isinstance(window, int) and longest + options.room > window:
        # The API models keep one token of max_length back.
        need = longest + options.room + hasattr(model, "tokenized_requests")
        raise Refusal(
            f"lm-eval would cut the prompts of {format_length(longest)} to {window:,} tokens. If the model can take "
            f"them, put max_length={need} in --model_args; if not, choose shorter lengths with "
            """--metadata '{"longrule": {"lengths": "4k,8k"}}'."""
        )


def check_template(model: Any, framing: Framing) -> None:
    ours, theirs = framing.template, _rendered(model)
    if ours is None:
        raise Refusal(
            f"{framing.tokenizer.name} has no chat template to apply. Name the model's Hugging Face tokenizer."
        )
    # We fix the date that some templates print, and may close a thinking block.
    if not ours.startswith(theirs) and "strftime_now" not in (framing.tokenizer.template or ""):
        raise Refusal(
            f"lm-eval's chat template gives {theirs!r} and ours {ours!r}. Use one tokenizer for both. To turn "
            """thinking off, set enable_thinking=False in --model_args and "no_reasoning": true."""
        )


def check_tokens(model: Any, framing: Framing) -> None:
    if not hasattr(model, "tok_encode") or not getattr(model, "tokenized_requests", True):
        return
    prompt = framing.prompt(PROBE, "")
    ours, theirs = framing.ids(prompt), list(model.tok_encode(prompt.text))
    if theirs in (ours[1:], ours[:1] + ours):
        fault, fix = ("twice", False) if len(theirs) > len(ours) else ("not at all", True)
        raise Refusal(f"lm-eval would send the first token {fault}. Put add_bos_token={fix} in --model_args.")
    if theirs != ours:
        raise Refusal(
            f"lm-eval does not split text as {framing.tokenizer.name} does, so the lengths would be wrong. "
            """Drop "tokenizer" from --metadata, and check tokenizer and add_bos_token in --model_args."""
        )
