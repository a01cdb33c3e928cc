"""The user's own questions one by one: which are lost where, and which say nothing about length."""

from collections.abc import Iterator, Sequence

from rich.table import Table as TerminalTable

from longrule.analysis.notes import listed
from longrule.analysis.result import ByQuestion, QuestionRow, QuestionScore, Summary
from longrule.core.lengths import format_length
from longrule.core.samples import NO_CONTEXT
from longrule.reports.blocks import Link, Section, Table, Value
from longrule.reports.literal import clipped, one_line
from longrule.reports.terminal_tables import in_groups, plain, ruled, shortened

_NAMED, _IN_TERMINAL, _ON_PAGE = 8, 20, 300
_QUESTION_WIDTH, _NOTE_WIDTH, _CELL_WIDTH = 36, 16, 13
_SOMETIMES = "sometimes missed"
_NONE_LOST = "No question is lost to length."


def _named(numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - _NAMED:,} more" if len(numbers) > _NAMED else ""
    return ", ".join(f"#{number}" for number in numbers[:_NAMED]) + more


def _lengths(found: ByQuestion) -> list[int]:
    return sorted({at.length for row in found.rows for at in row.lengths})


def lines(summary: Summary) -> list[str]:
    return [*allowance(summary), *findings(summary)]


def findings(summary: Summary) -> Iterator[str]:
    if not (found := summary.questions):
        return
    lost = {n: [row.number for row in found.rows if n in row.lost_at] for n in _lengths(found)}
    if parts := [f"at {format_length(n)}: {_named(numbers)}" for n, numbers in lost.items() if numbers]:
        yield f"Questions lost {'; '.join(parts)}."
    elif len(lost) > 1:
        sometimes = [row.number for row in found.rows if _note(row, found) == _SOMETIMES]
        yield (
            f"No question is lost outright. Sometimes missed: {_named(sometimes)}."
            if sometimes
            else _NONE_LOST
        )
    if found.known:
        yield f"Answered without any document: {_named(found.known)}."
    if found.missed:
        yield f"Missed even at {format_length(summary.lengths[0].length)}: {_named(found.missed)}."
    if absent := [at for row in found.rows if not row.answerable for at in row.lengths]:
        counts = (
            f"{sum(at.invented for at in there)} of {sum(at.scored for at in there)} at {format_length(n)}"
            for n in lost
            if (there := [at for at in absent if at.length == n])
        )
        yield f"Invented an answer where there is none: {', '.join(counts)}."


def allowance(summary: Summary) -> Iterator[str]:
    """How the headline allows for the questions that say nothing about length."""
    if not (found := summary.questions):
        return
    kept = len(found.rows) - len(found.left_out)
    if not kept:
        yield "No question needs its documents and is ever answered, so length cannot be judged. Add some that do."
    elif found.left_out:
        yield (
            f"The effective length rests on {kept:,} of {len(found.rows):,} questions. "
            f"It leaves out {_named(found.left_out)}: such questions say nothing about length."
        )
    if kept and summary.rule == "custom" and found.missed:
        yield "The missed ones count against your threshold. Drop --threshold to judge length alone."
    if not found.checked_without_documents:
        fix = "`longrule run` tells which, in a new --out" if summary.adaptive else "--no-context tells which"
        yield f"Questions that the model can answer without documents make long lengths look better: {fix}."


def _note(row: QuestionRow, found: ByQuestion) -> str:
    if row.number in found.known:
        return "needs no document"
    if row.number in found.missed:
        return "missed at first" if any(at.right for at in row.lengths) else "always missed"
    if row.lost_at:
        return f"lost at {listed(row.lost_at)}"
    return _SOMETIMES if any(at.right < at.scored for at in row.lengths) else ""


def _in_order(found: ByQuestion) -> list[QuestionRow]:
    """What tells most about length comes first."""

    def weight(row: QuestionRow) -> tuple[bool, int, bool]:
        return not row.lost_at, min(row.lost_at, default=0), not _note(row, found)

    return sorted(found.rows, key=weight)


def _title(row: QuestionRow) -> str:
    return f"#{row.number} {'' if row.answerable else '(no answer) '}{one_line(row.question)}"


def _missed_where(at: QuestionScore) -> str:
    if at.invented:
        return "invented"
    ends = [f"{depth:.0f}" for depth in sorted(at.missed_depths)]
    return f"{'-'.join(dict.fromkeys((ends[0], ends[-1])))}%" if ends else ""


def _at(row: QuestionRow, length: int) -> QuestionScore | None:
    return next((at for at in row.lengths if at.length == length), None)


def terminal_tables(summary: Summary, width: int) -> Iterator[TerminalTable]:
    if not (found := summary.questions) or not (
        rows := [row for row in _in_order(found) if _note(row, found)]
    ):
        return
    room = width - _NOTE_WIDTH - 6
    for lengths in in_groups(_lengths(found), (room - _QUESTION_WIDTH // 2) // (_CELL_WIDTH + 2)):
        table = ruled("right (depths missed)", *map(format_length, lengths), "")
        most = max(_QUESTION_WIDTH // 2, min(60, room - len(lengths) * (_CELL_WIDTH + 2)))
        for row in rows[:_IN_TERMINAL]:
            cells = (_terminal_cell(_at(row, length)) for length in lengths)
            table.add_row(plain(shortened(_title(row), most)), *cells, _note(row, found))
        if len(rows) > _IN_TERMINAL:
            table.add_row(f"and {len(rows) - _IN_TERMINAL:,} more", style="dim")
        yield table


def _terminal_cell(at: QuestionScore | None) -> str:
    if at is None:
        return "-"
    where = _missed_where(at)
    return f"{at.right}/{at.scored} ({where})" if where else f"{at.right}/{at.scored}"


def _page_cell(row: QuestionRow, length: int) -> Value:
    if (at := _at(row, length)) is None:
        return Value("no score", tone="gap")
    details = [f"{at.invented} invented"] if at.invented else []
    if at.missed_depths:
        depths = [f"{depth:.0f}%" for depth in sorted(at.missed_depths)]
        details.append(f"missed at {', '.join(depths) if len(depths) < 4 else _missed_where(at)}")
    link = Link(length=length, question=row.number)
    return Value(f"{at.right} of {at.scored}", tuple(details), shade=100 * at.share, link=link)


def section(summary: Summary) -> Section | None:
    if not (found := summary.questions):
        return None
    lengths, rows = _lengths(found), _in_order(found)
    bare = ["No documents"] if found.checked_without_documents else []

    def cells(row: QuestionRow) -> list[Value | str]:
        expected = clipped(one_line(" | ".join(row.answers)), 80)
        about = [_note(row, found), expected and f"answer: {expected}"]
        without = {True: "right", False: "wrong", None: "no score"}[row.without_documents]
        return [
            Value(clipped(_title(row), 200), ("; ".join(filter(None, about)),)),
            *(_page_cell(row, length) for length in lengths),
            *(
                Value(without if row.answerable else "-", link=Link(length=NO_CONTEXT, question=row.number))
                for _ in bare
            ),
        ]

    records = [
        {"number": row.number, "question": row.question, "without_documents": row.without_documents}
        | {"counted": row.number not in found.left_out}
        | at.model_dump(exclude={"right_depths", "missed_depths"})
        | {"missed_depths": " ".join(map(str, at.missed_depths))}
        for row in found.rows
        for at in row.lengths
    ]
    caption = (
        "Right replies, and how deep in the prompt the question's document lay when it was missed. "
        "One miss may be chance: more --samples ask each question again at other depths."
    )
    if len(rows) > _ON_PAGE:
        caption += f" The first {_ON_PAGE} of {len(rows):,} are shown."
    header = ["Question", *map(format_length, lengths), *bare]
    table = Table(
        "questions", "Question by length", header, list(map(cells, rows[:_ON_PAGE])), records, caption
    )
    return Section("Questions", list(findings(summary)), [table])
