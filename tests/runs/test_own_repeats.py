"""A few own questions, asked many times, about documents that are longer than the prompt."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from corpora.samples import docx, paragraph, pdf, write, xlsx

from longrule.analysis.observations import mean_score
from longrule.analysis.tally import CellTally

OWN = "--qa docs/questions.xlsx --haystack docs --out out --json"


@pytest.fixture(autouse=True)
def folder(cli):
    def lines(mill, count):
        log = [f"Cart {i} came to mill {mill} at noon." for i in range(count)]
        return [*log[: count // 2], f"Keeper{mill}x keeps mill {mill}.", *log[count // 2 :]]

    rows = [[f"Who keeps mill {i}?", f"Keeper{i}x", f"Mill {i}"] for i in range(4)]
    files = {
        "mill 0.docx": docx("".join(map(paragraph, lines(0, 60)))),
        "mill 1.pdf": pdf(lines(1, 60)),
        "mill 2.txt": " ".join(lines(2, 300)).encode(),
        "mill 3.md": " ".join(lines(3, 4)).encode(),
        "questions.xlsx": xlsx(Sheet=[["Question", "Expected answer", "Source file"], *rows]),
    }
    write(Path("docs"), files)


def records(folder="out"):
    return [json.loads(line) for line in Path(folder, "records.jsonl").read_text().splitlines()]


def test_repeats_lie_at_other_depths_and_count_as_one(cli):
    result = cli(f"run sim:perfect {OWN} --lengths 512,2k --samples 20").json
    assert [(cell["scored"], round(cell["low"], 1)) for cell in result["cells"]] == [(20, 39.8)] * 2  # 4 of 4
    warnings = " ".join(result["warnings"])
    assert "does not fit whole: 3 at 512, 1 at 2K" in warnings and "2K needs about 19 more" in warnings
    assert len({record["prompt_sha256"] for record in records() if record["length"]}) == 40
    assert all(
        record["length"] - 48 < record["prompt_tokens"] <= record["length"] - 32
        for record in records()
        if record["length"]
    )
    for number in (3, 4):
        depths = [
            r["depths"][0] for r in records() if (r["question"]["number"], r["length"]) == (number, 2048)
        ]
        assert min(depths) < 0.3 and max(depths) > 0.7
    for index in range(4):
        shown = cli(f"show out --index {index + 8} --json").json
        mill = shown["answers"][0][6]
        assert shown["prompt"].count(f"Keeper{mill}x keeps") == 1 and f":\nmill {mill}\n" in shown["prompt"]


def test_a_gate_bets_once_on_each_question(cli):
    result = cli(f"gate sim:perfect sim:512=100 {OWN} --lengths 512 --samples 12")
    (row,) = result.json["variants"][0]["lengths"]
    assert (row["verdict"], row["pairs"], len(records(result.json["baseline_folder"]))) == (
        "undecided",
        4,
        12,
    )
    assert re.search(r"All 4 questions were asked.* about \d+ more", row["note"])


def test_a_search_bets_once_on_each_question_and_can_add_repeats(cli):
    line = f"find sim:perfect {OWN} --lengths 512 --threshold 80"
    assert (cli(line).json["search"]["lengths"][0]["observations"], len(records())) == (4, 4)
    for _ in range(2):
        result = cli(f"{line} --samples 12").json
        (row,) = result["search"]["lengths"]
        assert (row["observations"], row["ran_out"], row["lost"], len(records())) == (4, True, 0, 12)
    assert re.search(
        r"With 4 questions, it cannot be told whether 512 would pass.* needs about \d+ more",
        " ".join(result["warnings"]),
    )


def test_several_models_say_how_many_questions_would_part_them(cli):
    result = cli(f"run sim:perfect sim:512=60 {OWN} --lengths 512,640 --samples 16").json
    (contrast,) = result["contrasts"]
    assert contrast["ahead"] == [] and 0 < contrast["more_questions"] < 100


@pytest.mark.parametrize(("mean", "alike"), [(0.5, 0.2), (0.85, 0.2), (0.95, 1), (0.7, 5)])
def test_intervals_on_twenty_questions_asked_ten_times_cover(mean, alike):
    """Each question has its own chance, from a Beta distribution: the lower `alike`, the nearer to 0 or 1."""
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        right = rng.random((10, 20)) < rng.beta(alike * mean, alike * (1 - mean), 20)
        cell = CellTally(200, dict(enumerate(right.ravel().astype(float).tolist())), questions=20)
        score = mean_score([cell.observations().values()])
        covered += score.low <= 100 * mean <= score.high
    assert covered >= 0.94 * 300
