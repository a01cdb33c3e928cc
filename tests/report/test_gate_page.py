"""A gate's page and exports."""

import csv
import json
import shutil

import pytest
from making import tokenizer
from tiny_model import SMOLLM2

import longrule
from longrule.analysis.gate.result import GatedLength, GatedVariant, GateResult, TaskDifference
from longrule.analysis.methods import study_of_gate
from longrule.api.reporting import write_gate
from longrule.cli.report import report
from longrule.core.options import RuleOptions
from longrule.reports.gate_text import sentence

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def length(n, verdict, baseline, difference, pairs):
    figures = {"baseline": baseline, "difference": difference, "low": difference - 1, "high": difference + 1}
    tasks = [TaskDifference(task=task, pairs=pairs // 2, **figures) for task in ("vt", "fwe")]
    return GatedLength(length=n, verdict=verdict, pairs=pairs, tasks=tasks, **figures)


def variant(label, verdict, *lengths, **more):
    safe = 4096 if lengths[0].verdict == "no worse" else 0
    return GatedVariant(
        label=label, model="m", verdict=verdict, safe_up_to=safe, tokens=9, lengths=lengths, **more
    )


def gated(*variants, **more):
    common = {"baseline": "full", "baseline_model": "m", "margin": 3, "tolerance": 1, "tasks": ["vt", "fwe"]}
    return GateResult(variants=variants, **common, **more)


RESULT = gated(
    variant("ratio=0.25", "worse", length(4096, "no worse", 95, 0, 400), length(8192, "worse", 88, -7, 40)),
    variant("ratio=0.5", "worse", length(4096, "worse", 100, -30, 20), length(8192, "worse", 90, -9, 60)),
    variant("<b>dead", "undecided", GatedLength(length=4096), GatedLength(length=8192), error="No server."),
    simulated=True,
    warnings=["Mind the gap."],
)


def test_the_page_opens_with_the_sentences_and_all_of_it_is_marked(tmp_path):
    files = {path.name: path for path in write_gate(RESULT, tmp_path / "gate.html", "csv,tex,svg")}
    page = files["gate.html"].read_text(encoding="utf-8")
    order = [
        sentence(RESULT.variants[0], RESULT),
        "&lt;b&gt;dead could not be tested. No server.",
        "margin, 3 points",
        "Mind the gap.",
        "Verdict by length",
        "Methods by length",
        "Score by ratio",
        "Methods by task at 8K",
        "answer the same problems",
    ]
    assert sorted(order, key=page.index) == order and "<b>dead" not in page
    assert all("SIMULATED" in path.read_text(encoding="utf-8") for path in files.values())
    with files["methods-by-length.csv"].open() as file:
        rows = [(row["score"], row["difference"], row["low"], row["pairs"]) for row in csv.DictReader(file)]
    assert rows[3] == ("81.0", "-7.0", "-8.0", "40") and rows[6] == ("", "", "", "")


def test_the_baseline_is_taken_from_the_most_pairs():
    baseline = study_of_gate(RESULT).methods[0].measured
    assert [baseline[n, task].score for n in (4096, 8192) for task in (None, "vt")] == [95, 95, 90, 90]


def test_a_gate_without_any_pair_has_a_page(tmp_path):
    nothing = gated(*(variant(f"r={n}", "undecided", GatedLength(length=4096)) for n in (1, 2)))
    assert "r=1 is not shown to be safe." in write_gate(nothing, tmp_path / "p.html")[0].read_text("utf-8")


def test_a_gate_leaves_a_page_and_its_folder_or_result_makes_it_again(tmp_path, monkeypatch):
    monkeypatch.setattr("longrule.runner.model.load_tokenizer", lambda name, _: tokenizer(name))
    models = {"full": "sim:perfect", "broken": "sim:256=0"}
    options = {"tasks": "niah_single_1", "lengths": "256", "margin": 20, "tolerance": 10, "corpus": "builtin"}
    out, left = tmp_path / "out", tmp_path / "out" / "report.html"
    longrule.gate(models, tokenizer=SMOLLM2, progress=False, out=out, no_report=True, **options)
    assert not left.exists()
    result = longrule.gate(models, tokenizer=SMOLLM2, progress=False, out=out, **options)
    page = left.read_text(encoding="utf-8")
    assert "broken is worse than full." in page and '"outcome":"score fell"' in page
    left.unlink()
    assert report(out, export="md") == 0
    assert "| broken | 0.0 (-100.0;" in (out / "report-files" / "methods-by-length.md").read_text("utf-8")
    again = [
        left,
        *longrule.report(result, out=tmp_path / "a.html"),
        *result.write_report(tmp_path / "b.html"),
    ]
    assert [path.read_text(encoding="utf-8") for path in again] == [page] * 3
    moved = out.rename(tmp_path / "moved")
    assert report(moved) == 0 and '"outcome":"score fell"' in (moved / "report.html").read_text("utf-8")
    shutil.rmtree(moved / "broken")
    assert report(moved) == 0 and "no longer holds the run" in (moved / "report.html").read_text("utf-8")


def test_a_report_that_a_gate_cannot_give_is_refused(tmp_path):
    (file := tmp_path / "gate.json").write_text(RESULT.model_dump_json())
    with pytest.raises(longrule.UsageError, match="Report on it alone"):
        report(file, tmp_path)
    for flags in {"margin": 5}, {"rules": RuleOptions(threshold=50)}:
        with pytest.raises(longrule.UsageError, match="its own margin, 3"):
            report(tmp_path, **flags)
    for damaged in {"baseline": "full"}, RESULT.model_dump() | {"variants": []}:
        file.write_text(json.dumps(damaged))
        with pytest.raises(longrule.UsageError, match=r"gate\.json is damaged"):
            report(tmp_path)
