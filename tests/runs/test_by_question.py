"""Own questions one by one, and an effective length that allows for those which say nothing about length."""

from pathlib import Path

import pytest

from longrule.core.backend import Reply

RUN = "run fake:m --qa qa.csv --lengths 256,400 --out out"


@pytest.fixture
def model(cli, fake):
    """Twenty questions. `answers(number, length)` says which the model gets right."""
    rows = [f"Who keeps <i>mill</i> {n}?,Keeper{n}x,Keeper{n}x keeps mill {n}.\n" for n in range(1, 21)]
    Path("qa.csv").write_text("question,answer,document\n" + "".join(rows))

    def configure(answers):
        def reply(request):
            sample = request.sample
            return Reply(
                sample.answers[0] if answers(sample.question.number, sample.key.length) else "Nobody"
            )

        return fake(reply)

    return configure


def mixed(number, length):
    """It knows 1 to 12 by heart, never gets 13 and 14, and loses 15 and 16 of the other six."""
    return number <= 12 or (length > 0 and number > (14 if length == 256 else 16))


def test_questions_that_say_nothing_about_length_do_not_hide_a_loss(cli, model):
    model(mixed)
    result = cli(f"{RUN} --json", report=True).json
    found = result["questions"]
    assert (found["known"], found["missed"], found["left_out"]) == (
        [*range(1, 13)],
        [13, 14],
        [*range(1, 15)],
    )
    assert [row["score"] for row in result["lengths"]] == [90, 80]  # which would pass
    assert [round(row["score"]) for row in found["lengths"]] == [100, 67]
    assert (result["effective_length"], result["threshold"]) == (256, 85)
    assert [row["number"] for row in found["rows"] if row["lost_at"] == [400]] == [15, 16]
    (depth,) = found["rows"][14]["lengths"][1]["missed_depths"]
    page, out = Path("out/report.html").read_text("utf-8"), cli("score out").out
    for text in out, page:
        assert "Questions lost at 400: #15, #16." in text and "Missed even at 256: #13, #14." in text
        assert "rests on 6 of 20 questions" in text and f"{depth:.0f}%" in text
    assert "<i>mill" not in page
    assert "At 400 it scores 66.7, under" in out

    held = cli("score out --threshold 80 --json").json
    assert (held["questions"]["left_out"], held["effective_length"]) == ([*range(1, 13)], 0)
    assert "count against your threshold" in cli("score out --threshold 80").out


def test_an_invented_answer_is_counted_apart(cli, model, fake):
    with Path("qa.csv").open("a") as file:
        file.write("Who keeps the bakery?,(no answer),\n")

    def reply(request):
        sample = request.sample
        if sample.question.answerable:
            return Reply(sample.answers[0] if sample.key.length else "none")
        return Reply("Marta does." if sample.key.length == 400 else "The documents do not say.")

    fake(reply)
    result = cli(f"{RUN} --json").json
    assert [row["modes"] for row in result["failures"]] == [{}, {"invented": 1}]
    assert (result["lengths"][0]["score"], result["questions"]["known"]) == (100, [])
    assert "Invented an answer where there is none: 0 of 1 at 256, 1 of 1 at 400." in cli("score out").out


def test_a_search_gives_no_length_to_a_model_that_always_declines(cli, model, fake):
    with Path("qa.csv").open("a") as file:
        file.writelines(f"Who keeps bakery {n}?,no answer,\n" for n in range(5))
    fake(lambda request: Reply("none"))
    result = cli("find fake:m --qa qa.csv --lengths 256,300 --json").json
    assert result["effective_length"] is None and "guessing scores 20" in " ".join(result["warnings"])


def test_chance_is_not_shown_as_a_loss(cli, model):
    model(lambda number, length: length and number % 2 == (length == 256))
    result = cli(f"{RUN} --json").json
    assert (len(result["questions"]["missed"]), result["questions"]["left_out"]) == (10, [])
    assert result["effective_length"] == 400


@pytest.mark.parametrize(("right", "rule"), [(True, "--threshold 50"), (False, "")])
def test_a_model_that_reads_nothing_gets_no_length(cli, model, right, rule):
    model(lambda number, length: right)
    assert not cli(f"{RUN} --samples 4 {rule} --json").json["effective_length"]


def test_several_models_are_ranked_on_the_questions_that_none_knows(cli, model):
    model(mixed)
    cli(RUN)
    model(lambda number, length: length)
    cli("run fake:reader --qa qa.csv --lengths 256,400 --out reader")
    compared = cli("compare out reader --json").json
    assert (compared["a"]["effective_length"], compared["b"]["effective_length"]) == (256, 400)
    model(mixed)
    ranked = cli("run fake:a fake:b --qa qa.csv --lengths 256,400 --out both --json").json
    assert [place["effective_length"] for place in ranked["ranking"]] == [256, 256]
    assert any("(12) are left out for every model" in warning for warning in ranked["warnings"])


def test_a_search_lists_its_questions_and_says_what_it_did_not_check(cli, model):
    requests = model(lambda number, length: number > 4)
    out = cli("find fake:m --qa qa.csv --lengths 256 --threshold 80").out
    assert all(request.sample.key.length for request in requests)
    assert "Missed even at 256: #1, #2, #3, #4." in out and "`longrule run` tells which" in out
