"""Keeping keys out of files and messages."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from longrule.core.options import RunOptions

HIDDEN = "[hidden]"
_SECRET_NAME = re.compile(
    r"(^|[_-]|(?-i:(?<=[a-z])(?=[A-Z])))(api_?key|key|token|secret|password|authorization|credentials?)$",
    re.IGNORECASE,
)


def public_url(url: str) -> str:
    """Without a password or a query, either of which can hold a key."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def public_fields(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            name: HIDDEN if _SECRET_NAME.search(name) else public_fields(item) for name, item in value.items()
        }
    return [public_fields(item) for item in value] if isinstance(value, list) else value


def secret_fields(value: Any) -> Iterator[str]:
    """The texts that `public_fields` hides."""
    for name, item in (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    ):
        if isinstance(item, str) and _SECRET_NAME.search(str(name)):
            yield item
        yield from secret_fields(item)


def public_options(options: RunOptions) -> dict[str, Any]:
    """The options as run.json may hold them."""
    return options.model_dump(mode="json", exclude={"out", "dry_run", "no_report"}) | {
        "base_url": options.base_url and list(map(public_url, options.base_url)),
        "header": options.header and [f"{line.partition(':')[0]}: {HIDDEN}" for line in options.header],
        "extra_body": options.extra_body and public_fields(json.loads(options.extra_body)),
    }
