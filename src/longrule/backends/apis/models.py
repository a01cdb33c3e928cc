"""What a hosted model's name tells of it. Where a pattern is wrong, the service refuses and we say what to pass."""

import re

Version = tuple[int, int]
_NEWEST: Version = (99, 0)


def _version(pattern: str, name: str) -> Version | None:
    match = re.search(pattern, name.lower())
    if match is None:
        return None
    return (int(match[1]), int(match[2] or 0)) if match[1] else _NEWEST


def gpt(name: str) -> Version | None:
    """The o-series has the rules of GPT-5.0. On Azure, 3.5 may be spelt 35 or 3-5."""
    if re.search(r"(^|openai/|ft:)o[134](-|$)", name.lower()):
        return (5, 0)
    return _version(r"(?:^|openai/|ft:)(?:chat)?gpt-([3-9])(?:[.-]?(\d)(?!\d))?", name)


def claude(name: str) -> Version | None:
    """Reads claude-3-5-haiku, claude-opus-4.1 and claude-sonnet-4-20250514."""
    return _version(r"(?:^|anthropic[./])claude-(?:(?:[a-z]+-)?(\d)(?:[-.](\d)(?!\d))?)?", name)


def gemini(name: str) -> Version | None:
    return _version(r"(?:^|google/|models/)gemini-(?:(\d)(?:\.(\d))?)?", name)


def thinks_by_default(name: str) -> bool:
    if version := gpt(name):
        return version >= (5, 0) and "gpt-5-chat" not in name
    if version := claude(name):
        return version >= (5, 0)
    return (gemini(name) or (0, 0)) >= (2, 5) and "2.5-flash-lite" not in name


def always_thinks(name: str) -> bool:
    if not thinks_by_default(name):
        return False
    if version := gpt(name):
        return version == (5, 0) or bool(re.search(r"-pro\b|6-astra|6\.1-sol", name))
    if version := claude(name):
        return bool(re.search("fable|mythos", name)) or ("opus" in name and version >= (5, 5))
    return "2.5-flash" not in name


def takes_temperature(name: str, thinking: str) -> bool:
    """False both for a model that refuses it and for one that ignores it."""
    if gpt(name):
        return thinking == "off" or not thinks_by_default(name)
    if version := claude(name):
        return version < (4, 7) and thinking != "on"
    if version := gemini(name):
        return version < (3, 6) and "3.5-flash-lite" not in name
    return True
