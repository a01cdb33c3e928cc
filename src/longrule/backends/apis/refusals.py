"""What to pass when a server refuses a field. Dropping it ourselves would change the protocol in mid-run."""

import json
import re
import shlex
from typing import Any

from longrule.backends.http import Fault
from longrule.core.options import RunOptions
from longrule.core.secrets import public_fields

_SAMPLING = ("temperature", "frequency_penalty", "presence_penalty", "repetition_penalty", "repeat_penalty")
_EXTRAS = ("chat_template_kwargs", "prompt_cache_options")
_LIMIT = r"max_?(completion_|output_?)?tokens"
_UNKNOWN = r"unsupported|not supported|unrecogni[sz]ed|unknown|unexpected|not permitted|extra_forbidden"


def advice(fault: Fault, sent: dict[str, Any], options: RunOptions) -> str | None:
    """`sent` is the request's fixed fields, with the user's merged in."""

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, fault.body, re.IGNORECASE))

    if refused := [name for name in (*_SAMPLING, *_EXTRAS) if name in sent and says(name)]:
        effect = " The result will say that decoding was not greedy." if "temperature" in refused else ""
        return f"Pass {extra_body(options, dict.fromkeys(refused))}.{effect}"
    if "temperature" in sent.get("generationConfig", ()) and says("temperature"):
        config = json.loads(options.extra_body or "{}").get("generationConfig", {}) | {"temperature": None}
        return f"Pass {extra_body(options, {'generationConfig': config})}."
    if says(r"prefill|(final|last|end(s|ing)? with).{0,30}\b(assistant|model|user) (message|turn|role)"):
        return "Pass --prefix user."
    if says(r"reasoning|thinking|effort|output_config|budget"):
        if options.thinking.mode == "off":
            return "Drop --no-reasoning if the model never thinks, or pass --reasoning low if it always does."
        if options.thinking.mode == "on":
            return "Pass another effort or budget, as --reasoning medium, or drop --reasoning."
    if limit := re.search(_LIMIT, fault.body, re.IGNORECASE):
        if not says(_UNKNOWN):
            return "Leave less room with --reasoning (as high:8000) or --reply-room."
        if name := next((name for name in ("max_tokens", "max_completion_tokens") if name in sent), None):
            return f"Pass {extra_body(options, {name: None})} to send the limit under its other name."
        return f"The server must take {limit[0]}: check --base-url."
    return None


def extra_body(options: RunOptions, fields: dict[str, Any]) -> str:
    """The whole flag, so that following it does not undo what the user has passed already."""
    body = json.loads(options.extra_body or "{}") | fields
    shown = public_fields(body)
    flag = f"--extra-body {shlex.quote(json.dumps(shown))}"
    return flag if shown == body else f"{flag}, with your own value in place of each hidden one"
