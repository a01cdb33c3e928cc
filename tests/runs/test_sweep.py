from pathlib import Path

import pytest

from longrule.core.backend import Reply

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


def test_guessing_earns_no_effective_length_in_a_sweep_or_a_search(cli, fake):
    fake(lambda request: Reply("none"))
    grid = "fake:m --corpus builtin --lengths 512,1k --samples 20 --json"
    sweep = cli(f"sweep {grid} --vary absent.num_decoys=1,2 --out a").json
    assert [curve["effective_length"] for curve in sweep["sweeps"][0]["curves"]] == [None, None]
    found = cli(f"find {grid} --tasks absent --out b").json
    assert (found["effective_length"], found["search"]["effective_length"]) == (None, None)
    assert all("guessing scores 50" in " ".join(result["warnings"]) for result in (sweep, found))


def test_a_low_curve_is_named_and_sweeps_are_not_compared(cli, fake):
    fake(lambda request: Reply(" ".join(request.sample.answers[:2])))
    result = cli(
        "sweep fake:m --corpus builtin --vary vt.num_hops=1,4 --lengths 1k,4k --samples 1 --out a --json"
    )
    assert result.json["warnings"][-1].startswith("vt@num_hops=4: The score is only 40.0")
    refused = cli("compare a a")
    assert (refused.code, "A sweep cannot be compared" in refused.err) == (2, True)
    assert cli("report a a --out both.html").code == 0
    page = Path("both.html").read_text()
    assert "A sweep cannot be compared" in page
    assert not any(words in page for words in ("Side by side", "cannot be told", "at a published length"))
