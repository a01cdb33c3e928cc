"""Which settings differ between two runs."""

import json
from collections.abc import Iterator
from os.path import commonprefix
from typing import Any, NamedTuple

from longrule.core.records import Protocol
from longrule.core.secrets import HIDDEN, public_fields
from longrule.core.tokenizer import SERVED

_NAMES = {
    "suite": "--suite",
    "seed": "--seed",
    "prompt": "--prompt",
    "prefix": "--prefix",
    "tokenizer_sha256": "the tokenizer",
    "template": "the framing",
    "template_sha256": "the chat template",
    "share": "--share",
    "reply_room": "--reply-room",
    "decoding.extra_body": "--extra-body",
    "build.dtype": "--dtype",
    "build.attention": "--attention",
}
_BILLING = ("service_tier", "serviceTier", "prompt_cache_options")
"""Fields of a request that change its price, and no reply."""


class Difference(NamedTuple):
    name: str
    old: Any
    new: Any

    def __str__(self) -> str:
        return f"{self.name} ({_brief(self.old)}, now {_brief(self.new)})"


def _brief(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= 60 else text[:12] + "..."


def _where_they_part(text: str, other: str) -> str:
    start = max(0, len(commonprefix([text, other])) - 12)  # noqa: RUF071
    return ("..." if start else "") + json.dumps(text[start:], ensure_ascii=False)[1:-1][:56]


def _may_be_same(old: Any, new: Any) -> bool:
    """Release 1bc4391 kept no hash of a hidden value, so any value may be the one that it was given."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_may_be_same(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_may_be_same, old, new))
    return old == new or HIDDEN in (old, new)


def _walk(path: str, old: Any, new: Any) -> Iterator[Difference]:
    if isinstance(old, dict) and isinstance(new, dict):
        absent = (
            "not given" if path.startswith("decoding.extra_body") else None
        )  # there a null removes a field
        for key in dict.fromkeys([*old, *new]):
            yield from _walk(f"{path}.{key}" if path else key, old.get(key, absent), new.get(key, absent))
    elif old != new:
        name = _NAMES.get(path, path)
        if path == "template" and old and new:
            old, new = _where_they_part(old, new), _where_they_part(new, old)
        if path.startswith("corpora."):
            name = f"the {path.split('.')[1]} corpus (--corpus, --data-dir, --haystack or --qa)"
        elif path.startswith("reasoning."):
            name = f"{path} (--reasoning or --no-reasoning)"
        elif path.startswith("build.rope"):
            name = f"{path} (--yarn)"
        yield Difference(name, old, new)


def differences(old: Protocol, new: Protocol) -> list[Difference]:
    """Tasks and corpora that only one side has are no difference: a run can grow."""

    def compared(protocol: Protocol) -> dict[str, Any]:
        data = protocol.model_dump(
            mode="json", exclude={"template"} if old.template_sha256 != new.template_sha256 else None
        )
        data["corpora"] = {
            name: data["corpora"][name]["sha256"] for name in old.corpora if name in new.corpora
        }
        data["tasks"] = {name: data["tasks"][name] for name in old.tasks if name in new.tasks}
        for fields in (data["decoding"], data["decoding"].get("extra_body", {})):
            for name in _BILLING:
                fields.pop(name, None)
        if data["decoding"].get("extra_body") == {}:
            del data["decoding"]["extra_body"]
        data["decoding"].pop("fast_path", None)  # release 1bc4391 recorded it; it changes only rounding
        if "extra_body" in data["decoding"]:
            data["decoding"].pop("greedy", None)  # it follows from that, by a rule that may be corrected
        if "fingerprint" in old.build and "fingerprint" in new.build:
            del data["model"]  # a folder is known by its content, however its path is spelled
        return data

    if old.tokenizer_sha256.startswith(SERVED) != new.tokenizer_sha256.startswith(SERVED):
        # A server shows neither its whole vocabulary nor its template's source, so what the template writes decides.
        hashes = (
            {"tokenizer_sha256", "template_sha256"} if old.template == new.template else {"tokenizer_sha256"}
        )
        old = old.model_copy(update=new.model_dump(include=hashes))
    before, after = compared(old), compared(new)
    if ("window" in old.build) != ("window" in new.build):
        # LM Studio tells it only while the model is loaded.
        before["build"]["window"] = after["build"]["window"] = None
    for name in before["decoding"].keys() & after["decoding"].keys():
        # One side may show what the other holds as a hash.
        was, now = ({name: side["decoding"][name]} for side in (before, after))
        if was != now and _may_be_same(public_fields(was), public_fields(now)):
            before["decoding"] |= now
    found = list(_walk("", before, after))
    if all(task.family == "needle_at_depth" for each in (old, new) for task in each.tasks.values()):
        # Each depth is a task, and all must hold the same needles, also if the runs share no depth.
        needles = ({**next(iter(each.tasks.values())).settings, "depth": None} for each in (old, new))
        found = [
            *(each for each in found if not each.name.startswith("tasks.")),
            *_walk("needles", *needles),
        ] or found
    return found
