from pathlib import Path

import pytest

RUN = "run fake:model --corpus builtin --tasks niah_single_1 --lengths 512,1k --samples 2 --out a"


def test_it_writes_the_page_and_its_exports(cli):
    assert cli(RUN).code == 0
    done = cli("report a --export png,csv --threshold 50")
    paths = [Path(line) for line in done.out.splitlines()]
    assert done.code == 0 and paths[0] == Path("a/report.html")
    assert sorted(paths[1:]) == sorted(Path("a/report-files").iterdir())
    assert {"curve.png", "tasks.csv"} <= {path.name for path in paths}
    assert "above 50, your threshold" in paths[0].read_text(encoding="utf-8")


def test_an_incomplete_run_has_a_page_and_exits_1(cli):
    cli(RUN)
    Path("a/records.jsonl").unlink()
    done = cli("report a --out pages/a.html")
    assert done.code == 1 and "incomplete" in done.err and Path("pages/a.html").is_file()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("report", "Name the folder"),
        ("report nowhere", "is not a folder"),
        ("report a --export jpg", "no export format 'jpg'"),
        ("report a --out a/records.jsonl", "not an HTML file"),
        ("report a --out .", "not an HTML file"),
        ("report a b --margin nan", "--margin"),
    ],
)
def test_wrong_usage_is_explained(cli, line, message):
    done = cli(line)
    assert done.code == 2 and message in done.err
    assert not Path("a").exists()
