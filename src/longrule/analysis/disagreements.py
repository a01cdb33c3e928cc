"""A judge's verdicts against the plain match."""

from collections.abc import Iterable

from longrule import scoring
from longrule.analysis.result import Disagreement, JudgeSummary
from longrule.core.records import JudgeEntry, Judgement, Record
from longrule.core.samples import WORDS


class JudgeTally:
    """Of one cell."""

    def __init__(self) -> None:
        self.judgements: dict[str, Judgement] = {}
        self.graded = 0
        self.overruled: list[tuple[str, Record]] = []

    def add(self, record: Record) -> None:
        if not (judgement := record.judgement):
            return
        self.judgements[judgement.case] = judgement
        if judgement.right is not None:
            self.graded += 1
            if judgement.right != scoring.score(WORDS, record.reply, record.answers):
                self.overruled.append((judgement.case, record))


def judge_summary(judge: JudgeEntry, cells: Iterable[JudgeTally]) -> JudgeSummary:
    judgements: dict[str, Judgement] = {}
    rows: dict[str, Disagreement] = {}
    graded = 0
    for cell in cells:
        judgements |= cell.judgements
        graded += cell.graded
        for case, record in cell.overruled:
            first = Disagreement(
                question=record.question.text if record.question else record.evidence.question,
                answers=record.answers,
                reply=record.reply,
                judged_right=bool(cell.judgements[case].right),
                samples=[],
            )
            rows.setdefault(case, first).samples.append((record.length, record.index))
    costs = [each.cost for each in judgements.values() if each.cost is not None]
    return JudgeSummary(
        model=judge.model,
        graded=graded,
        tokens=sum(each.tokens for each in judgements.values()),
        cost=sum(costs) if costs else None,
        disagreements=sorted(rows.values(), key=lambda row: (-len(row.samples), row.question, row.reply)),
    )
