"""Every command has its function, and the options have types."""

import inspect

import pytest

import longrule
from longrule.api import keywords
from longrule.api.reporting import write_heatmap, write_report
from longrule.core import options

SMALL = {"corpus": "builtin", "lengths": "768,1k", "progress": False, "no_report": True}


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def test_the_typed_keywords_are_the_options():
    run = set(options.RunOptions.model_fields) - {"tokenizer", "dry_run", "fail_under"}
    assert set(keywords.RunKeywords.__annotations__) == run
    assert set(keywords.GenerateKeywords.__annotations__) == set(options.GenerateOptions.model_fields) - {
        "tokenizer"
    }
    assert set(keywords.NiahKeywords.__annotations__) == run | set(options.NeedleOptions.model_fields)
    assert set(keywords.SweepKeywords.__annotations__) == run | set(options.SweepOptions.model_fields)
    assert set(inspect.signature(longrule.find).parameters) > set(options.SearchOptions.model_fields)


def test_niah_and_sweep(tmp_path):
    heat = longrule.niah("sim:perfect", depths=[0, 50], repeats=1, **SMALL)
    assert [cell.score for cell in heat.heatmap.cells] == [100] * 4
    write_heatmap(heat, "heat.svg")
    assert "<svg" in (tmp_path / "heat.svg").read_text()
    swept = longrule.sweep("sim:perfect", vary="vt.num_hops=1,2", samples=1, **SMALL)
    assert [curve.value for curve in swept.sweeps[0].curves] == ["1", "2"]
    with pytest.raises(longrule.UsageError, match="Did you mean 'depths'"):
        longrule.niah("sim:perfect", depth=[0])


def test_compare_and_report_take_results_and_paths(tmp_path):
    good, bad = (longrule.run(f"sim:1k={n}", tasks="vt", samples=12, **SMALL) for n in (100, 0))
    comparison = longrule.compare(good, bad.folder, threshold=50)
    assert (comparison.worse, comparison.threshold, comparison.to_dict()["pairs"]) == (True, 50, 24)
    assert "worse" in str(comparison)
    page, *tables = longrule.report(good, str(bad.folder), out="both.html", export="md")
    assert "2 runs compared" in page.read_text()
    assert {table.suffix for table in tables} == {".md"}
    assert write_report([good], "one.html")[0].read_text().startswith("<!")
    assert callable(longrule.report)
    with pytest.raises(longrule.UsageError, match="a Result or the path"):
        longrule.compare(good, 3)
