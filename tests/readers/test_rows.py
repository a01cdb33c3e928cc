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
    def call(text, encoding="utf-8"):
        (tmp_path / "rows").write_bytes(text.encode(encoding))
        return list(read_rows(tmp_path / "rows", is_header, "name and note", call.notes.append))

    call.notes = []
    return call


@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n"), ("utf-8", "\r")],
)
@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (CSV, [2, 4]),
        ('sep=;\nname;note\nZoë;"a, b; ""c""\nd"\nOrla', [3, 5]),
        ('Staff, 2024\t\n\t\nname\tnote\n\nZoë\t"a, b; ""c""\nd"\n\t\nname\tnote\nOrla\t\t\n', [5, 9]),
        ('name, note\nZoë, "a, b; ""c""\nd"\nOrla,\n', [2, 4]),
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
    assert len(read.notes) == text.startswith("Staff") + ("utf" not in encoding and "ë" in text)


@given(st.lists(st.tuples(*[st.text('a ,;\t"\n')] * 2)), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_is_read_back(cells, delimiter):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows([("name", "note"), *cells])
    rows = table_rows(file.getvalue(), None, is_header, "", print)
    assert [[cell.lstrip(" ") for cell in row.values()] for _, row in rows] == [
        [cell.lstrip(" ") for cell in pair] for pair in cells if "".join(pair).strip()
    ]


def test_no_cell_is_too_long_or_hidden_by_its_name(read):
    (row,) = read(f'name,note,note,\n"{"x" * 2_000_000}",b,c,d')
    assert row.values == {"name": "x" * 2_000_000, "note": "b", "note (2)": "c", "column 4": "d"}


def test_tsv_need_not_quote(read):
    assert read('name\tnote\n"Open\t"Yes" she said\n')[0].values == {
        "name": '"Open',
        "note": '"Yes" she said',
    }


def test_quotes_typed_by_hand(read):
    rows = read('name,note\n"Hamlet" is by whom?,a "six" pipe\n"a, b" ,c\n')
    assert [list(row.values.values()) for row in rows] == [
        ['"Hamlet" is by whom?', 'a "six" pipe'],
        ["a, b ", "c"],
    ]


def test_an_open_quote_that_a_later_row_closes_is_refused(read):
    text = (
        'name,note,text\nMill,Wend,"The Wend turns it.\nBakery,Marta,By Marta.\nPipe,6,It is 6"\nDoor,a,b\n'
    )
    with pytest.raises(UsageError, match="line 2: the quote that opens"):
        read(text)
    assert len(read(text.replace("it.", 'it."'))) == 4


@pytest.mark.parametrize("cell", ["Tides\nHigh, low, high.", "Takings\n1,200,000", "a,b,c\n1,2,3"])
def test_lines_in_a_cell_are_not_taken_for_rows(read, cell):
    assert read(f'name,note,text\na,b,"{cell}"\n')[0].values["text"] == cell


def test_numbers_keep_their_spelling(read):
    assert read('{"name": 3.10, "note": NaN}')[0].values == {"name": "3.10", "note": None}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (" \n", "is empty"),
        ("Zoë,a\n", "no header row; it starts with 'Zoë,a'"),
        (CSV + "a,b,c\n", "line 5: the row has 3 cells"),
        (CSV + 'a,"b\nc,"d"\n', "line 5: the quote that opens"),
        (CSV + 'a,"b\nc,d\n', "line 5: the quote that opens"),
        (CSV + "a" + "," * 20_000, "line 5: over 16,384 cells"),
        ("PK\x03\x04\x14\0\0\0", "save as CSV"),
        (JSONL + '{"name": "a"\n' + JSONL, "line 3: the JSON that starts here is not closed"),
        (JSONL + "{'name': 1}", "line 3: not valid JSON at column 2.*double quotes"),
        (JSONL + '"text"', "line 3: the row is not a JSON object"),
        (JSONL + '{"name": 1, "name": 2}', 'line 3: "name" is there twice'),
        (JSONL + '{"name": ' + "[" * 200 + "]" * 200 + "}", "line 3: nested over 100"),
        (JSONL + '{"name": ' + "[" * 200_000, "line 3: nested over 100"),
        (json.dumps(ROWS)[:-1], "cut short"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_broken_row_names_its_line_and_cause(read, text, problem):
    with pytest.raises(UsageError, match=problem):
        read(text)
