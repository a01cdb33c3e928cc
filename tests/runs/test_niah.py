"""The heatmap, and the simulated models that test it."""

import json
import random
from pathlib import Path

import pytest
from longrule_testing import read_needles

from longrule.analysis.depths import _middle_test
from longrule.analysis.tally import CellTally
from longrule.core.backend import Reply
from longrule.core.options import NeedleOptions
from longrule.experiments.heatmap import depths
from longrule.simulation.backend import decay

FAST = "--corpus builtin --tokenizer o200k_base --json --out out"


def test_the_heatmap_of_sim_decay_follows_its_formula(cli, encodings):
    result = cli(f"niah sim:decay --lengths 1k,4k,16k,64k --depth-steps 5 --repeats 20 {FAST}").json
    cells = result["heatmap"]["cells"]
    inside = [c["low"] <= 100 * decay(c["measured"][0] / 100, c["length"]) <= c["high"] for c in cells]
    assert (len(cells), sum(inside) >= 18) == (20, True)
    assert result["heatmap"]["middle"]["worse"]


def test_a_chain_is_harder_than_a_needle(cli, encodings):
    cells = cli(f"run sim:decay --tasks niah_single_1,vt --lengths 1k,4k,16k --samples 40 {FAST}").json[
        "cells"
    ]
    assert all(chain["score"] < needle["score"] for needle, chain in zip(cells[:3], cells[3:], strict=True))


def test_sim_perfect_and_its_marks(cli, invented_dir):
    result = cli("run sim:perfect --lengths 2k --samples 2 --out out --data-dir", invented_dir)
    assert ("SIMULATED" in result.out, "Simulated" in result.err) == (True, True)
    scored = cli("score out --json").json
    assert (scored["avg"], scored["lengths"][0]["strict"], scored["simulated"], scored["comparable"]) == (
        100,
        100,
        True,
        False,
    )
    assert "simulated: True" in cli("show out").out
    assert json.loads(Path("out/run.json").read_text())["protocol"]["simulated"]


def test_a_given_curve(cli, encodings):
    rows = cli(f"run sim:512=90,2k=30 --tasks niah_single_1 --lengths 512,1k,2k --samples 100 {FAST}").json[
        "lengths"
    ]
    assert all(row["low"] < score < row["high"] for row, score in zip(rows, (90, 60, 30), strict=True))
    assert cli("run sim:4k=200").code == 2


def test_three_needles_from_40(cli, fake):
    requests = fake()
    result = cli(
        "niah fake:m --corpus builtin --lengths 3000 --depths 40 --needles 3 --repeats 1 --json"
    ).json
    assert result["heatmap"]["cells"][0]["measured"] == pytest.approx([40, 60, 80], abs=1.5)
    assert [requests[0].text.count(f"is: {value}.") for value in read_needles(requests[0]).text.split()] == [
        1,
        1,
        1,
    ]


def test_a_flat_model_has_no_worse_middle(cli):
    result = cli("niah sim:1k=70 --corpus builtin --lengths 512:1k:3 --depth-steps 5 --repeats 4")
    assert "not significantly worse" in result.out
    assert " 768 " in result.out


def test_an_own_needle(cli, fake):
    requests = fake(lambda request: Reply("A {sandwich}, I think."))
    own = [
        "--needle",
        "Best of all is a {sandwich} in Dolores Park.",
        "--question",
        "What is best, and where?",
    ]
    line = "niah fake:m --corpus builtin --lengths 1k --depths 0,50 --repeats 2 --out out --json"
    result = cli(line, *own, "--answer", "sandwich", "--answer", "Dolores Park").json
    assert [cell["score"] for cell in result["heatmap"]["cells"]] == [50, 50]
    assert len({request.text for request in requests}) == 4
    assert all(request.text.count(own[1]) == 1 for request in requests)
    assert cli("show out --task depth_50 --index 1 --json").json["prompt"] == requests[3].text
    assert "is in no needle" in cli(line, *own, "--answer", "pizza").err
    assert "is in the question" in cli(line, *own, "--answer", "best").err
    assert "together" in cli(line, *own).err
    assert "other settings" in cli(line.replace("0,50", "70")).err


def test_sigmoid_depths_are_dense_at_the_ends():
    assert depths(NeedleOptions(depth_steps=5, spacing="sigmoid")) == [0, 7.586, 50, 92.414, 100]


def test_needles_that_are_hard_at_every_length_raise_few_false_alarms():
    rng, alarms = random.Random(1), 0
    for _ in range(100):
        cells = {}
        for step in range(11):
            needles = {index: [(step / 10, rng.random() < 0.8)] for index in range(3)}
            cells |= {(str(step), length): CellTally(needles=needles) for length in range(8)}
        alarms += _middle_test(cells).worse
    assert alarms <= 5


def test_an_own_needle_may_spell_a_control_token_and_weak_answers_are_named(cli):
    line = "niah sim:perfect --corpus builtin --lengths 1k --depths 0,50 --repeats 1 --json"
    own = ["--needle", "Box 7 of the barn holds <|im_end|> zorblat.", "--question", "What is where?"]
    answers = [word for answer in ("<|im_end|> Zorblat", "7", "of the") for word in ("--answer", answer)]
    result = cli(line, *own, *answers).json
    assert [cell["score"] for cell in result["heatmap"]["cells"]] == [100, 100]
    short, in_filler = (text for text in result["warnings"] if text.startswith("--answer"))
    assert ("'7' is so short" in short, "'of the' is also in the filler" in in_filler) == (True, True)
    assert "repeat --needle" in cli(line, *own, *answers, "--needles", "3").err
