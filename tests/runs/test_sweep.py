from pathlib import Path

import pytest

SWEEP = "sweep sim:decay --corpus builtin --out out"


def test_more_hops_are_harder(cli):
    line = SWEEP + " --vary vt.num_hops=1,10 --set vt.example=false --lengths 512,2k --samples 30 --json"
    result = cli(line, report=True)
    (sweep,) = result.json["sweeps"]
    easy, hard = sweep["curves"]
    assert (result.code, sweep["setting"], easy["value"], hard["value"]) == (0, "num_hops", "1", "10")
    assert all(a["low"] > b["score"] for a, b in zip(easy["lengths"], hard["lengths"], strict=True))
    assert (result.json["avg"], result.json["effective_length"], result.json["lengths"][0]["score"]) == (
        None,
    ) * 3
    assert len(cli("show out --task vt@num_hops=10 --json").json["answers"]) == 11
    assert "effective" in cli("score out").out
    assert "vt by num_hops" in Path("out/report.html").read_text()


def test_the_papers_study_can_be_solved(cli):
    result = cli("sweep sim:perfect --corpus builtin --preset paper --lengths 2k --samples 1 --json").json
    assert (len(result["sweeps"]), {cell["score"] for cell in result["cells"]}) == (11, {100})


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "--vary"),
        ("--vary vt.hops=1,2", "num_hops"),
        ("--vary vt.num_hops", "TASK.SETTING"),
        ("--vary vt.num_hops=x", "integer"),
    ],
)
def test_wrong_usage(cli, flags, words):
    result = cli(f"{SWEEP} {flags}")
    assert (result.code, words in result.err) == (2, True)
