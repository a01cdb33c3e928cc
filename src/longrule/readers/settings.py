"""YAML and TOML settings, loaded safely and with the line of each key."""

import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from longrule.core.errors import UsageError, first_line
from longrule.readers.json_values import MAX_NESTING, TOO_DEEP, nests_too_deep
from longrule.readers.text import line_error, read_text, unfenced

MAX_SETTINGS_BYTES = 2**18
MAX_VALUES = 20_000
"""With each alias written out. NVIDIA's synthetic.yaml has about 200."""
_CHARACTERS_A_VALUE = 100
_QUOTED = r"""("[^"\n]*"|'[^'\n]*')"""
_LAYOUT_TABS = re.compile(rf"{_QUOTED}|^[ \t]+|(?<=[:,\-])[ \t]++|(?<![ \t])[ \t]++(?=#|$)", re.MULTILINE)
_LAYOUT_SPACES = re.compile(r"^[ \t\xa0-]*+(?:[\w.-]++[ \xa0]*+[:=][ \xa0]*+)?", re.MULTILINE)
_LONG_KEY = re.compile(rf"^[ \t\[]*+(?:[^.=#\n]++\.){{{MAX_NESTING}}}", re.MULTILINE)


@dataclass(frozen=True)
class Setting:
    path: Path
    line: int
    name: str
    value: Any
    spelled: Any
    """The value with its scalars as they were typed: YAML reads `on` as true and `0123` as 83."""
    node: yaml.Node | None = None

    def items(self, bare: str) -> list[list["Setting"]]:
        """The settings of each item of a list. An item that is a plain value gets the name `bare`."""
        if isinstance(self.node, yaml.SequenceNode):
            return [
                _settings(self.path, node, value)
                if isinstance(node, yaml.MappingNode)
                else [Setting(self.path, node.start_mark.line + 1, bare, value, _spelled(node, value))]
                for node, value in zip(self.node.value, self.value, strict=True)
            ]
        tables = (
            [item if isinstance(item, dict) else {bare: item} for item in self.value]
            if isinstance(self.value, list)
            else []
        )
        return [
            [Setting(self.path, self.line, name, value, _as_text(value)) for name, value in table.items()]
            for table in tables
        ]

    def error(self, problem: str) -> UsageError:
        return line_error(self.path, self.line, problem)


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
        raise UsageError(f"{path} is {TOO_DEEP}")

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
        for reading in dict.fromkeys([text, *(_without_tabs(text, width) for width in (4, 2, 8))]):
            with suppress(yaml.MarkedYAMLError):
                return _entries(reading, path)
        return _entries(_without_tabs(text, 4), path)
    except yaml.MarkedYAMLError as error:
        fix = "Write name: value, indent evenly, and put quotes around a value with punctuation."
        line = 1 + (error.problem_mark.line if error.problem_mark else 0)
        raise line_error(path, line, f"not plain YAML: {error.problem}. {fix}") from None
    except RecursionError:
        raise UsageError(f"{path} is {TOO_DEEP}") from None
    except (yaml.YAMLError, TypeError, ValueError, LookupError, AttributeError) as error:
        # PyYAML lets Python's own errors through for a value that does not fit its tag.
        raise UsageError(
            f"{path} is not plain YAML: {first_line(error)}. Put that value in quotes."
        ) from None


def _without_tabs(text: str, width: int) -> str:
    return _LAYOUT_TABS.sub(lambda found: found[1] or found[0].expandtabs(width), text)


def _entries(text: str, path: Path) -> list[Setting]:
    if (root := yaml.compose(text, yaml.SafeLoader)) is None:
        return []
    if not isinstance(root, yaml.MappingNode):
        fix = "Write them as name: value, or end the name of a TOML file in .toml."
        raise line_error(path, root.start_mark.line + 1, f"there are no settings here. {fix}")
    _check(root, path)
    return _settings(path, root, yaml.safe_load(text))


def _settings(path: Path, mapping: yaml.MappingNode, values: dict[Any, Any]) -> list[Setting]:
    yaml.SafeLoader("").flatten_mapping(mapping)  # entries may share options through `<<`
    nodes = {str(key.value): (key.start_mark.line + 1, node) for key, node in mapping.value}
    return [
        Setting(path, line, name, value, _spelled(node, value), node)
        for (name, (line, node)), value in zip(nodes.items(), values.values(), strict=True)
    ]


def _spelled(node: yaml.Node, value: Any) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return list(map(_spelled, node.value, value))
    return node.value if isinstance(node, yaml.ScalarNode) and value is not None else value


def _check(root: yaml.Node, path: Path) -> None:
    """Before any value is built: the limits, and keys that are there twice, of which PyYAML keeps the last."""
    stack, total = [(root, 0)], 0
    while stack:
        node, depth = stack.pop()
        children = [] if isinstance(node.value, str) else node.value
        if isinstance(node, yaml.MappingNode):
            names = set()
            for key, _ in children:
                if key.value in names:
                    raise line_error(
                        path, key.start_mark.line + 1, f"{key.value!r} is there twice. Keep one."
                    )
                names.add(key.value)
            children = [child for pair in children for child in pair]
        total += len(children) or len(node.value) // _CHARACTERS_A_VALUE
        if total > MAX_VALUES:
            raise UsageError(f"{path} has over {MAX_VALUES:,} values, aliases included. Use fewer of either.")
        if depth > MAX_NESTING:
            raise UsageError(f"{path} is {TOO_DEEP}")
        stack += [(child, depth + 1) for child in children]
