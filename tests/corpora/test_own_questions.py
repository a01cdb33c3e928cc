import json

import pytest
from corpora.samples import corpora, write

from longrule.core.errors import UsageError
from longrule.corpora import Question

MILL = "The river Wend has turned the wheel of the Grey Mill for centuries."
ROW = {"question": "Which river?", "answer": "Wend", "document": MILL}
OTHER = {"document": "The ferry leaves at noon."}


@pytest.fixture
def read(tmp_path):
    def call(*rows, **options):
        text = "\n".join(row if isinstance(row, str) else json.dumps(row) for row in rows)
        own = corpora(qa=write(tmp_path, {"qa": text.encode()}) / "qa", **options)
        assert not own.may_download("own")
        return own.qa("own"), " ".join(own.warnings)

    return call


@pytest.mark.parametrize(
    "rows",
    [
        ["QUESTION;Answer(s);Context 1;Context 2", 'Which river?;["Wend", "3.10"];A;B', ";;C;"],
        ["query,answer,answer,docs", "Which\xa0river? ,Wend,3.10,\"['A', 'B']\"", ",,,C"],
        ["question,answers,passages", "Which river?,['Wend' '3.10'],['A' 'B']", ",[],C"],
        ['{"input": "Which river?", "answers": ["Wend", 3.10], "contexts": ["A", "B"]}', {"text": "C"}],
        [
            {"q": "Which river?", "answers": {"text": ["Wend", "3.10"]}, "ctxs": [{"text": "A"}, "B"]},
            {"doc": "C"},
        ],
        [ROW | {"aliases": ["3.10"], "document": ["A", "B", "A "]}, {"question": None, "document": ["C"]}],
    ],
)
def test_usual_names_and_lists_read_alike(read, rows):
    data, _ = read(*rows)
    assert data.questions == (Question("Which river?", ("Wend", "3.10"), (0, 1), ()),)
    assert (data.documents, data.source.name, data.source.origin) == (("A", "B", "C"), "own", "own")


def test_a_document_under_two_questions_is_one_and_a_clean_file_has_no_warning(read):
    data, notes = read(
        ROW, {"question": "Which mill?", "answer": "grey", "doc": MILL.replace(" ", "\n")}, OTHER
    )
    assert ([q.support for q in data.questions], len(data.documents), notes) == ([(0,), (0,)], 2, "")


def test_a_retyped_question_is_one_unless_the_first_release_counted_two(read, tmp_path):
    retyped = {"question": "which  River"}
    assert len(read(ROW, ROW | retyped, ROW | retyped, OTHER)[0].questions) == 2
    folder = write(tmp_path / "own", {"mill.txt": MILL.encode(), "ferry.txt": b"The ferry leaves at noon."})
    bare = ROW | {"document": ""}
    assert len(read(bare, bare | retyped, haystack=folder)[0].questions) == 1


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"question": "Where?", "answer": "Avon"}, "line 2: no answer is in"),
        ({"question": "Wend or Avon?"}, "line 2: an answer is in the question"),
        ({"question": "What?", "answer": "he"}, "line 2: an answer is so short"),
        ({"question": "What?", "answer": MILL * 2, "document": MILL * 2}, "line 2: every answer is over 80"),
        ({"answer": "Avon", "document": "The Avon."}, "lines 1, 2: the same question has other answers"),
        ({"answer": "river Wend"}, "line 2: the same question and documents again"),
        ({"question": "which  River"}, "line 2: an earlier question again"),
        ({"question": "", "answer": "", "document": "", "id": 7}, "not used: id.*line 2: skipped"),
    ],
)
def test_what_would_mislead_gets_a_warning(read, change, warning):
    notes = read(ROW, ROW | change, OTHER)[1]
    assert all(part in notes for part in warning.split(".*"))


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"answer": [" "]}, "the question has no answer"),
        ({"document": None, "txt": "a"}, "the question has no document.*txt"),
        ({"question": ""}, "the row has an answer but no question"),
        ({"ground_truth": "Avon"}, 'the answer could be "answer" or "ground_truth"'),
        ({"answer": None, "answer1": "Wend", "answer2": "Aire", "correct": "1"}, '"correct" picks one of'),
        ({"answer": ["Wend", "Aire"], "Correct option": "Wend"}, '"Correct option" picks one of'),
        ({"answer": "#N/A"}, '"answer" holds the spreadsheet error'),
        ({"document": "docs/mill.pdf"}, "the document .* is the name of a file"),
        ({"document": {"id": 1}}, '"document" must be a string'),
    ],
)
def test_a_broken_row_is_refused(read, change, problem):
    with pytest.raises(UsageError, match=f"qa, line 2: {problem}"):
        read(OTHER, ROW | change)


def test_a_haystack_is_filler_without_the_supporting_documents(read, tmp_path):
    with pytest.raises(UsageError, match=r"nothing to fill the haystack with.*--haystack"):
        read(ROW)
    text = "".join(f"Ferry number {i} leaves the harbour at noon. " for i in range(200))
    write(tmp_path, {"h/a.txt": text.encode(), "h/b.txt": MILL.replace(" of ", "\nof ").encode()})
    data, notes = read(ROW, haystack=tmp_path / "h")
    assert len(data.filler) > 20 and "1 of" in notes
    assert all(passage.startswith("Ferry") and passage.endswith("noon.") for passage in data.filler)
    assert data.source.sha256 != read(ROW, OTHER)[0].source.sha256


@pytest.mark.parametrize(
    ("cell", "answers"),
    [
        ("[1820, 3.10]", ("1820", "3.10")),
        ("[1820 'May']", ("1820", "May")),
        ("{'text': ['May', '1820'], 'answer_start': [0, 4]}", ("May", "1820")),
        ("[0, 1]", ("[0, 1]",)),
    ],
)
def test_answers_listed_in_a_cell(read, cell, answers):
    data, _ = read("question,answer,document", f'When?,"{cell}","May 1820, in [0, 1]."', ",,Other.")
    assert data.questions[0].answers == answers
