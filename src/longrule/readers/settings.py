"""YAML and TOML settings, loaded safely and with the line of each key."""

import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from longrule.core.errors import UsageError, first_line
from longrule.readers.text import MAX_NESTING, nests_too_deep, read_text, unfenced

MAX_SETTINGS_BYTES = 2**18
MAX_VALUES = 20_000
"""With each alias written out. NVIDIA's synthetic.yaml has about 200."""
_CHARACTERS_A_VALUE = 100
_QUOTED = r"""("[^"\n]*"|'[^'\n]*')"""
_LAYOUT_TABS = re.compile(rf"{_QUOTED}|^[ \t]+|(?<=[:,\-])[ \t]++|(?<![ \t])[ \t]++(?=#|$)", re.MULTILINE)
_TAB_WIDTHS = (4, 2, 8)
_LAYOUT_SPACES = re.compile(r"^[ \t\xa0-]*+(?:[\w.-]++[ \xa0]*+[:=][ \xa0]*+)?", re.MULTILINE)
_LONG_KEY = re.compile(rf"^[ \t\[]*+(?:[^.=#\n]++\.){{{MAX_NESTING}}}", re.MULTILINE)
_TOO_DEEP = f"nested over {MAX_NESTING} levels deep. Check that it is the right file."


@dataclass(frozen=True)
class Setting:
    path: Path
    line: int
    name: str
    value: Any
    spelled: Any
    """The value with its scalars as they were typed: YAML reads `on` as true and `0123` as 83."""

    def error(self, problem: str) -> UsageError:
        return UsageError(f"{self.path}, line {self.line}: {problem}")


def read_settings(path: Path) -> list[Setting]:
    """The top-level keys. A file is TOML if its name says so."""
    text = unfenced(read_text(path, MAX_SETTINGS_BYTES))
    # Text copied from a web page is laid out with no-break spaces.
    text = _LAYOUT_SPACES.sub(lambda start: start[0].replace("\xa0", " "), text)
    return _toml(text, path) if ".toml" in map(str.lower, path.suffixes) else _yaml(text, path)


def _toml(text: str, path: Path) -> list[Setting]:
    try:
        # The parser's time grows with the square of a dotted key's length.
        values = None if _LONG_KEY.search(text) else tomllib.loads(text)
    except RecursionError:
        values = None
    except ValueError as error:
        raise UsageError(
            f"{path} is not valid TOML: {first_line(error)}. Write name = value, with text in double quotes."
        ) from None
    if values is None or nests_too_deep(values):
        raise UsageError(f"{path} is {_TOO_DEEP}")

    def line(name: str) -> int:
        found = re.search(rf"""^[ \t\["']*{re.escape(name)}["' \t]*[=.\]]""", text, re.MULTILINE)
        return 1 + text.count("\n", 0, found.start() if found else 0)

    return [Setting(path, line(name), name, value, _as_text(value)) for name, value in values.items()]


def _as_text(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_as_text, value))
    return value if isinstance(value, dict) else str(value)


def _yaml(text: str, path: Path) -> list[Setting]:
    try:
        # YAML forbids tabs between its parts, and editors insert them.
        readings = dict.fromkeys([text, *(_without_tabs(text, width) for width in _TAB_WIDTHS)])
        for reading in readings:
            with suppress(yaml.MarkedYAMLError):
                return _entries(reading, path)
        return _entries(_without_tabs(text, _TAB_WIDTHS[0]), path)
    except yaml.MarkedYAMLError as error:
        line = 1 + (error.problem_mark.line if error.problem_mark else 0)
        raise UsageError(
            f"{path}, line {line}: not plain YAML: {error.problem}. Write name: value, indent evenly, "
            "and put quotes around a value with punctuation."
        ) from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        # PyYAML lets Python's own errors through for a value that does not fit its tag.
        raise UsageError(
            f"{path} is not plain YAML: {first_line(error)}. Put that value in quotes."
        ) from None


def _without_tabs(text: str, width: int) -> str:
    return _LAYOUT_TABS.sub(lambda found: found[1] or found[0].expandtabs(width), text)


def _entries(text: str, path: Path) -> list[Setting]:
    _check_size(text, path)
    loader = yaml.SafeLoader(text)
    root = loader.get_single_node()
    if root is None:
        return []
    if not isinstance(root, yaml.MappingNode):
        raise UsageError(
            f"{path}, line {root.start_mark.line + 1}: there are no settings here. Write them as name: value, "
            "or end the name of a TOML file in .toml."
        )
    _refuse_repeats(root, path)
    loader.flatten_mapping(root)
    settings = {}
    for key, node in root.value:
        name, value = str(key.value), loader.construct_object(node, deep=True)
        settings[name] = Setting(path, key.start_mark.line + 1, name, value, _spelled(node, value))
    return list(settings.values())


def _spelled(node: yaml.Node, value: Any) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return list(map(_spelled, node.value, value))
    return node.value if isinstance(node, yaml.ScalarNode) and value is not None else value


def _check_size(text: str, path: Path) -> None:
    """On the stream of events, before anything is built."""
    total, sizes = 0, dict[str | None, int]()
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.SafeLoader):
        size = 0
        if isinstance(event, yaml.AliasEvent):
            size = sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            size = sizes[event.anchor] = 1 + len(event.value) // _CHARACTERS_A_VALUE
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            # Until it closes, an alias to it would be inside it, and have no end.
            size, sizes[event.anchor] = 1, MAX_VALUES
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        total += size
        where = f"{path}, line {event.start_mark.line + 1}"
        if len(opened) > MAX_NESTING:
            raise UsageError(f"{where}: {_TOO_DEEP}")
        if total > MAX_VALUES:
            raise UsageError(f"{where}: over {MAX_VALUES:,} values, aliases included. Use fewer of either.")


def _refuse_repeats(node: yaml.Node, path: Path) -> None:
    """PyYAML would keep only the last."""
    if not isinstance(node, yaml.MappingNode):
        return
    seen = set()
    for key, value in node.value:
        if (name := str(key.value)) in seen:
            raise UsageError(f"{path}, line {key.start_mark.line + 1}: {name!r} is there twice. Keep one.")
        seen.add(name)
        _refuse_repeats(value, path)
