"""What a service's refusal of a request means, and what to send in its place."""

import json
import re
import shlex
from datetime import UTC, datetime
from typing import Any

from longrule.backends.http import Fault
from longrule.core.errors import LongruleError, RefusedError, ThinkingError, UsageError
from longrule.core.options import RunOptions
from longrule.core.secrets import public_fields
from longrule.core.shapes import at, overlay

_SAMPLING = ("temperature", "frequency_penalty", "presence_penalty", "repetition_penalty", "repeat_penalty")
_EXTRAS = ("chat_template_kwargs", "prompt_cache_options")
_THINKING = (
    ("reasoning_effort",),
    ("reasoning",),
    ("thinking",),
    ("output_config",),
    ("generationConfig", "thinkingConfig"),
)
_EFFORTS = (
    ("reasoning_effort",),
    ("reasoning", "effort"),
    ("output_config", "effort"),
    ("generationConfig", "thinkingConfig", "thinkingLevel"),
    ("chat_template_kwargs", "reasoning_effort"),
)
_USUAL_EFFORT = {"minimal": "low", "xhigh": "high", "max": "high"}
LIMITS = ("max_tokens", "max_completion_tokens")
_LIMIT = r"max_?(completion_|output_?)?tokens"
_UNKNOWN = r"unsupported|not supported|unrecogni[sz]ed|unknown|unexpected|not permitted|extra_forbidden"
_RETIRED = r"retired|deprecated|shut ?down|no longer available|end.of.life"
_RESPONSES_ONLY = (
    r"only (supported|available) (in|on|via|through) .{0,8}responses|use (the )?(/?v1/)?responses"
)
_CHOOSE_ANOTHER = "Choose a current model. `longrule score` still reads its run folders."


def refusal(fault: Fault, sent: dict[str, Any], options: RunOptions) -> LongruleError | None:
    """`sent` is the request's fixed fields, with the user's merged in."""

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, fault.body, re.IGNORECASE))

    def without(patch: dict[str, Any], effect: str = ".") -> RefusedError:
        return RefusedError(f"{fault} Pass {extra_body(options, patch)}{effect}", "field", patch)

    if fault.status in (404, 410) and says(_RETIRED):
        return UsageError(f"The model is retired. {fault} {_CHOOSE_ANOTHER}")
    if fault.status in (400, 404) and says(_RESPONSES_ONLY):
        return UsageError(
            f"{fault} The model is served only by the Responses API, which longrule does not speak. "
            "Choose one that takes Chat Completions, or a gateway that translates, such as openrouter:."
        )
    if not fault.refuses_request:
        return None
    if says(_LIMIT) and says("was reached"):
        return ThinkingError(f"{fault} Thinking used up the reply limit. Give more room with --reply-room.")
    if refused := [name for name in (*_SAMPLING, *_EXTRAS) if name in sent and says(name)]:
        effect = " The result will say that decoding was not greedy." if "temperature" in refused else ""
        return without(dict.fromkeys(refused), f".{effect}")
    if "temperature" in sent.get("generationConfig", ()) and says("temperature"):
        return without({"generationConfig": {"temperature": None}})
    if says(r"prefill|(final|last|end(s|ing)? with).{0,30}\b(assistant|model|user) (message|turn|role)"):
        return RefusedError(f"{fault} Pass --prefix user.", "prefix")
    limit = re.search(_LIMIT, fault.body, re.IGNORECASE)
    if limit and says(_UNKNOWN) and says(f"{LIMITS[0]}.*{LIMITS[1]}|{LIMITS[1]}.*{LIMITS[0]}"):
        pass  # it names the other limit, whatever else it says of reasoning models
    elif says(r"reasoning|thinking|effort|output_config|budget") and options.thinking.mode != "default":
        return _thinking_refusal(str(fault), sent, options)
    if not limit:
        return None
    if not says(_UNKNOWN):
        return RefusedError(
            f"{fault} Leave less room with --reasoning (as high:8000) or --reply-room.", "room"
        )
    name = next((name for name in LIMITS if name in sent), None)
    if name and not json.loads(options.extra_body or "{}").keys() & set(LIMITS):
        return without({name: None}, " to send the limit under its other name.")
    return UsageError(f"{fault} The server must take {limit[0]}: check --base-url.")


def _thinking_refusal(fact: str, sent: dict[str, Any], options: RunOptions) -> RefusedError:
    if options.thinking.mode == "off":
        advice = "Drop --no-reasoning if the model never thinks, or pass --reasoning low if it always does."
        return RefusedError(f"{fact} {advice}", "thinking")
    message = f"{fact} Pass another effort or budget, as --reasoning medium, or drop --reasoning."
    patch: dict[str, Any] = {}
    for path in _EFFORTS:
        if usual := _USUAL_EFFORT.get(str(at(sent, *path))):
            patch |= _nested(path, usual)
    return RefusedError(message, "field" if patch else "thinking", patch)


def sent_effort(sent: dict[str, Any]) -> str | None:
    return next((str(effort) for path in _EFFORTS if (effort := at(sent, *path))), None)


def steers_thinking(extra: dict[str, Any]) -> bool:
    return any(at(extra, *path) is not None for path in (*_THINKING, ("chat_template_kwargs",)))


def _nested(path: tuple[str, ...], value: Any) -> dict[str, Any]:
    return {path[0]: _nested(path[1:], value) if path[1:] else value}


def retirement(name: str, date: str, *, retired: bool | None = None) -> tuple[str, ...]:
    """Refuses a retired model, and warns of one that will be. Without `retired`, the date decides."""
    day = date[:10] if re.match(r"\d{4}-\d\d-\d\d", date) else ""
    if retired or (retired is None and day and day < datetime.now(UTC).date().isoformat()):
        raise UsageError(f"{name} is retired{day and f' since {day}'}. {_CHOOSE_ANOTHER}")
    return (f"{name} is due to be retired on {day}, after which this run cannot be extended.",) if day else ()


def extra_body(options: RunOptions, fields: dict[str, Any]) -> str:
    """The whole flag, so that following it does not undo what the user has passed already."""
    body = overlay(json.loads(options.extra_body or "{}"), fields)
    shown = public_fields(body)
    flag = f"--extra-body {shlex.quote(json.dumps(shown))}"
    return flag if shown == body else f"{flag}, with your own value in place of each hidden one"
