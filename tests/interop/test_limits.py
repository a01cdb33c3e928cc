"""Files that are larger than memory should hold at once."""

import pytest
from foreign_files import SAVED, jsonl, predictions, refused, scores, write

from longrule.interop import layout
from longrule.readers import rows
from longrule.readers import text as textfiles

FILE = "m/4096/pred/qa_1.jsonl"
TEXT = jsonl(predictions(30, 40))


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(textfiles, "_PIECE", 300)
    monkeypatch.setattr(textfiles, "MAX_BYTES", 1000)


@pytest.mark.parametrize("form", ["bom", "crlf", "blank lines", "no last newline", "gzip"])
def test_jsonl_may_pass_the_limit_on_a_file(cli, small, form):
    write(FILE, SAVED[form](TEXT))
    result = cli("score m --json")
    assert (scores(result), result.json["cells"][0]["scored"]) == ({("qa_1", 4096): 75}, 40)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (b'{"pred": "a"}', "line 41: outputs is missing"),
        (b'{"pred": oops}', "line 41: not valid JSON at column 10"),
        (b'{"pred": "' + b"a" * 1000 + b'"}', "over the limit of 1,000 bytes"),
    ],
    ids=["field", "json", "size"],
)
def test_a_later_piece_keeps_its_line_numbers(cli, small, row, words):
    write(FILE, TEXT.encode() + row + b"\n" + TEXT.encode())
    assert refused(cli("score m"), words)


def test_too_many_rows(cli, monkeypatch):
    monkeypatch.setattr(rows, "MAX_ROWS", 39)
    write(FILE, TEXT)
    assert refused(cli("score m"), "line 40: over the limit of 39 rows")


def test_too_many_files(cli, monkeypatch):
    monkeypatch.setattr(layout, "MAX_ENTRIES", 2)
    write(FILE, TEXT)
    assert refused(cli("score m"), "over 2 files")
