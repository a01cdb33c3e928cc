"""The tables and the figure for a paper."""

import csv
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from longrule.analysis.comparison import compare
from longrule.analysis.methods import Measurement, Method, Study, study_of_runs
from longrule.analysis.numeric_setting import varied
from longrule.api.reporting import write_report
from longrule.core.records import Problem
from longrule.reports.blocks import Part, Table
from longrule.reports.figure_formats import figure_file, inline_svg
from longrule.reports.sections import methods
from longrule.reports.table_formats import to_latex
from longrule.tasks.suites import select

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
TASKS = ["niah_single_1", "vt"]


@pytest.mark.parametrize(
    ("labels", "name", "values"),
    [
        (["full", "ratio=0.5", "ratio=0.25"], "ratio", {"": {0.25: 2, 0.5: 1}}),
        (["ratio=0", "snapkv ratio=.5"], "ratio", {"snapkv": {0: 0, 0.5: 1}}),
        (["16bit", "8-bit", "4 bits"], "bits", {"": {4: 2, 8: 1, 16: 0}}),
        (["f16", "kv_8bit", "kv_4bit", "other"], "bits", {"kv": {4: 2, 8: 1}}),
        (
            ["full", "snapkv 0.25", "snapkv-0.5", "h2o 0.5"],
            "",
            {"snapkv": {0.25: 1, 0.5: 2}, "h2o": {0.5: 3}},
        ),
        (["full", "a(ratio=0.2, window=32)", "a(ratio=0.4, window=32)"], "ratio", None),
        (["llama 3", "llama 3 snapkv 25%", "llama 3 snapkv 50%"], "%", {"llama 3 snapkv": {25: 1, 50: 2}}),
        (["bias=0", "bias=-1", "bias=+1e1"], "bias", {"": {-1: 1, 0: 0, 10: 2}}),
    ],
)
def test_the_setting_is_read_from_labels(labels, name, values):
    setting = varied(labels)
    assert setting.name == name
    assert values is None or setting.values == values


@pytest.mark.parametrize(
    "labels",
    [
        ["f16", "q8_0", "q4_0", "q4_1"],
        ["gpt-4", "gpt-5"],
        ["llama-3.1-8b", "llama-3.1-70b"],
        ["model #1", "model #2"],
        ["full", "ratio=0.5"],
        ["full", "snapkv 0.5", "h2o 0.25"],
        ["full", "ratio=0.5", "ratio=0.50", "ratio=0.7"],
        ["full", "r=1 w=8", "r=2 w=8", "r=1 w=16"],
        ["full", "keep 1,024", "keep 2,048"],
        ["full", "ratio 0,25", "ratio 0,5"],
        ["sim:1k=98,2k=96", "sim:1k=98,2k=70"],
    ],
)
def test_an_ambiguous_setting_is_not_guessed(labels):
    assert varied(labels) is None


@pytest.fixture(scope="module")
def ratios(runs):
    curves = {"full": (100, 90), "snapkv 0.25": (100, 80), "snapkv 0.5": (90, 40)}
    return [
        runs.labelled(runs.suite({4096: short, 8192: long}, 20, TASKS), label)
        for label, (short, long) in curves.items()
    ]


def test_finished_runs_export_the_tables_and_the_figure(ratios, tmp_path):
    files = {path.name: path for path in write_report(ratios, tmp_path / "p.html", export=["md", "csv"])}
    with files["methods-by-length.csv"].open() as file:
        rows = {(row["method"], int(row["length"])): row for row in csv.DictReader(file)}
    assert (rows["full", 8192]["score"], rows["full", 8192]["difference"]) == ("90.0", "")
    for expected in compare(ratios[0], ratios[2]).lengths:
        row = rows["snapkv 0.5", expected.length]
        figures = [float(row[name]) for name in ("score", "difference", "low", "high", "pairs")]
        assert figures == [expected.b, expected.difference, expected.low, expected.high, 40]
    tasks = files["methods-by-task-8192.md"].read_text(encoding="utf-8")
    assert "| full (baseline) | 90.0 | 90.0 |" in tasks
    assert re.search(r"\| snapkv 0.5 \| 40.0 \(-50.0; -\d+\.\d to -\d+\.\d\) \|", tasks)
    page = files["p.html"].read_text(encoding="utf-8")
    assert "Score by setting" in page and "baseline: full" in page
    assert "different numbers of samples" not in page


def test_a_task_has_the_interval_of_a_comparison_of_it_alone(runs, ratios):
    (alone,) = compare(*(runs.suite({8192: score}, 20, ["vt"]) for score in (90, 40))).lengths
    found = study_of_runs(ratios).methods[2].measured[8192, "vt"]
    assert (found.low, found.high) == pytest.approx((alone.low, alone.high), abs=1e-3)


def test_lost_samples_widen_the_interval(runs):
    base, whole, lossy = (runs.suite({4096: 100}, 20, ["vt"]) for _ in range(3))
    cell = lossy.cells["vt", 4096]
    for index in range(5):
        del cell.scores[index]
        cell.problems[index] = Problem(cause="transport", message="")
    _, kept, lost = (one.measured[4096, None] for one in study_of_runs([base, whole, lossy]).methods)
    assert lost.pairs == 15 and lost.low < -25 < kept.low


def test_the_one_recorded_setting_that_differs_names_the_rows_and_the_axis(runs):
    def run(**decoding):
        return runs.suite({4096: 50}, tasks=["vt"], decoding=decoding)

    warmer = [run(temperature=value, greedy=not value) for value in (0, 0.5, 1)]
    table, chart = methods.section(study_of_runs(warmer)).blocks
    assert table.values[1][0].text == "test:made-up-scores, decoding.temperature=0.5"
    assert chart.title == "Score by decoding.temperature"
    two = study_of_runs([*warmer, run(temperature=2, top_p=0.5)])
    assert [block.name for block in methods.section(two).blocks] == ["methods-by-length"]


def test_only_like_is_set_beside_like(runs):
    base = runs.suite({4096: 100, 8192: 100}, 20, TASKS)
    fewer = runs.suite({4096: 50, 8192: None}, 20, ["vt"])
    reseeded = runs.labelled(runs.suite({4096: 70}, 20, TASKS, seed=1), "reseeded")
    study = study_of_runs([base, fewer, reseeded, replace(base, unpairable="It is a search.")])
    (table,) = methods.section(study).blocks
    texts = [[cell.first_line for cell in row[1:]] for row in table.values]
    assert texts == [["100.0", "100.0"], ["50.0 (-50.0)", "no score"], ["70.0", "no score"]]
    assert "every run has are counted: vt." in table.caption and "reseeded had other samples" in table.caption


def made_up(labels, lengths, tasks):
    def measured(row):
        found = Measurement(100 - 3 * row, *((-3 * row, -3 * row - 10.5, 10.5 - 3 * row, 9) if row else ()))
        return {(length, task): found for length in lengths for task in (None, *tasks)}

    return Study([Method(label, "", measured(row)) for row, label in enumerate(labels)], lengths, tasks)


def test_each_method_has_a_panel_whose_name_stays_text(runs):
    labels = ["full", *(f"{name} ratio={x}" for name in ("snapkv", runs.hostile) for x in (0.2, 0.4)), "kivi"]
    _, chart = methods.section(made_up(labels, [4096], ["vt"])).blocks
    svg = inline_svg(chart, "", simulated=False)
    assert ">snapkv<" in svg and "&lt;/title&gt;" in svg and "<script" not in svg
    assert "no such number: kivi." in chart.caption


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")
def test_the_latex_compiles_and_fits_the_page(runs, tmp_path):
    awkward = ["[h] *x", "50% q4_0 & #1 {a} ~^ $x$", '--k "q" !` <|>', "naïve 模型", "\\par", runs.hostile]
    labels = ["full", "snapkv 0.25", "snapkv 0.5", *awkward]
    tasks = [spec.name for spec in select("ruler", None)]
    blocks = methods.section(made_up(labels, [4096 << n for n in range(6)], tasks)).blocks[:3]
    by_length, chart, by_task = blocks
    prose = Table("p", "Settings", ["Name", "Value"], [[text, text] for text in awkward * 4], prose=True)
    part = Part("", "; ".join(labels * 20), True, [])
    for table in by_length, by_task, prose:
        (tmp_path / f"{table.name}.tex").write_text(to_latex(table, part), encoding="ascii")
    (tmp_path / "figure.pdf").write_bytes(figure_file(chart, "made up", "pdf", simulated=True))
    body = "".join(rf"\input{{{table.name}}}" for table in (by_length, by_task, prose))
    body += r"\noindent\pdfximage width\linewidth{figure.pdf}\pdfrefximage\pdflastximage"
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper"]
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False
    )
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.findall(r"Overfull.*|Float too large.*", done.stdout)
    numbers = re.findall(r"\\numberline \{(\d+)\}", (tmp_path / "paper.aux").read_text())
    assert set(numbers) == {"1", "2", "3"}
