import struct
import tracemalloc
import zipfile
import zlib
from datetime import date, datetime, time

import pytest
from corpora.samples import archive, corpora, docx, paragraph, write, xlsx

from longrule.core.errors import UsageError
from longrule.readers import office, workbooks
from longrule.readers.rows import read_rows

SHOWN = [
    (120, "120"),
    (0.1 + 0.2, "0.3"),
    ((3.1, "0.00"), "3.10"),
    ((2.675, "0.0#"), "2.68"),
    ((7, "000"), "007"),
    ((0.075, "0.0%"), "7.5%"),
    ((-12500, '"$"#,##0_);[Red]\\("$"#,##0\\)'), "-$12,500"),
    ((12.5, "#,##0.00\\ [$€-407]"), "12.50 €"),
    ((1250, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)'), "$1,250.00"),
    ((1.5e20, "0.00E+00"), "1.5e+20"),
    ((0.5, "# ?/?"), "0.5"),
    ((date(2021, 9, 6), "mm-dd-yy"), "6 September 2021"),
    ((date(2021, 9, 1), "mmm-yy"), "September 2021"),
    ((date(2026, 5, 3), "d-mmm"), "3 May"),
    ((datetime(2021, 9, 6, 9, 30), "m/d/yy h:mm"), "6 September 2021 9:30"),
    ((time(0, 5), "h:mm"), "0:05"),
    (True, "TRUE"),
    ("a_x000D_\nb", "a\r\nb"),
]


def rows_of(folder, content, notes=None):
    path = write(folder, {"sheet.xlsx": content}) / "sheet.xlsx"
    return list(
        read_rows(path, lambda names: "name" in names, "name", ([] if notes is None else notes).append)
    )


def text_of(folder, content):
    return corpora(haystack=write(folder, {"a.docx": content}) / "a.docx").essays().pieces


def test_a_cell_is_read_as_the_sheet_shows_it(tmp_path):
    rows = rows_of(tmp_path, xlsx(Sheet=[["name"], *([cell] for cell, _ in SHOWN)]))
    assert [row.values["name"] for row in rows] == [text for _, text in SHOWN]


def test_the_table_is_found_behind_a_cover_sheet_and_a_title(tmp_path):
    table = [["Title"], [], [None, "name", "note"], [None, "a"], [], [None, "b", "c", "aside"]]
    rows = rows_of(tmp_path, xlsx(Cover=[["Read me"]], Table=table, Old=[["name"], ["z"]]), notes := [])
    assert [(row.line, *row.values.values()) for row in rows] == [
        (4, "", "a", ""),
        (6, "", "b", "c", "aside"),
    ]
    assert '"Old"' in notes[0] and "line 3" in notes[1]
    with pytest.raises(UsageError, match="no sheet with a header row; it starts with 'Read me'"):
        rows_of(tmp_path, xlsx(Cover=[["Read me"]]))


def test_word_text_has_its_changes_accepted_and_a_table_keeps_its_rows(tmp_path):
    changed = (
        '<w:p><w:r><w:t xml:space="preserve">It costs </w:t></w:r><w:del><w:r><w:delText>5</w:delText></w:r></w:del>'
        "<w:ins><w:r><w:t>7 &lt;net&gt;.</w:t></w:r></w:ins></w:p>"
    )
    row = "".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in ("Bolt", "M8"))
    body = f"{changed}<w:tbl><w:tr>{row}</w:tr></w:tbl>"
    assert text_of(tmp_path, docx(body)) == ("It costs 7 <net>.", "Bolt | M8")
    assert text_of(tmp_path, xlsx(Parts=[["Bolt", 8]])) == ("Parts\nBolt | 8",)


def test_word_fields_are_kept_and_numbers_do_not_run_together(tmp_path):
    def run(text, looks=""):
        return f'<w:r><w:rPr>{looks}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'

    raised = '<w:vertAlign w:val="superscript"/>'
    field = f'<w:fldSimple w:instr="REF a > b">{run("4.2")}</w:fldSimple>'
    runs = run("By "), field, run(", 10"), run(6, raised), run(" cost "), run(400, "<w:strike/>"), run(450)
    body = f"<w:p>{''.join(runs)}{run(' on the 1')}{run('st', raised)}</w:p>"
    assert text_of(tmp_path, docx(body)) == ("By 4.2, 10^6 cost ~~400~~450 on the 1st",)


def understated(content):
    """The directory gives the size and checksum of the first byte alone."""
    at = content.rindex(b"PK\x01\x02")
    packed = content[at + 20 : at + 24]
    return content[: at + 16] + struct.pack("<I4sI", zlib.crc32(b" "), packed, 1) + content[at + 28 :]


@pytest.mark.parametrize(("read", "part"), [(rows_of, "xl/workbook.xml"), (text_of, "word/document.xml")])
def test_a_file_that_unpacks_past_the_limit_is_refused_in_little_memory(tmp_path, read, part):
    big = archive({part: b" " * (office.MOST_UNPACKED + 1)})
    cases = [
        (understated(big), "is a damaged"),
        (big, "unpacks to over 32 MiB"),
        (archive({part: '<!DOCTYPE a [<!ENTITY b "c">]><a/>'.encode("utf-16")}), "XML entities"),
        (archive({part: "<a/>"}, zipfile.ZIP_BZIP2), "not compressed as Office does"),
        (big[:99], "is a damaged"),
        (b"\xd0\xcf\x11\xe0", "old or password-protected"),
    ]
    import mammoth  # noqa: F401
    import openpyxl  # noqa: F401

    tracemalloc.start()
    try:
        for content, problem in cases:
            with pytest.raises(UsageError, match=problem):
                read(tmp_path, content)
        assert tracemalloc.get_traced_memory()[1] < office.MOST_UNPACKED / 8
    finally:
        tracemalloc.stop()


def test_cells_count_against_the_limit_too(tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "MOST_UNPACKED", 10_000)
    with pytest.raises(UsageError, match="unpacks to over"):
        rows_of(tmp_path, xlsx(Sheet=[["name"], *[["x" * 1000]] * 11]))
