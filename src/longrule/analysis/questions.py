"""The user's own questions one by one, and which of them can tell anything about length."""

from collections.abc import Collection
from dataclasses import replace

from longrule.analysis.result import ByQuestion, QuestionRow, QuestionScore, Scored, bounds
from longrule.analysis.tally import CellTally, Tallies, score_of
from longrule.core.options import Rule
from longrule.core.records import Manifest
from longrule.core.samples import NO_CONTEXT


def by_question(manifest: Manifest, cells: Tallies, rule: Rule | None) -> ByQuestion | None:
    """None unless the run is of own questions alone, and recorded which is which.

    A search has no `rule` here, as its answer is not worked out from the cells.
    """
    task, *others = manifest.grid
    column = {length: cell for (name, length), cell in sorted(cells.items()) if name == task}
    if others or any(cell.scores.keys() - cell.asked.keys() for cell in column.values()):
        return None
    if not (rows := _rows(column)):
        return None
    found = ByQuestion(
        rows=rows,
        known=[row.number for row in rows if row.answerable and row.without_documents],
        missed=[row.number for row in rows if _is_missed(row, min(manifest.lengths, default=0))],
        checked_without_documents=any(row.without_documents is not None for row in rows),
    )
    for row in rows:
        if row.lengths and row.number not in (*found.known, *found.missed):
            first, *longer = row.lengths
            row.lost_at = [at.length for at in longer if at.share <= 0.5 and at.share < first.share]
    return leaving_out(found, manifest, cells, _untelling(found, rule) if rule else [])


def _rows(column: dict[int, CellTally]) -> list[QuestionRow]:
    rows: dict[int, QuestionRow] = {}
    for length, cell in column.items():
        for index, score in sorted(cell.scores.items()):
            question, answers, depths = cell.asked[index]
            blank = QuestionRow(
                number=question.number,
                question=question.text,
                answers=answers if question.answerable else (),
                answerable=question.answerable,
            )
            row = rows.setdefault(question.number, blank)
            if length == NO_CONTEXT:
                row.without_documents = score == 1
                continue
            if not row.lengths or row.lengths[-1].length != length:
                row.lengths.append(QuestionScore(length=length))
            at = row.lengths[-1]
            at.scored += 1
            at.right += score == 1
            at.invented += index in cell.invented
            if depths:  # of the document that lies furthest from an end
                depth = round(100 * min(depths, key=lambda depth: abs(depth - 0.5)), 1)
                (at.right_depths if score == 1 else at.missed_depths).append(depth)
    return [rows[number] for number in sorted(rows)]


def _is_missed(row: QuestionRow, shortest: int) -> bool:
    known = row.answerable and row.without_documents
    return not known and any(at.length == shortest and at.share < 0.5 for at in row.lengths)


def never_right(found: ByQuestion) -> list[int]:
    """Leaving out all that are missed at the shortest length would lift only that one, and show chance as a loss."""
    missed = (row for row in found.rows if row.number in found.missed)
    return [row.number for row in missed if not any(at.right for at in row.lengths)]


def _untelling(found: ByQuestion, rule: Rule) -> list[int]:
    """Against the user's own threshold, a question that is never answered must count."""
    several = len({at.length for row in found.rows for at in row.lengths}) > 1
    out = {*found.known, *(never_right(found) if rule == "relative" and several else ())}
    # A model that has stopped reading still says that there is no answer.
    if out and all(row.number in out for row in found.rows if row.answerable):
        return [row.number for row in found.rows]
    return sorted(out)


def leaving_out(
    found: ByQuestion, manifest: Manifest, cells: Tallies, numbers: Collection[int]
) -> ByQuestion:
    kept, lengths = without(cells, numbers), manifest.lengths if numbers else []
    curve = [Scored(length=n, **bounds(score_of(kept, manifest.grid, n))) for n in lengths]
    return found.model_copy(update={"left_out": sorted(numbers), "lengths": curve})


def with_fewer(manifest: Manifest, numbers: Collection[int]) -> Manifest:
    """For cells that are `without` these questions."""
    counts = {task: count - len(numbers) for task, count in manifest.questions.items()}
    return manifest.model_copy(update={"questions": counts})


def without(cells: Tallies, numbers: Collection[int]) -> Tallies:
    """The cells, less the scores of these questions."""
    if not numbers:
        return cells
    # A try that failed before its prompt was made names no question, but an index asks the same at every length.
    out = {
        index
        for cell in cells.values()
        for index, asked in cell.asked.items()
        if asked.question.number in numbers
    }
    return {
        key: replace(
            cell,
            scores={index: score for index, score in cell.scores.items() if index not in out},
            problems={index: problem for index, problem in cell.problems.items() if index not in out},
        )
        for key, cell in cells.items()
    }
