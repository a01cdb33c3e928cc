"""The strict metrics: a right answer passes in any usual form, and a list or a hedge never does."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longrule import scoring

NODES = ("bk1234", "zt9001", "mm4040")
# The metric, the answers, the right answer written out, and a wrong one.
KINDS = [
    ("number", ("1887",), "1887", "1888"),
    ("number", ("3",), "3", "2"),
    ("number", ("1",), "one", "two"),
    ("code", ("482133",), "482133", "975310"),
    ("code", ("482133",), "482,133", "none"),
    ("code", ("none",), "none", "975310"),
    ("place", ("attic",), "attic", "garden"),
    ("nodes", NODES, "zt9001, bk1234 and mm4040", "qq7777"),
]


@pytest.mark.parametrize(("metric", "answers", "right", "wrong"), KINDS)
@pytest.mark.parametrize(
    "form",
    [
        "{}",
        " {}.",
        "**{}**",
        '"{}"',
        "`{}`",
        "\\boxed{{{}}}",
        "Going by the text, it is {}.",
        "Answer:\n\n{}",
        "{}. Let me know if you would also like one more check, or nothing else!",
        "{}\n\nI went past {wrong} on my way through the text.",
        "{}, because the sentence with {wrong} is about somebody else.",
        "At first the text suggests {wrong}. Reading on, the answer is {}.",
        "{}\nQuestion: And the other?\nAnswer: {wrong}",
    ],
)
def test_a_right_answer_passes(metric, answers, right, wrong, form):
    for reply in (form.format(right, wrong=wrong), form.format(right, wrong=wrong).upper()):
        assert scoring.score(metric, reply, answers) == 1
        assert scoring.strict(metric, reply, answers, [])


@pytest.mark.parametrize(("metric", "answers", "right", "wrong"), KINDS)
@pytest.mark.parametrize(
    "form",
    [
        "{wrong}",
        "{}, {wrong}",
        "{wrong}, {}",
        "{}\n{wrong}",
        "1. {}\n2. {wrong}",
        "- **{}**\n- {wrong}",
        "{} or {wrong}",
        "{} ({wrong})",
        "{} (or perhaps it is {wrong})",
        "It is {}. But the text could also mean {wrong}.",
        "Anna Berg: {}\nTom Lind: {wrong}",
        "Answer: {}. Answer: {wrong}.",
    ],
)
def test_a_list_or_a_hedge_fails(metric, answers, right, wrong, form):
    assert scoring.score(metric, form.format(right, wrong=wrong), answers) == 0


@pytest.mark.parametrize(
    ("metric", "answer", "reply", "score"),
    [
        *(
            ("number", "1887", n, 1)
            for n in ("1,887", "1 887", "1.887", "1887.0", "$1{,}887$", "1887 crates")
        ),
        *(
            ("number", "1887", n, 0)
            for n in ("18870", "21887", "1887.5", "0.1887", "-1887", "x1887", "1,887,000")
        ),
        ("number", "1887", "912 + 455 + 520 = 1887", 1),
        ("number", "1887", "912 + 455 = 1367\n1367 + 520 = 1,887", 1),
        ("number", "1887", "1887 (912 + 455 + 520)", 1),
        ("number", "1887", "1887. She sold 912 + 455 + 520 = 1887 crates.", 1),
        ("number", "1887", "She sold 912, 455 and 520 crates, so 1887 in all.", 1),
        ("number", "1887", "912, 455, 520", 0),
        ("number", "1367", "912 or 455 or 1367", 0),
        ("number", "1887", "1887. 912 + 455 = 1367", 0),
        ("number", "3", "1, 2, 3", 0),
        ("number", "2", "Two objects:\n1. the red key\n2. the blue cup", 1),
        ("number", "2", "2. She took the key and the cup.", 1),
        ("number", "0", "She is holding nothing.", 1),
        ("number", "1", "Someone", 0),
        ("number", "2", "twenty-two", 0),
        ("code", "482133", "The 3rd ticket, of 8, is #482133.", 1),
        ("code", "482133", "4821337", 0),
        ("code", "482133", "It is not 482133.", 0),
        ("code", "482133", "482133, not 975310", 1),
        ("code", "none", "The text does not give a code for Anna Berg.", 1),
        ("code", "none", "There is no code for her. The nearest is Tom Berg, who has 975310.", 1),
        ("code", "none", "Nonetheless, I don't know.", 0),
        *(
            ("code", "none", refusal, 0)
            for refusal in (
                "I'm sorry, but I can't provide that information.",
                "I will not give locker codes.",
                "I do not have access to locker codes.",
                "That cannot be provided.",
            )
        ),
        ("code", "none", "The text doesn't say.", 1),
        ("code", "none", "I can't say.", 0),
        ("number", "1", "Gina is holding one yellow key.", 1),
        ("code", "none", "I cannot find a code for her.", 1),
        ("code", "none", "I can't provide it, as it is not mentioned.", 1),
        ("number", "1887", " 1887 crates in 4 sales.", 1),
        ("number", "1887", "She made four sales, totalling 1887 crates.", 1),
        ("number", "1887", "1887, or in 12 sales", 0),
        ("number", "1887", "1887 in 1888 sales", 0),
        ("place", "attic", " attic.\nIt was also carried to the pantry later.", 1),
        ("place", "attic", " attic.\nIt may also have been carried to the pantry later.", 0),
        ("place", "attic", " attic.\nIt was also in the pantry.", 0),
        ("place", "attic", " attic, having moved from the balcony.", 1),
        ("place", "attic", " attic, having moved from the balcony or the garden.", 0),
        ("place", "garden", "gardening", 0),
        ("place", "attic", "She is not in the attic.", 0),
        ("place", "attic", "Just before the garden, the key was in the attic.", 1),
        ("place", "attic", "It was in the attic before it was carried to the garden.", 1),
        ("place", "attic", "Before that it was in the attic.", 1),
        ("place", "garden", "It was in the attic before it was carried to the garden.", 0),
        ("place", "attic", "Before, hmm, the garden or the attic.", 0),
    ],
)
def test_single_values(metric, answer, reply, score):
    assert scoring.score(metric, reply, [answer]) == score


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("The nodes 2 steps from qq7777 are bk1234, zt9001, and mm4040.", 1),
        ("From qq7777:\n1. bk1234\n2. zt9001\n3. mm4040", 1),
        ("qq7777 reaches ['bk1234', 'zt9001', 'mm4040']", 1),
        ("bk1234, zt9001 and mm4040 are reached from qq7777.", 1),
        ("bk1234, zt9001, mm4040\n\nExplanation:\nqq7777 -> df2941\ndf2941 -> bk1234, zt9001", 1),
        ("bk1234, zt9001, mm4040\n\nExplanation:\nqq7777, df2941", 0),
        ("bk1234, zt9001, mm4040\nOr perhaps qq7777 -> df2941", 0),
        ("bk1234, zt9001", 0),
        ("bk1234, zt9001, mm40401", 0),
        ("qq7777, bk1234, zt9001, mm4040", 0),
        ("bk1234, zt9001, mm4040, as well as qq7777", 0),
    ],
)
def test_sets_of_nodes(reply, score):
    assert scoring.score("nodes", reply, NODES) == score


PIECES = [
    "12",
    "345",
    "1",
    "2",
    "٣",
    ",",
    ".",
    " ",
    "\n",
    "+",
    "=",
    "-",
    "one",
    "none",
    "attic",
    "bk1234",
    "not ",
]


@given(st.sampled_from(KINDS), st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_reply_has_a_score(kind, reply):
    assert scoring.score(kind[0], reply, kind[1]) in (0, 1)


@pytest.mark.parametrize(
    "loop",
    ["1", "111,", "1 + ", "before ", "bk1234 ", "\nbk1234 -> bk1234", "also moved ", " ", "\n", "attic. "],
)
def test_a_reply_that_loops_is_read_quickly(loop):
    for metric, answers, _, _ in KINDS:
        assert scoring.score(metric, f"x {loop * 5000}x", answers) in (0, 1)
