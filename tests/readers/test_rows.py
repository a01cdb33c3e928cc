import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longrule.core.errors import UsageError
from longrule.readers.rows import read_rows
from longrule.readers.tables import table_rows

ROWS = [{"name": "Zoë", "note": 'a, b; "c"\nd'}, {"name": "Orla", "note": ""}]
CSV = 'name,note\nZoë,"a, b; ""c""\nd"\nOrla,\n'
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)


def is_header(names):
    return {"name", "note"} <= set(names)


@pytest.fixture
def read(tmp_path):
    def call(text, encoding="utf-8", **options):
        (tmp_path / "rows").write_bytes(text.encode(encoding))
        return list(read_rows(tmp_path / "rows", is_header, "name and note", call.notes.append, **options))

    call.notes = []
    return call


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (CSV, [2, 4]),
        ('sep=;\nname;note\nZoë;"a, b; ""c""\nd"\nOrla', [3, 5]),
        ('Staff, 2024\t\n\t\nname\tnote\n\nZoë\t"a, b; ""c""\nd"\n\t\nname\tnote\nOrla\t\t\n', [5, 9]),
        ('name, note\nZoë, "a, b; ""c""\nd" \nOrla,\n'.replace("name, ", "name,"), [2, 4]),
        (f"```csv\n{CSV}```\n", [3, 5]),
        (JSONL, [1, 2]),
        (JSONL.replace("}\n", "},\n\n"), [1, 3]),
        (json.dumps(ROWS, indent=1), [2, 6]),
        (json.dumps({"version": [1], "data": ROWS}, indent=1), [6, 10]),
    ],
)
def test_every_form_gives_the_same_rows_with_their_lines(read, text, lines, newline, encoding):
    rows = read(text.replace("\n", newline), encoding)
    assert ([row.values for row in rows], [row.line for row in rows]) == (ROWS, lines)
    assert len(read.notes) == text.startswith("Staff") + (encoding == "cp1252" and "ë" in text)


@given(st.lists(st.tuples(*[st.text('a ,;\t"\n')] * 2)), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_is_read_back(cells, delimiter):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows([("name", "note"), *cells])
    rows = table_rows(file.getvalue(), None, is_header, "", print)
    assert [tuple(row.values()) for _, row in rows] == [pair for pair in cells if "".join(pair).strip()]


def test_no_cell_is_too_long_or_hidden_by_its_name(read):
    (row,) = read(f'name,note,note,\n"{"x" * 2_000_000}",b,c,d')
    assert row.values == {"name": "x" * 2_000_000, "note": "b", "note (2)": "c", "column 4": "d"}


def test_tsv_need_not_quote(read):
    assert read('name\tnote\n"Open\t"Yes" she said\n')[0].values == {
        "name": '"Open',
        "note": '"Yes" she said',
    }


def test_numbers_may_keep_their_spelling(read):
    text = '{"name": 3.10, "note": NaN}'
    assert read(text)[0].values == {"name": 3.1, "note": None}
    assert read(text, numbers_as_text=True)[0].values == {"name": "3.10", "note": None}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (" \n", "is empty"),
        ("Zoë,a\n", "no header row; it starts with 'Zoë,a'"),
        (CSV + "a,b,c\n", "line 5: the row has 3 cells"),
        (CSV + 'a,"b\nc,"d"\n', "line 5: the quote that opens"),
        (CSV + "a" + "," * 20_000, "line 5: over 16,384 cells"),
        ("PK\x03\x04", "save as CSV"),
        (JSONL + '{"name": "a"\n' + JSONL, "line 3: the JSON that starts here is not closed"),
        (JSONL + "{'name': 1}", "line 3: not valid JSON at column 2.*double quotes"),
        (JSONL + '"text"', "line 3: the row is not an object"),
        (JSONL + '{"name": 1, "name": 2}', 'line 3: "name" is there twice'),
        (JSONL + '{"name": ' + "[" * 200 + "]" * 200 + "}", "line 3: nested over 100"),
        (JSONL + '{"name": ' + "[" * 200_000, "line 3: nested over 100"),
        (JSONL + '{"name": ' + "1" * 5000 + "}", "line 3: a number has too many digits"),
        (json.dumps(ROWS)[:-1], "cut short"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_broken_row_names_its_line_and_cause(read, text, problem):
    with pytest.raises(UsageError, match=problem):
        read(text)
