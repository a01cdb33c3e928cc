"""Tiny invented corpora in the real layouts."""

import io
import json
import zipfile

from longrule.core.options import DataOptions
from longrule.corpora import Corpora


def asked(question, *answers, **more):
    return {"question": question, "answers": [{"text": answer} for answer in answers], **more}


def squad(*paragraphs):
    return {"data": [{"paragraphs": [{"context": text, "qas": qas} for text, qas in paragraphs]}]}


SQUAD = squad(
    (
        "Zoë keeps the café at North Harbour.",
        [
            asked("Where is the café?", "North Harbour", "Harbour", "North Harbour", is_impossible=False),
            asked("Who sold it?", is_impossible=True),
        ],
    ),
    ("The ferry leaves at noon.", [asked("When does the ferry leave?", "noon")]),
)
HOTPOT = {
    "question": "Which river runs past Orla's mill?",
    "answer": "the Wend",
    "supporting_facts": [["Orla", 0], ["Grey Mill", 0], ["Grey Mill", 1]],
    "context": [
        ["Ferry", ["It leaves at noon."]],
        ["Grey Mill", ["It is old.", " It stands on the Wend."]],
        ["Orla", ["Orla owns Grey Mill."]],
    ],
}
FILES = {
    "essays/a.txt": b"First essay.",
    "essays/b.txt": b"Second essay.\n",
    "essays/c.txt": b"Third essay.",
    "squad.json": json.dumps(SQUAD).encode(),
    "hotpotqa.json": json.dumps([HOTPOT]).encode(),
}
ESSAYS = "First essay.Second essay.\nThird essay."


def write(folder, files):
    """Bytes are written as they are, anything else as JSON."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return folder


def corpora(**options):
    return Corpora(DataOptions(**options))


def pdf(*pages):
    kids = " ".join(f"{3 + 2 * i} 0 R" for i in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    for i, lines in enumerate(pages):
        font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
        text = "BT /F 9 Tf 12 TL 9 700 Td " + "".join(f"({line}) Tj T* " for line in lines) + "ET"
        objects.append(f"<</Type/Page/Parent 2 0 R/Resources{font}/Contents {4 + 2 * i} 0 R>>")
        objects.append(f"<</Length {len(text)}>>\nstream\n{text}\nendstream")
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    return (
        f"{body}{table}trailer<</Root 1 0 R/Size {len(objects) + 1}>>\nstartxref\n{len(body)}\n%%EOF".encode()
    )


def archive(parts, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", compression) as out:
        for name, content in parts.items():
            out.writestr(name, content)
    return stream.getvalue()


def paragraph(text):
    return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"


def docx(body):
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    return archive(
        {"word/document.xml": f'<w:document xmlns:w="{space}"><w:body>{body}</w:body></w:document>'}
    )


def xlsx(**sheets):
    """A cell may be a value and its number format."""
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for line, row in enumerate(rows, 1):
            for column, cell in enumerate(row, 1):
                value, form = cell if isinstance(cell, tuple) else (cell, "General")
                sheet.cell(line, column, value).number_format = form
    book.save(stream := io.BytesIO())
    return stream.getvalue()
