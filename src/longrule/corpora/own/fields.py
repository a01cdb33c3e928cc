"""A `--qa` row's question, answers and documents, under whichever of their usual names."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from longrule.corpora.own.blocks import tidy
from longrule.corpora.own.names import looks_like_name, names_nothing
from longrule.readers.rows import Row

EXPECTED = "question, answer and document or file"

# For each role, its clear names, then those that count only where no clear one is present.
_NAMES = {
    "question": (
        r"question(?:text)?|query|userinput",
        r"q|input|prompt",
        r"(?:test|sample|user|eval)(?:question|query)",
    ),
    "answer": (
        r"(?:gold(?:en)?|correct|expected|reference|groundtruth)?answer(?:text)?|groundtruth|expectedoutput",
        r"a|reference|target|output|gold|expected|label|response",
        r"(?:expected|correct|right|ideal|true|accept(?:ed|able))(?:answer|response|reply|result)",
        r"(?:model|sample|short|desired|target|goldstandard)answer|answer(?:short|expected|correct|key)",
    ),
    "document": (
        r"(?:gold|supporting|source|reference|positive)?(?:document|doc|context|ctx|passage|paragraph)(?:text)?",
        r"text|content|body|article|evidence|source",
    ),
}
_FILE = re.compile(
    r"(?:source|reference|in)?(?:file|pdf|path|filepath|(?:file|doc|document|source|pdf)(?:name|title))"
    r"(?:optional)?|(?:doc|document)file|nameof(?:the)?(?:file|document)|sourcedoc(?:ument)?name"
)
_RIGHT_CHOICE = re.compile(r"(?:correct|right)(?:option|choice|index|letter|number)?|answerkey|solution")
_NO_ANSWER = re.compile(
    r"\W*(?:no[ _]answer|unanswerable|not answerable|n/a|cannot be answered"
    r"|not (?:stated|mentioned|found|given|covered|specified)"
    r"|(?:no answer |not (?:\w+ )?)in (?:the |any )?(?:doc|text|file)\w*)\W*",
    re.IGNORECASE,
)
# A column that marks a question as having no answer, and the values with which it does.
_MARKS = {
    "answerable|hasanswer": ("no", "n", "false", "0"),
    "unanswerable|noanswer|isimpossible": ("yes", "y", "true", "1", "x"),
}
_ALIASES = r"(?:answer)?aliase?|(?:alt|alternate|alternative|other)answer"
_LITERAL = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_LIST = re.compile(rf"\[\s*(?:(?:{_LITERAL})[\s,]*+)*+\]")
_ITEM = rf"{_LITERAL}|-?\d++(?:\.\d++)?"
_MIXED_LIST = re.compile(rf"\[\s*(?:(?:{_ITEM})(?:[\s,]++|(?=\])))++\]")
_SQUAD_ANSWERS = re.compile(rf"""\{{.*?['"]text['"]: ?(?:array\()?({_LIST.pattern}).*\}}""", re.DOTALL)
_LONGEST_LIST = 10_000
_FORMULA_ERROR = re.compile(r"#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!|ERROR!)")


@dataclass(frozen=True)
class Entry:
    question: str
    answers: tuple[str, ...]
    documents: tuple[str, ...]
    files: tuple[str, ...]
    """Cells that name files, where the row has no document."""
    files_beside: dict[str, str]
    """Those of a row that has one, by field."""
    answerable: bool
    unused: tuple[str, ...]
    """The other fields that hold something."""


def is_header(names: Sequence[str]) -> bool:
    return sum(bool(_named(role, tuple(names))) for role in _NAMES) >= 2


def read_entry(row: Row) -> Entry:
    names = tuple(row.values)
    fields = {role: _one_kind(row, role, _named(role, names)) for role in _NAMES}
    _refuse_choices(row, fields["answer"])
    fields["answer"] += [name for name in names if re.fullmatch(_ALIASES, _stem(name))]
    texts = {
        role: [text for name in chosen for text in _texts(row, name, row.values[name], role) if text.strip()]
        for role, chosen in fields.items()
    }
    if len(texts["question"]) > 1:
        raise row.error(f"the row has {len(texts['question'])} questions. Give each a row of its own.")
    texts["answer"] = [each for text in texts["answer"] for each in _answers_in(text, texts["document"])]
    columns = [name for name in names if _FILE.fullmatch(_stem(name)) and row.values[name]]
    beside = {name: row.values[name] for name in columns if isinstance(row.values[name], str)}
    # Of "File" and "Path", one is enough.
    fields["file"] = [name for name in columns if _stem(name) == _stem(columns[0]) and not texts["document"]]
    files = (text.strip() for name in fields["file"] for text in _texts(row, name, row.values[name], "file"))
    marks = {
        name: values for name in names for stems, values in _MARKS.items() if re.fullmatch(stems, _stem(name))
    }
    unanswerable = any(
        str(row.values[name]).strip().lower() in values for name, values in marks.items()
    ) or any(
        _NO_ANSWER.fullmatch(answer) and not any(answer in document for document in texts["document"])
        for answer in texts["answer"][:1]
    )
    used = {name for chosen in (*fields.values(), marks) for name in chosen}
    return Entry(
        "".join(texts["question"]).strip(),
        () if unanswerable else tuple(dict.fromkeys(" ".join(answer.split()) for answer in texts["answer"])),
        tuple(dict.fromkeys(map(_trimmed, texts["document"]))),
        tuple(cell for cell in files if not names_nothing(cell)),
        beside if texts["document"] else {},
        not unanswerable,
        tuple(name for name in names if name not in used and row.values[name] not in ("", None)),
    )


def _refuse_choices(row: Row, answers: Sequence[str]) -> None:
    """Numbered answers are all right, unless another column says which one is."""
    cells = [row.values[name] for name in answers]
    choices = [
        str(each).strip().lower() for cell in cells for each in (cell if isinstance(cell, list) else [cell])
    ]
    for name, value in row.values.items():
        picks = (
            re.fullmatch(r"(?:answer|option|choice)?[ _]?[\da-h]", pick := str(value).strip().lower())
            or pick in choices
        )
        if (
            len(choices) > 1
            and pick
            and picks
            and name not in answers
            and _RIGHT_CHOICE.fullmatch(_stem(name))
        ):
            raise row.error(
                f'"{name}" picks one of several answers, so they are choices, and each would score. '
                'Keep only the right one, as "answer".'
            )


def _stem(name: str) -> str:
    """`Answer(s)`, `answers` and `answer_2` are one name. `Question #` is another."""
    return (
        re.sub(r"[\W_]", "", re.sub(r"#\s*$", "number", name.lower())).rstrip("0123456789").removesuffix("s")
    )


@lru_cache(maxsize=64)
def _named(role: str, names: tuple[str, ...]) -> tuple[str, ...]:
    tiers = (tuple(name for name in names if re.fullmatch(tier, _stem(name))) for tier in _NAMES[role])
    return next(filter(None, tiers), ())


def _one_kind(row: Row, role: str, names: Sequence[str]) -> list[str]:
    """Beside `ground_truth`, `answer` is often some model's reply, so neither can be preferred."""
    if len({_stem(name) for name in names if row.values[name]}) > 1:
        texts = [name for name in names if row.values[name] and not looks_like_name(str(row.values[name]))]
        if role == "document" and len(texts) == 1:
            return texts  # a passage, beside the name of its file
        listed = " or ".join(f'"{name}"' for name in names)
        raise row.error(f'the {role} could be {listed}. Name the right one "{role}", and remove the others.')
    return list(names)


def _texts(row: Row, name: str, value: Any, role: str) -> Iterator[str]:
    if isinstance(value, str) and role != "question":
        value = _list_in_cell(value)
    if isinstance(value, list):
        for item in value:
            yield from _item(row, name, item, role)
    else:
        yield from _item(row, name, value, role)


def _item(row: Row, name: str, value: Any, role: str) -> Iterator[str]:
    match value:
        case None:
            pass
        case str() if _FORMULA_ERROR.fullmatch(value.strip()):
            raise row.error(f'"{name}" holds the spreadsheet error {value.strip()}. Correct the formula.')
        case str():
            yield tidy(value)
        case bool():
            yield json.dumps(value)
        # HotpotQA's layout.
        case [str(title), list(sentences)] if role == "document" and all(type(s) is str for s in sentences):
            yield tidy(f"{title}\n{' '.join(sentence.strip() for sentence in sentences)}")
        case dict() if key := next((k for k in ("text", "content", "page_content") if k in value), None):
            heading = value.get("title") if role == "document" else None
            for text in _texts(row, name, value[key], role):
                yield f"{tidy(heading)}\n{text}" if isinstance(heading, str) and text.strip() else text
        case _:
            raise row.error(f'"{name}" must be a string, an object with "text", or a list of these.')


def _list_in_cell(cell: str) -> Any:
    """A list as JSON, pandas or NumPy writes it into one cell. Any other text stays as it is."""
    if not _LIST.fullmatch(cell.strip()):
        return cell
    with suppress(ValueError):
        return json.loads(cell)
    # One by one, as NumPy writes no commas and Python would join the strings.
    with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
        return [ast.literal_eval(literal) for literal in re.findall(_LITERAL, cell)]
    return cell


def _answers_in(cell: str, documents: Sequence[str]) -> list[str]:
    """A list with numbers, or SQuAD's object. One that a document holds, as it may `[0, 1]`, is one answer."""
    cell = cell.strip()
    squad = _SQUAD_ANSWERS.fullmatch(cell) if len(cell) <= _LONGEST_LIST else None
    if not (squad or _MIXED_LIST.fullmatch(cell)) or any(cell in document for document in documents):
        return [cell]
    items = re.findall(_ITEM, squad[1] if squad else cell)
    answers = (tidy("".join(_list_in_cell(f"[{item}]"))) if item[0] in "'\"" else item for item in items)
    return [answer for answer in answers if answer.strip()]


def _trimmed(document: str) -> str:
    return "\n".join(line.rstrip() for line in document.strip().split("\n"))
