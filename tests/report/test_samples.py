"""What the viewer is given."""

import json
from importlib.metadata import entry_points

import pytest
from making import manifest

from longrule.analysis.summary import analyse
from longrule.core.options import RuleOptions
from longrule.core.records import Evidence, Judgement, Problem, Record
from longrule.reports import packing
from longrule.reports.sections import samples
from longrule.scoring.datasets import GRADERS


def viewer_of(run):
    return samples.section(run).blocks[0]


@pytest.mark.parametrize(
    ("task", "fields", "verdict", "why"),
    [
        ("vt", {"reply": "11111"}, "scored 50", "It holds 1 of the 2 answers, and lacks 22222."),
        ("qa_1", {"reply": "22222"}, "scored 100", "It holds one of the accepted answers."),
        ("vt", {"reply": "11111 22222 9", "evidence": Evidence(decoys=("9",))}, "scored 100", "not punish"),
        ("vt", {"reply": "a-b".replace("-", "\u2011"), "answers": ("a-b",)}, "scored 0", "look-alike"),
        (
            "qa_1",
            {"reply": "11111", "judgement": Judgement(judge="j", case="", right=False)},
            "scored 0",
            "judge",
        ),
        ("vt", {"problem": Problem(cause="missing", message="No row.")}, "not scored", "No row."),
    ],
)
def test_a_sample_says_why_it_got_its_score(task, fields, verdict, why):
    record = Record(task=task, length=4096, index=0, **{"answers": ("11111", "22222")} | fields)
    viewer = viewer_of(analyse(manifest([4096], 1, [task]), [record], RuleOptions()))
    ((_, said, _, _, reason),) = viewer.card(viewer.groups[0], 0)[-1]
    assert said == verdict and why in reason


RULER2 = [each.name for each in entry_points(group="longrule.metrics") if each.module.startswith("longrule.")]


@pytest.mark.parametrize("metric", [*GRADERS, *RULER2])
def test_each_metric_of_ours_is_explained(metric):
    run = manifest([4096], 1, ["vt"])
    run.protocol.tasks["vt"] = run.protocol.tasks["vt"].model_copy(update={"metric": metric})
    record = Record(task="vt", length=4096, index=0, answers=("one two", "B"), reply="one")
    viewer = viewer_of(analyse(run, [record], RuleOptions()))
    ((_, verdict, _, _, why),) = viewer.card(viewer.groups[0], 0)[-1]
    assert verdict.startswith("scored") and metric not in why


def test_every_sample_is_listed_and_the_text_keeps_to_its_room():
    records = [
        Record(
            task="vt", length=n, index=i, answers=("yes",), reply=f"{n} {i} {'yes' * (i % 2)}" + '<"é' * 900
        )
        for n in (4096, 8192)
        for i in range(100)
    ]
    viewer = viewer_of(analyse(manifest([4096, 8192], 100, ["vt"]), records, RuleOptions()))
    text = packing.as_json(packing.pack({"a": viewer}, 200_000))
    assert 180_000 < len(text.encode()) < 205_000 and "<" not in text
    groups = json.loads(text)["viewers"]["a"]["groups"]
    assert sum(len(group["indices"]) for group in groups) == 200 and "more characters" in text
    kept = [(group["outcome"], len(group["cards"])) for group in groups]
    assert kept[2:] == [("right", 2)] * 2 and all(outcome == "missed" and n > 15 for outcome, n in kept[:2])
