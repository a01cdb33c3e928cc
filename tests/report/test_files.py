import csv
import re
from xml.etree import ElementTree

import matplotlib
import pytest

from longrule.api.reporting import write_heatmap, write_report
from longrule.core.errors import UsageError
from longrule.reports.blocks import Part, Table
from longrule.reports.table_formats import to_csv

# matplotlib warns of a missing glyph, and draws a box.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def svg_text(path):
    return " ".join(" ".join(ElementTree.parse(path).getroot().itertext()).split())


@pytest.fixture(scope="module")
def exported(runs, tmp_path_factory):
    settings = {"tasks": ["niah_single_1", "vt"], "model": runs.hostile, "reply": runs.hostile, "samples": 30}
    pair = [runs.suite({4096: 100, 8192: score}, simulated=True, **settings) for score in (100, 0)]
    page = tmp_path_factory.mktemp("export") / "page.html"
    with matplotlib.rc_context({"text.usetex": True}):
        paths = write_report(pair, page, export=["svg", "md", "csv", "tex"])
    return {path.name: path for path in paths}


def test_every_export_of_a_simulated_run_is_marked(exported):
    for path in exported.values():
        assert "SIMULATED" in path.read_text(encoding="utf-8"), path.name
    assert not any("published" in name for name in exported)
    figures = re.findall(r"<svg.*?</svg>", exported["page.html"].read_text(encoding="utf-8"))
    assert len(figures) == sum(name.endswith(".svg") for name in exported)
    assert all("SIMULATED" in figure for figure in figures)


def test_an_export_carries_the_limits_of_its_run(exported):
    assert "partial run; not comparable" in svg_text(exported["a-curve.svg"])
    assert "partial run; not comparable" in exported["a-tasks.tex"].read_text(encoding="ascii")


def test_a_comparison_gives_its_verdicts(exported):
    assert " is worse at 8K." in exported["page.html"].read_text(encoding="utf-8")
    with exported["b-verdicts.csv"].open() as file:
        row = list(csv.DictReader(file))[1]
    assert (row["length"], row["verdict"], row["difference"]) == ("8192", "worse", "-100.0")


def test_names_stay_text_in_every_format(exported):
    figure = svg_text(exported["overlay.svg"])
    assert "$\\frac{$" in figure and "\\u6a21\\u578b" in figure
    assert exported["page.html"].read_text(encoding="utf-8").count("<script") == 2  # the data, and our own
    markdown = exported["a-protocol.md"].read_text(encoding="utf-8")
    assert not re.search(r"(?<!\\)[<\[$]", markdown)
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in markdown.splitlines()[2:]} == {3}
    latex = exported["a-protocol.tex"].read_text(encoding="ascii")
    assert "\\input" not in latex and not re.search(r"(?<!\\)[%$_#]", latex)


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", " \n=1"])
def test_a_spreadsheet_runs_no_name(formula):
    text = to_csv(Table("t", "T", ["name"], [[formula]]), Part("", "", False, []))
    assert text.splitlines()[1].startswith("'")


def test_runs_that_cannot_be_paired_are_still_overlaid(runs, tmp_path):
    pair = [runs.suite({4096: 100}, tasks=[task]) for task in ("vt", "fwe")]
    page = write_report(pair, tmp_path / "page.html")[0].read_text(encoding="utf-8")
    assert "There is no verdict." in page and "means of different things" in page


def test_a_run_without_any_score_has_a_page(runs, tmp_path):
    page = write_report([runs.suite({4096: None, 8192: None})], tmp_path / "page.html")[0]
    assert "cannot be told" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("PDF", b"%PDF"), ("svg", b"<?xml")])
def test_the_heatmap_is_written_by_its_suffix(runs, tmp_path, suffix, start):
    run = runs.needles(
        [3000, 200_000], [0, 50], lambda depth, length: None if depth and length > 3000 else 50
    )
    write_heatmap(runs.labelled(run, runs.hostile).summary, path := tmp_path / f"heatmap.{suffix}")
    assert path.read_bytes().startswith(start)
    with pytest.raises(UsageError, match=r"\.png"):
        write_heatmap(run.summary, tmp_path / "heatmap.gif")
