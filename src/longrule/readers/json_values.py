"""JSON, with each fault named by its line."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from longrule.core.errors import UsageError
from longrule.readers.text import line_error, read_text

T = TypeVar("T")

MAX_NESTING = 100
TOO_DEEP = f"nested over {MAX_NESTING} levels deep. Check that it is the right file."

# By the text at which the parser stops.
_FIXES = {
    ("version https://git-lfs",): "It is a Git LFS pointer. Run `git lfs pull`.",
    ("<",): "It looks like a web page. Download the raw file.",
    ("//", "/*", "#", "```"): "JSON allows no comments or Markdown fences. Remove them.",
    ("]", "}", ","): "Remove any comma that no value follows.",
    ("'", "\u201c", "\u201d"): 'JSON needs straight double quotes: ".',
}


def read_json(path: Path) -> Any:
    text = read_text(path).rstrip()
    if not text:
        raise UsageError(f"{path} is empty. Copy it again.")
    value, end = value_at(text, len(text) - len(text.lstrip()), json.JSONDecoder(), path)
    if end < len(text):
        raise UsageError(f"{path} goes on after its JSON value. It must hold one JSON value, not one a line.")
    return value


def read_json_as(path: Path, shape: type[T], layout: str) -> T:
    """`layout` says the shape in words."""
    try:
        return TypeAdapter(shape).validate_python(read_json(path))
    except ValidationError as error:
        fault = error.errors()[0]
        where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"])
        problem = f"{where.lstrip('.') or 'the top level'}: {fault['msg']}"
        raise UsageError(f"{path}, {problem}. The file must be laid out as {layout}.") from None


def value_at(text: str, at: int, decoder: json.JSONDecoder, path: Path, first: int = 1) -> tuple[Any, int]:
    """The value that starts at `at`, and where it ends. `first` is the number of the text's first line."""
    try:
        value, end = decoder.raw_decode(text, at)
        if not nests_too_deep(value):
            return value, end
        problem = TOO_DEEP
    except json.JSONDecodeError as error:
        # The parser notices a row that was cut short only on the next one.
        if error.pos == len(text) or text.startswith("\n{", error.pos - 1):
            problem = "the JSON that starts here is not closed. If the file was cut short, copy it again."
        else:
            at = error.pos
            fix = next(
                (fix for starts, fix in _FIXES.items() if text.startswith(starts, at)), "Correct it there."
            )
            problem = f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}. {fix}"
    except UsageError as error:
        problem = str(error)
    except RecursionError:
        problem = TOO_DEEP
    except ValueError:
        problem = "a number has too many digits. Put it in quotes."
    raise line_error(path, first + text.count("\n", 0, at), problem)


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a name that is there twice, `json` would keep only the last."""
    if len(values := dict(pairs)) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise UsageError(f'"{name}" is there twice. Keep one, or use a list.')
    return values


def nests_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        if not (parents := [item for item in level if type(item) in (dict, list)]):
            return False
        level = [child for item in parents for child in (item.values() if type(item) is dict else item)]
    return any(type(item) in (dict, list) for item in level)
