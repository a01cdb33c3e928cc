"""Our scoring against NVIDIA's published figures."""

import csv
import json

import pytest
from making import corpora, summary

from longrule import scoring
from longrule.analysis.headline import averages, effective_length
from longrule.analysis.observations import Score
from longrule.core.lengths import STANDARD_LENGTHS, format_length

INCONSISTENT = {
    "Qwen2.5-14B-Instruct-1M",
    "Qwen2.5-7B-Instruct-1M",
    "EXAONE-4.0-1.2B",
    *(f"Qwen3-{size}B" for size in (4, 8, 14, 32)),
}


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_leaderboard(shared):
    consistent = [
        row for row in rows(shared / "reference/leaderboard.csv") if row["model"] not in INCONSISTENT
    ]
    assert len(consistent) == 37
    for row in consistent:
        scores = [float(row[str(length)]) for length in STANDARD_LENGTHS]
        for name, ours in zip(("avg", "wavg_inc", "wavg_dec"), averages(scores), strict=True):
            assert not row[name] or ours == pytest.approx(float(row[name]), abs=0.1 + 1e-9), row["model"]
        curve = {length: Score.exactly(s) for length, s in zip(STANDARD_LENGTHS, scores, strict=True)}
        found = effective_length(curve, Score.exactly(85.6))
        label = (">" if found.at_least else "") + format_length(found.length) if found.length else "<4K"
        assert label == row["effective"], row["model"]


def qa_score(replies, answers):
    return round(100 * sum(map(scoring.score, ["any"] * 500, replies, answers)) / 500, 1)


@pytest.mark.parametrize(
    ("task", "dataset", "phi", "mistral"), [("qa_1", "squad", 84.0, 84.0), ("qa_2", "hotpotqa", 55.6, 58.4)]
)
def test_real_replies(shared, task, dataset, phi, mistral):
    answers = [question.answers for question in corpora(shared / "data").qa(dataset).questions[:500]]
    submitted = [
        row for row in rows(shared / "reference/phi-3.5-mini-4096/submission.csv") if row["Task"] == task
    ]
    by_id = {int(row["ID"]): row["Prediction"] for row in submitted}
    assert qa_score([by_id[i] for i in range(500)], answers) == phi
    replies = json.loads((shared / "reference/mistral-7b-qa.json").read_text("utf-8"))["4096"][task]
    assert qa_score(replies, answers) == mistral


def test_llama_3_1_8b_from_records():
    result = summary(
        dict(zip(STANDARD_LENGTHS, (95.5, 93.8, 91.6, 87.4, 84.7, 77.0), strict=True)), samples=1000
    )
    assert [round(value, 1) for value in (result.avg, result.wavg_inc, result.wavg_dec)] == [88.3, 85.4, 91.3]
    assert (result.rule, result.threshold, result.effective_length) == ("ruler", 85.6, 32768)
    assert (result.partial, result.complete, result.comparable) == ([], True, True)
