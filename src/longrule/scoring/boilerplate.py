"""Text that a server or gateway may send in place of a reply."""

import re

_ERROR = re.compile(
    r"(?<!t)error\b|\b(exception|traceback|rate.limit|too many requests|overloaded|timed? ?out|unavailable|bad gateway"
    r"|quota|try again|unauthori[sz]ed|api key|context (length|window))",
    re.IGNORECASE,
)
_ID = re.compile(r"[\w-]*\d[\w-]*")
_KEPT = 200


def is_error_like(text: str) -> bool:
    return bool(_ERROR.search(text))


def boilerplate(reply: str, *, explained: bool) -> str | None:
    """What stays the same when the text is sent again. `explained`: it looks like a usual way for a model to miss."""
    text = " ".join(reply[:_KEPT].split())
    if is_error_like(text):
        return _ID.sub("#", text)
    # A word or two is a model's favourite guess.
    return None if explained or len(text) < 16 else text
