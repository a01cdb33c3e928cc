"""Read values out of a corpus's JSON, with errors that name the entry."""

from pathlib import Path
from typing import Any, TypeVar

from longrule.core.errors import UsageError

T = TypeVar("T")

_KINDS: dict[type, str] = {
    dict: "an object",
    list: "a list",
    str: "a string",
    bool: "true or false",
    int: "a number",
    float: "a number",
    type(None): "null",
}


class Shape:
    """Checks one file. `where` is a path into it, such as `data[3].paragraphs[0]`."""

    def __init__(self, path: Path, expected: str) -> None:
        self._path = path
        self._expected = expected

    def error(self, where: str, problem: str) -> UsageError:
        entry = where.lstrip(".") or "the top level"
        return UsageError(f"{self._path}: {entry} {problem}. The file must be laid out as {self._expected}.")

    def check(self, value: Any, kind: type[T], where: str) -> T:
        if not isinstance(value, kind):
            raise self.error(where, f"is {_KINDS[type(value)]}, not {_KINDS[kind]}")
        return value

    def get(self, parent: Any, key: str, kind: type[T], where: str) -> T:
        if key not in self.check(parent, dict, where):
            raise self.error(where, f'has no "{key}"')
        return self.check(parent[key], kind, f"{where}.{key}")

    def entries(self, parent: Any, key: str, where: str) -> list[tuple[Any, str]]:
        """The items of a list, each with its own `where`."""
        return [(item, f"{where}.{key}[{i}]") for i, item in enumerate(self.get(parent, key, list, where))]

    def text(self, parent: Any, key: str, where: str) -> str:
        return encodable(self.get(parent, key, str, where))


def encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no tokenizer takes. It becomes U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
