"""Sheets whose documents are the files of a folder."""

import json

import pytest
from corpora.samples import docx, paragraph, pdf, write

from longrule.core.errors import UsageError
from longrule.core.options import DataOptions
from longrule.corpora import Corpora

RIVER = "The river Wend turns the wheel of the Grey Mill."
LOG = "".join(f"Ferry number {i} leaves the harbour at noon. " for i in range(100, 160))
FILES = {
    "Mills/Grey Mill, 1821.docx": docx(
        paragraph(LOG) + paragraph(RIVER) + paragraph(LOG.replace("Ferry", "Barge"))
    ),
    "café_menu.txt": b"Soup costs 12 crowns. The cook is Orla. Probation lasts three months.",
    "2023/report.txt": b"The manager was Edda. She had 12 hens.",
    "2024/report.txt": b"The manager was Finn. Orla left in May.",
    "scan.pdf": pdf([]),
}
MILL = "Mills/Grey Mill, 1821"


@pytest.fixture
def read(tmp_path):
    def call(*rows, more=None):
        told = []
        write(tmp_path, FILES | (more or {}) | {"qa.jsonl": "\n".join(map(json.dumps, rows)).encode()})
        own = Corpora(DataOptions(qa=tmp_path / "qa.jsonl", haystack=tmp_path), tell=told.append)
        data = own.qa("own")
        titles = [[data.documents[i].partition("\n")[0] for i in q.support] for q in data.questions]
        return data, titles, " ".join([*told, *own.warnings])

    return call


def test_files_are_named_as_people_type_them(read):
    typed = {
        "grey mill 1821": [MILL],
        "Grey Mill, 1821.DOC": [MILL],
        "C:\\Users\\me\\Mills\\Grey%20Mill,%201821.docx (page 3)": [MILL],
        "Cafe menu.txt": ["café_menu"],
        "grey mill": [MILL],
        "Menu, p. 2": ["café_menu"],
        "./2023/report": ["2023/report"],
        "2024\\Report.txt, cafe\u0301_menu": ["2024/report", "café_menu"],
        "Grey Mill, 1821; 2023/report.txt": [MILL, "2023/report"],
    }
    for column in ("Source file", "File name", "Document", "source"):
        rows = [{"Question": f"Who {name}?", "Expected answer": "Wend", column: name} for name in typed]
        data, titles, _ = read(*rows)
        assert titles == list(typed.values())
        assert len(data.documents) == 4  # and not the sheet


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("Gray Mil.docx", "has no file 'Gray Mil.docx'. The nearest are: Mills/Grey Mill, 1821.docx"),
        ("cafe men", "The nearest are: café_menu.txt"),
        ("Grey Mill 1822", "has no file"),
        ("report", "could be 2023/report.txt or 2024/report.txt"),
        ("scan", "probably a scan"),
    ],
)
def test_a_name_that_fits_no_one_file_is_refused(read, name, problem):
    with pytest.raises(UsageError, match=f"line 2: .*{problem}"):
        read(*({"question": "Who?", "answer": "Orla", "document": each} for each in ("cafe menu", name)))


def test_a_column_of_names_that_are_all_mistyped_is_not_taken_for_the_documents(read):
    with pytest.raises(UsageError, match=r"has no file 'Gray Mil'.*Grey Mill"):
        read({"question": "Which river?", "answer": "Wend", "source": "Gray Mil"})


@pytest.mark.parametrize(
    "cells",
    [
        {"file": "menu", "source": "page 12"},
        {"file": "menu", "context": "asked by the cook"},
        {"file": "N/A"},
        {"document": "-"},
    ],
)
def test_a_remark_or_a_dash_is_not_taken_for_the_document(read, cells):
    row = {"Test question": "How many crowns does soup cost?", "Model answer": "12"}
    assert read(row | cells)[1] == [["café_menu"]]


def test_a_copy_of_the_questions_is_left_out_but_an_faq_is_not(read):
    row = {"question": "Who is the cook?", "answer": "Orla"}
    data, titles, said = read(row, more={"old.csv": b"question,answer\nWho is the cook?,Orla"})
    assert titles == [["café_menu"]] and "questions themselves: old.csv" in said
    assert not any(row["question"] in text for text in data.documents)
    row = {"question": "Who owns the bridge?", "answer": "Sven"}
    assert read(row, more={"faq.txt": b"Who owns the bridge? Sven does."})[1] == [["faq"]]


def test_the_passage_of_a_yes_or_no_is_found_by_its_question(read):
    asked = {"Does probation last two months?": "No", "Are there goats on the bridge?": "TRUE"}
    _, titles, said = read(*({"question": q, "answer": a} for q, a in asked.items()))
    assert titles == [["café_menu"]] and "1 left out" in said


def test_answers_alone_are_found_shown_or_left_out_by_name(read):
    asked = {
        "Which river turns the mill?": "wend",
        "Who is the cook?": "Orla",
        "How many hens did Edda have?": "12",
        "Who won?": "Orla",
        "Who owns the bridge?": "Sven",
        "How many goats graze?": "12",
        "How many months is probation?": "3",
    }
    _, titles, said = read(*({"question": q, "answer": a} for q, a in asked.items()))
    assert titles == [[MILL], ["café_menu"], ["2023/report"], ["café_menu"]]
    assert f"{MILL}.docx: {RIVER}" in said and "3 left out" in said
    assert '"Who won?", is in too many places to tell, such as 2024/report.txt, café_menu.txt' in said
    assert 'line 5, "Who owns the bridge?", was found in no file' in said


def test_no_distractor_repeats_the_evidence(read):
    row = {"question": "Which river turns the mill?", "answer": "Wend", "file": "Grey Mill, 1821"}
    data, _, _ = read(row, more={"copy.pdf": pdf(["The river Wend turns the", "wheel of the Grey Mill."])})
    (question,) = data.questions
    ((number, span),) = question.evidence.items()
    assert RIVER in data.documents[number][slice(*span)] and span[1] - span[0] < 800
    assert sorted(text.partition("\n")[0] for text in data.sections([question])) == [
        "2023/report",
        "2024/report",
        "café_menu",
    ]


@pytest.mark.parametrize(
    "mark",
    [
        {"answer": "No answer"},
        {"answer": "[not in the documents]"},
        {"answer": "", "Answerable?": "no"},
        {"is_impossible": True},
    ],
)
def test_a_question_may_be_marked_as_having_no_answer(read, mark):
    data, titles, said = read({"question": "Who owns the bridge?"} | mark)
    assert (data.questions[0].answers, titles, "left out" in said) == ((), [[]], False)
