"""The metric of own questions."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import longrule
from longrule import scoring
from longrule.core.backend import Reply

SAME = [
    ("Marta Olsen", "It was founded by Marta\nOlsen, a nurse."),
    ("10\u2009000 metres", "10,000 metres away"),
    ("山田\u3000花子", "著者は山田花子です。"),
    ("서울", "서울입니다"),
    ("120", "有120名员工"),
    ("120", "١٢٠"),
    ("$12,500", "12500 dollars"),
    ("12500 dollars", "**USD 12,500.00**"),
    ("$12,500", "twelve thousand five hundred dollars"),
    ("$12,500", "12,500."),
    ("12500", "It cost $12.5k."),
    ("1.234.567,50 €", "1,234,567.5 euros"),
    ("1.3 million", "1,300,000"),
    ("two million", "2 million"),
    ("$1.5bn", "1.5 billion dollars"),
    ("15%", "fifteen per cent"),
    ("0.5", "It is .50 wide"),
    ("three", "3"),
    ("21", "Twenty-one."),
    ("-5", "minus five degrees"),
    ("nineteenth", "the 19th century"),
    ("6 inches", "6"),
    ("6 mm", "6mm"),
    ("9:30 a.m.", "09:30 AM"),
    ("1914\u20131918", "1914-1918"),
    ("September 6th, 1847", "September 6, 1847"),
    ("September 6th, 1847", "on the sixth of September 1847."),
    ("1847-09-06 00:00:00", "6 Sept. 1847"),
    ("6/9/1847", "September 6, 1847"),
    ("9/6/1847", "September 6, 1847"),
    ("September 1847", "September 6, 1847"),
    ("September 6", "1847-09-06"),
    ("1847", "September 6, 1847"),
    ("29 February", "Feb 29th"),
    ("the U.S.", "US"),
    ("Zoë O\u2019Neil", "zoe o'neil's"),
    ("e-mail", "by email"),
    ("Pasek & Paul", "Pasek and Paul"),
    ("a minor basilica", "Minor basilica"),
    ("tomato", "Tomatoes"),
    ("cities", "one city"),
    ("B12", "vitamin B-12"),
    ("C++", "It is in C++."),
    ("no", "No, the documents do not mention it."),
    ("yes", "Yes. There is no doubt."),
    ("Document 3", "document three, that is, Document 3"),
    ("9 am", "At 9:00 A.M."),
    ("17:00", "5pm"),
    ("5:00", "5:00 p.m."),
    ("8:30 AM", "8.30am"),
    ("$12,500", "It cost 12,500."),
    ("3 months", "a three-month trial"),
    ("10-15", "ten to fifteen"),
    ("Tromsø", "Tromso"),
    ("Dr. Ines Okafor", "Ines Okafor"),
    ("Ines Okafor (chair)", "Ines Okafor"),
    ("TRUE", "Yes, it does."),
    ("No.", "False"),
    ("no", "No pets may stay."),
    ("no", "The answer is no because it is shut."),
    ("?", "?"),
    ("$12,500", "The rent is 12,500 a month."),
    ("thirty (30) days", "30 days"),
    ("06-Sep-19", "September 6th, 2019"),
    ("9/6/19", "6 September 2019"),
    ("The", "the"),
]
DIFFERENT = [
    ("120", "1200"),
    ("120", "1,120"),
    ("120", "120,000"),
    ("120", "120.5"),
    ("120", "120 million"),
    ("120", "one hundred and twenty-one"),
    ("12", "1 2"),
    ("12", "vitamin B12"),
    ("5", "-5"),
    ("5", "0.5"),
    ("2", "1/2"),
    ("30", "9:30"),
    ("7", "007"),
    ("3.1", "3.1.4"),
    ("102", "10²"),
    ("1" * 40, "1" * 39 + "2"),
    ("$5", "€5"),
    ("5%", "$5"),
    ("1", "No one knows."),
    ("2", "the second one"),
    ("3", "Document 3 says five."),
    ("1990", "the 1990s"),
    ("6 September", "6"),
    ("September 6, 1847", "September 16, 1847"),
    ("September 6, 1847", "September 1847"),
    ("September 6, 1847", "1847-06-09"),
    ("6/9/1847", "9/6/1847"),
    ("Ann", "Joanna"),
    ("Wend", "Wendover"),
    ("राम", "रामायण"),
    ("Plan A", "Plan B"),
    ("A Block", "B Block"),
    ("C", "C++"),
    ("no", "I do not know."),
    ("no", "There is no information on that."),
    ("no", "Yes, and no wonder."),
    ("Wend", "Aire\nQuestion: Is it the Wend?"),
    ("Wend", "Aire\n\nDocument 1:\nThe Wend is a river."),
    ("Wend", ""),
    ("9 am", "9 pm"),
    ("$12,500", "It is €12,500 a month."),
    ("06-Sep-19", "6 September 2020"),
    ("12 am", "12:00"),
    ("3 months", "See section 3."),
    ("Leeds (north)", "Leeds (south)"),
    ("Dr. Okafor", "Mrs. Okafor"),
    ("no", "Pets may stay, with no fee."),
    ("no", "No information is given."),
    ("yes", "That is not true."),
]
DECLINED = [
    "none",
    "N/A",
    "Unknown.",
    "Not in the documents.",
    "I don\u2019t know.",
    "The documents do not say.",
    "I'm sorry, but I couldn't find that.",
    "The text describes six mills. It does not mention a bakery.",
    "There is no information about the 1847 flood.",
    "It cannot be determined from the given documents.",
    "The year is not provided in the document.",
    "None of the documents gives it.",
    'The answer is "none".',
    "No insurer is mentioned.",
    "There is no insurer named in the documents.",
    "The documents do not hold the name.",
    "The text does not identify the insurer.",
    "Nothing in the documents says which.",
]
INVENTED = [
    "1847",
    "",
    "No",
    "None other than Marta",
    "The Unknown Soldier",
    "It did not open until 1847.",
    "1847 (not stated in the documents)",
    "In 1847, although the text does not say so.",
    "The documents do not say, but it was probably 1847.",
]


@pytest.mark.parametrize(("answer", "reply"), SAME)
def test_another_spelling_is_right(answer, reply):
    assert scoring.score("words", reply, [answer]) == 1


@pytest.mark.parametrize(("answer", "reply"), DIFFERENT)
def test_another_value_is_wrong(answer, reply):
    assert scoring.score("words", reply, [answer]) == 0


def test_where_there_is_no_answer_only_saying_so_is_right():
    assert [reply for reply in DECLINED + INVENTED if scoring.score("words", reply, ["none"])] == DECLINED


PIECES = [
    "1",
    "000",
    "31",
    "1847",
    "may",
    " ",
    ",",
    ".",
    "/",
    "-",
    ":",
    "$",
    "a",
    "one",
    "million",
    "th",
    "\n",
    "\0",
]


@given(st.text(min_size=1) | st.lists(st.sampled_from(PIECES), min_size=1).map("".join))
def test_any_answer_matches_itself(answer):
    assert not answer.strip() or scoring.score("words", answer, [answer]) == 1


def test_a_very_long_number_is_no_trouble():
    assert scoring.score("words", "9" * 8000 + ".5 million", ["9"]) == 0


def test_rulers_tasks_keep_rulers_metric(cli, fake):
    Path("qa.csv").write_text(
        "question,answer,document\n"
        "How many staff?,120,The plant has 120 staff and 1200 machines.\n"
        "How many ships?,450,The port has 450 ships and 4500 boats.\n"
    )
    fake(lambda request: Reply(f"{request.sample.answers[0]}0"))
    own = cli("run fake:x --qa qa.csv --lengths 256 --out own --json").json
    ruler = cli("run fake:x --tasks qa_1 --corpus builtin --lengths 1k --samples 2 --json").json
    assert (own["avg"], ruler["avg"]) == (0, 100)
    assert own["protocol"]["tasks"]["own_qa"]["match"] == "words"
    example = next(longrule.generate("HuggingFaceTB/SmolLM2-135M-Instruct", qa="qa.csv", lengths=256))
    assert [example.score(example.answers[0] + end) for end in ("0", ".")] == [0, 100]

    # As release 1bc4391 wrote it.
    manifest = json.loads(Path("own/run.json").read_text())
    del manifest["protocol"]["tasks"]["own_qa"]["match"]
    Path("own/run.json").write_text(json.dumps(manifest))
    assert cli("score own --json").json["avg"] == 0
