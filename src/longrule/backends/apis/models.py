"""What a hosted model's name tells of it. What the service tells or refuses comes before these rules."""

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
    if re.search(r"(^|openai[./]|ft:)o[134](-|$)", name.lower()):
        return (5, 0)
    return _version(r"(?:^|openai[./]|ft:)(?:chat)?gpt-([3-9])(?:[.-]?(\d)(?!\d))?", name)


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


def can_stop_thinking(name: str) -> bool | None:
    """Of a model that thinks by default. None for one that is newer than these rules."""
    name = name.lower()
    if version := gpt(name):
        if version == (5, 0) or re.search(r"-pro\b|6(\.[23])?-astra|6\.[12]-sol", name):
            return False
        return version < (6, 0) or bool(re.search(r"6-sol|6-luna|6\.1-terra", name)) or None
    if version := claude(name):
        if re.search("fable|mythos", name) or version == (5, 6) or ("opus" in name and version == (5, 5)):
            return False
        return version <= (5, 5) or None
    return "2.5-flash" in name if (gemini(name) or _NEWEST) < (5, 0) else None


def takes_minimal(name: str) -> bool:
    if version := gpt(name):
        return version < (5, 1)
    if version := gemini(name):
        return version < (3, 8) and "-pro" not in name
    return True


def bills_cache_writes(name: str) -> bool:
    return (gpt(name) or (0, 0)) >= (5, 6)


def is_another(asked: str, answered: str) -> bool:
    """A name without a version is meant to move."""
    return gemini(asked) not in (None, _NEWEST, gemini(answered)) and gemini(answered) not in (None, _NEWEST)


def takes_temperature(name: str, thinking: str) -> bool:
    """False both for a model that refuses it and for one that ignores it."""
    if gpt(name):
        return thinking == "off" or not thinks_by_default(name)
    if version := claude(name):
        return version < (4, 7) and thinking != "on"
    if version := gemini(name):
        return version < (3, 6) and "3.5-flash-lite" not in name
    return True
