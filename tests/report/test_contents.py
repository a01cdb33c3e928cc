import csv
import math
import re
from dataclasses import replace
from itertools import pairwise

import pytest
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

from longrule.api.reporting import report_of
from longrule.core.lengths import STANDARD_LENGTHS
from longrule.core.records import CorpusEntry, Estimate, Finding
from longrule.reports import colours
from longrule.reports.contents import assemble
from longrule.reports.published_scores import BY_RULER, SELF_REPORTED
from longrule.reports.sections import lead, scores
from longrule.reports.views import GridView, view_of


def lead_of(run):
    return view_of(run.summary).lead(run)


def sections_of(run):
    return {section.title: section for section in assemble([run], []).parts[0].sections}


def axes_of(chart):
    figure = Figure()
    chart.draw(figure)
    return figure.axes[0]


def test_the_lead_gives_the_answer_and_what_limits_it(runs):
    first = lead_of(runs.suite({4096: 100, 8192: 90, 16384: 50}))
    assert first.headlines == ["Effective length: 8K (claimed: 128K)"]
    assert "85.6" in first.reasons[0] and "wAvg (inc) weights the long ones" in str(first.lines)
    assert first.flags[0] == "Partial run" and "comparable" not in str(first.flags)
    assert "Not comparable with published scores" in lead_of(runs.suite({4096: 100}, tasks=["vt"])).flags


def test_a_length_without_a_score_is_a_gap_with_its_note(runs):
    run = runs.suite({4096: 100, 8192: None, 16384: 0})
    chart = lead.curve(run.summary)
    drawn = axes_of(chart).lines[0].get_ydata()
    assert (drawn[0], drawn[2]) == (100, 0) and math.isnan(drawn[1])
    assert "No score at 8K: incomplete" in chart.caption
    for row in scores.by_task(run).blocks[0].values[:-1]:
        assert [(cell.text, cell.shade) for cell in row[2:]] == [("incomplete", None), ("0.0", 0)]


def test_a_missing_cell_of_a_heatmap_does_not_look_like_a_zero(runs):
    cells = {(0, 3000): 100, (0, 200_000): 0, (50, 3000): 50}
    run = runs.needles([3000, 200_000], [0, 50], lambda *cell: cells.get(cell))
    chart = lead_of(run).chart
    axes = axes_of(chart)
    scored, missing = axes.collections
    assert [to_hex(fill) for fill in scored.get_facecolor()] == list(map(colours.shade, cells.values()))
    assert missing.get_hatch() and to_hex(missing.get_facecolor()[0]) == "#ffffff"
    assert [text.get_text() for text in axes.texts] == ["100", "0", "50"]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["3000", "200000"]
    assert [key.label for key in chart.keys] == ["no score"]
    assert "at 50.4%" in sections_of(run)["Depth"].blocks[0].values[1][1].details


def test_the_heatmap_says_whether_the_middle_is_worse(runs):
    run = runs.needles([4096], [0, 50, 100], lambda depth, _: 0 if depth == 50 else 100, samples=8)
    assert "is significantly worse" in lead_of(run).reasons[0]
    assert "needs depths in the middle" in lead_of(runs.needles([4096], [50], lambda *_: 100)).reasons[0]


def test_the_heat_colours_only_get_lighter():
    def luminance(score):
        channels = zip((0.2126, 0.7152, 0.0722), to_rgb(colours.shade(score)), strict=True)
        return sum(weight * channel**2.2 for weight, channel in channels)

    assert all(a < b for a, b in pairwise(map(luminance, range(0, 101, 5))))


def test_the_published_scores_are_those_of_the_source(shared):
    with (shared / "reference" / "leaderboard.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(BY_RULER | SELF_REPORTED)
    for row in rows:
        ours = BY_RULER if row["reported_by"] == "RULER authors" else SELF_REPORTED
        found = ours.get(row["model"]) or ours[f"{row['model']} ({row['size']})"]
        assert found == tuple(float(row[str(n)]) if row[str(n)] else None for n in STANDARD_LENGTHS)


def test_a_run_is_placed_only_at_the_lengths_that_both_have(runs):
    run = runs.suite({2048: 100, 4096: 100, 8192: None, 131072: 90}, prefix="user")
    chart, _, whole = sections_of(run)["Published models"].blocks
    assert whole.header == ["Model", "Mean", "4K", "128K"]
    assert len(whole.rows) == 44  # this run, without the one model that has no 128K
    assert [cell.text for cell in whole.values[whole.strong]] == ["This run", "95.0", "100.0", "90.0"]
    assert all(words in chart.caption for words in ("NVIDIA", "10 here, and 500", "user's turn"))
    assert all(words in sections_of(run)["Published models"].lines[1] for words in ("cwe", "23", "--from"))


def test_rulerv2_stands_beside_its_own_published_scores(runs):
    curve = {4096: 100, 8192: 90, 2**18: 70}
    run = runs.suite(curve, suite="ruler2", prefix="user", reasoning={"mode": "on"})
    (table,) = sections_of(run)["Published models"].blocks
    assert run.summary.comparable and "NeMo-Skills" in table.caption
    assert [[cell.text for cell in table.values[row]] for row in (0, 1, 3)] == [
        ["This run", "75.0", "58.3"],  # the made-up reply is no letter, so two tasks score 0
        ["Gemini 2.5 Flash, thinking", "94.3", "-"],
        ["GPT 4.1", "91.2", "80.6"],
    ]
    assert "prefix" not in " ".join([*run.summary.warnings, sections_of(run)["Protocol"].blocks[0].text])


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"simulated": True}, "simulated"),
        ({"style": "base"}, "no chat template"),
        ({"prefix": "none"}, "prefix was left out"),
        ({"tasks": ["vt"]}, "not RULER's 13"),
        ({"suite": "ruler2", "tasks": ["qa_hard"]}, "not RULERv2's 12"),
        ({"suite": "ruler2", "corpora": {"mmlu": CorpusEntry(origin="copy", sha256="")}}, "corpora are not"),
        ({"reasoning": {"mode": "on"}}, "think"),
        ({"curve": {5000: 90}}, "no score at a published length"),
    ],
)
def test_a_run_that_cannot_be_placed_says_why(runs, settings, reason):
    section = sections_of(runs.suite(**{"curve": {4096: 90}, **settings}))["Published models"]
    assert not section.blocks and reason in section.lines[0]


def test_the_words_say_why_a_length_under_the_threshold_may_pass(runs):
    run = runs.suite({4096: 90, 8192: 40}, tasks=["vt"], samples=20)
    assert run.summary.lengths[1].high < run.summary.threshold
    first = lead_of(run)
    assert "could be longer, as the threshold itself could be as low as 58.1" in first.reasons[1]
    assert axes_of(first.chart).patches[0].get_y() == pytest.approx(58.1, abs=0.1)


def test_each_cell_of_a_large_heatmap_has_its_number(runs):
    run = runs.needles(range(1000, 16000, 1000), range(0, 75, 5), lambda *_: 100, samples=1)
    assert len(axes_of(lead_of(run).chart).texts) == 225


def test_two_runs_are_compared_by_name_and_by_task(runs):
    curves = {"full": {4096: 100, 8192: 100}, "int4": {4096: 100, 8192: 50}}
    pair = [runs.labelled(runs.suite(curve), label) for label, curve in curves.items()]
    _, section, replies, *_ = report_of(pair).parts[0].sections
    assert section.lines[:2] == [
        "int4 is worse at 8K. Undecided at 4K.",
        "Tasks that fell, out of 13: 13 at 8K.",
    ]
    tables = [block for block in section.blocks if block.kind == "table"]
    assert not re.search(
        r"\b[AB]\b(?! sample)", str([section.lines, [(t.header, t.caption) for t in tables]])
    )
    assert [cell.text for cell in tables[1].values[8]] == ["vt", "0.0", "-50.0"]
    assert "Of 260 samples that both were asked, 195 got the same reply" in replies.lines[0]


def test_the_protocol_is_a_paragraph_to_paste(runs):
    run = runs.suite({4096: 100, 8192: 50}, decoding={"greedy": True, "repetition_penalty": 1.0})
    run.manifest.protocol.tasks["vt"] = run.manifest.protocol.tasks["vt"].model_copy(
        update={"changed": {"num_hops": 2}}
    )
    text = sections_of(run)["Protocol"].blocks[0].text
    assert "Decoding was greedy, with repetition penalty 1.0. In vt, num_hops was set to 2." in text
    for words in "all 13 tasks", "4K, 8K", "Each task had 10 samples at each length, from seed 0.", "partial":
        assert words in text
    assert "above 85.6, RULER's threshold for chat models. The effective length is 4K, against a" in text


def test_the_protocol_puts_the_build_and_the_corpora_in_words(runs):
    build = {"dtype": "float32", "rope": {"rope_theta": 1000, "factor": 4}, "trust_remote_code": False}
    corpora = {
        name: CorpusEntry(origin=origin, sha256="")
        for name, origin in [("essays", "own"), ("squad", "copy"), ("hotpotqa", "official")]
    }
    run = runs.suite({4096: 100, 8192: 50}, tasks=["vt"], build=build, corpora=corpora)
    text = sections_of(run)["Protocol"].blocks[0].text
    assert "The model ran with dtype float32, rope theta 1000 and rope factor 4." in text
    assert "The text came from our own documents, an unofficial copy of SQuAD and HotpotQA." in text
    assert "A length passes if it scores above 85.0, which is 85% of the score at 4K." in text


def test_an_unknown_claim_is_no_part_of_the_answer(runs):
    run = runs.suite({4096: 100, 8192: 50})
    run.summary.claimed_length = None
    assert lead_of(run).headlines == ["Effective length: 4K"]


def test_a_heatmap_answers_in_its_own_terms(runs):
    run = runs.needles([4096, 8192], [0, 50], lambda depth, length: 0 if depth and length > 4096 else 100)
    answer = " ".join(lead_of(run).reasons)
    assert "At 8K it scores 50.0" in answer and "raise --repeats" in answer and "depth_50" not in answer


def test_own_questions_are_described_as_such(runs):
    report = assemble([runs.own()], [])
    assert "on 2 questions of our own" in report.parts[0].sections[-1].blocks[0].text
    assert report.footnotes[1] == "Made by longrule. The prompt is that of RULER's QA."


def searched(runs, **fields):
    run = runs.suite({4096: 100, 8192: 50})
    shared = run.summary.model_dump(
        include={"rule", "threshold", "effective_length", "effective_range", "at_least"}
    )
    run.summary.adaptive = True
    run.summary.search = Finding(
        **shared | fields,
        tasks=["vt"],
        candidates=[4096, 8192],
        tolerance=2,
        strict=False,
        guarantee="It holds.",
        finished=True,
        too_close=False,
        lengths=[],
        samples={},
        tokens=1,
        full_tokens=1,
    )
    return replace(run, summary=run.summary.model_copy(update=fields | {"claimed_length": None}))


@pytest.mark.parametrize(
    ("known", "ending", "search"),
    [
        ((4096, 8192), "; certified: 4K to 8K", "4K to 8K"),
        ((4096, None), "; certified: 4K or more", "4K or more"),
        ((0, None), ")", "any length is still possible"),
    ],
)
def test_a_stopped_search_is_headed_with_its_guess_and_what_is_certified(runs, known, ending, search):
    run = searched(runs, effective_length=None, effective_range=known)
    run.summary.search.finished = False
    run.summary.search.estimate = Estimate(length=6000, low=5000, high=7000, model="a line")
    first = lead_of(run)
    assert first.headlines[0].startswith("Effective length, best guess: about")
    assert first.headlines[0].endswith(ending) and f"not settled: {search};" in str(first.reasons)
    assert "The effective length is not settled" in sections_of(run)["Protocol"].blocks[0].text


def test_a_search_shows_no_task_scores_and_is_not_placed(runs):
    run = searched(runs)
    assert "Tasks" not in sections_of(run)
    assert "the search's own" in sections_of(run)["Length"].blocks[0].caption
    assert "a search chose the samples" in sections_of(run)["Published models"].lines[0]
    assert "adaptive search" in sections_of(run)["Protocol"].blocks[0].text


def test_an_unknown_kind_of_run_is_shown_as_a_grid(runs):
    run = runs.suite({4096: 100, 8192: 50}, tasks=["vt"], suite="toy")
    assert type(view_of(run.summary)) is GridView
    assert sections_of(run)["Tasks"].blocks[0].values[0][0].meaning == "the variables on a chain of four hops"
    assert "the toy suite" in sections_of(run)["Protocol"].blocks[0].text


def test_further_runs_are_named_apart(runs):
    run = runs.suite({4096: 100}, tasks=["vt"])
    report = assemble([run] * 3, ["One reason.", "Another."])
    assert [part.prefix for part in report.parts] == ["", "a-", "b1-", "b2-"]
    name, last = run.summary.model, report.parts[0].sections[2]
    assert (last.title, last.lines) == (f"{name} #3 against {name} #1", ["There is no verdict. Another."])
