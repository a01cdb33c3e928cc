"""Tiny invented corpora in the real layouts."""

import json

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
