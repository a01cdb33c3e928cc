"""Every sample, with why it got its score; and two models' replies side by side."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from longrule import scoring
from longrule.analysis.attempts import Attempt
from longrule.analysis.modes import LABELS, MEANINGS
from longrule.analysis.summary import Run
from longrule.analysis.tally import CellTally, Tallies
from longrule.core.records import Manifest
from longrule.core.samples import NO_CONTEXT, WORDS, Metric
from longrule.reports.blocks import SampleGroup, Section, Viewer
from longrule.reports.literal import clipped, one_line
from longrule.scoring.offers import offered

MISSED, UNSCORED, RIGHT = "missed", "not scored", "right"
_FELL, _ROSE, _REWORDED = "score fell", "score rose", "same score, other words"
_ORDER = (MISSED, _FELL, _ROSE, UNSCORED, RIGHT, _REWORDED)
_ANSWERS = 20
_TITLE = 80
_SHORT, _LONG = 200, 1200
"""Characters of an answer or a needle's surroundings, and of a reply or a needle."""
_LIKENESS = "scores 100 if the reply holds it, and otherwise 100 less the word error rate"
_METRICS = {
    "ruler2_all": f"Each answer {_LIKENESS}. The score is their mean.",
    "ruler2_2steps": f"Only the last paragraph is read. An answer {_LIKENESS}.",
    "ruler2_part": f"Quoted documents are not read. An answer {_LIKENESS}. The best one counts.",
    "ruler2_choice": 'The letter must be the expected one, and follow "The final answer is" or "Answer:", or be boxed.',
    "mrcr": "A reply that starts with the marker scores its likeness to the expected text. Any other scores 0.",
    "graphwalks": 'The score is the F1 of the nodes that the last line lists after "Final Answer:".',
}
_Indices = dict[tuple[str, int, str, str, int | None], list[int]]
"""By task, length, outcome, failure mode and own question."""


@dataclass(frozen=True)
class Replies:
    """One model's."""

    label: str
    manifest: Manifest
    cells: Tallies
    folder: Path | None

    @classmethod
    def of(cls, run: Run, label: str = "") -> Self:
        return cls(label, run.manifest, run.cells, run.folder)

    @property
    def commands(self) -> list[str]:
        if self.manifest.imported:
            return []
        return [shlex.join(["longrule", "show", str(self.folder or "FOLDER")])]

    def mode(self, attempt: Attempt) -> str:
        # Another tool's files lack the evidence that diagnosis needs.
        return LABELS[attempt.mode] if attempt.mode and not self.manifest.imported else ""


def _listed(texts: Sequence[str]) -> str:
    return clipped(", ".join(texts), _SHORT)


def _why(metric: Metric, attempt: Attempt, score: float) -> str:
    reply, answers = attempt.reply, attempt.answers
    if attempt.judged:
        return f"The judge graded it {'right' if score else 'wrong'}."
    if scoring.is_strict(metric):
        offers = _listed(offered(metric, reply)) or "no value"
        return f"It offers {offers}, and must offer what is expected and nothing else."
    if metric not in ("all", "any", WORDS):
        return _METRICS.get(metric, f"The metric {metric} gave this score.")
    given = scoring.given(metric, reply, answers)
    how = " as whole words" if metric == WORDS else ""
    if len(answers) == 1:
        return f"It {'holds' if given else 'does not hold'} the answer{how}."
    if metric != "all":
        return f"It holds {'one' if given else 'none'} of the accepted answers{how}."
    lacking = [answer for answer in answers if answer not in given]
    lacks = f", and lacks {_listed(lacking)}" if lacking and given else ""
    return f"It holds {len(given)} of the {len(answers)} answers{lacks}."


def _remarks(side: Replies, metric: Metric, attempt: Attempt, score: float) -> Iterator[str]:
    yield _why(metric, attempt, score)
    if side.mode(attempt) and attempt.mode in MEANINGS:
        yield f"{side.mode(attempt).capitalize()}: {MEANINGS[attempt.mode]}."
    if attempt.decoys:
        free = " The score does not punish that, and the strict score does." if score == 1 else ""
        yield f"It gives {_listed(attempt.decoys)} from elsewhere in the prompt.{free}"
    if attempt.cut_off and attempt.mode != "cut_off":
        yield "It ran to the end of its budget."
    if (
        score < 1
        and not attempt.judged
        and scoring.folded_score(metric, attempt.reply, attempt.answers) > score
    ):
        yield "It would score more if look-alike hyphens and spaces counted as plain ones."


def _reply(side: Replies, group: SampleGroup, index: int) -> list[Any]:
    cell = side.cells[group.task, group.length]
    attempt, metric = cell.attempts[index], side.manifest.protocol.tasks[group.task].metric
    if (score := cell.scores.get(index)) is None:
        verdict, why = UNSCORED, clipped(cell.problems[index].message, _LONG)
    else:
        verdict, why = f"scored {100 * score:.3g}", " ".join(_remarks(side, metric, attempt, score))
    return [side.label, verdict, clipped(attempt.reply.strip(), _LONG), attempt.thinking[-_LONG:], why]


def _card(group: SampleGroup, sides: Sequence[tuple[Replies, int]]) -> list[Any]:
    attempts = [side.cells[group.task, group.length].attempts[index] for side, index in sides]
    # A miss names the needle that was lost.
    asked = max(attempts, key=lambda each: (bool(each.surroundings), bool(each.answers), bool(each.mode)))
    before, needle, after = asked.surroundings or ("", "", "")
    answers = [clipped(answer, _SHORT) for answer in dict.fromkeys(asked.answers)]
    if len(answers) > _ANSWERS:
        answers[_ANSWERS:] = [f"and {len(answers) - _ANSWERS:,} more"]
    metric = sides[0][0].manifest.protocol.tasks[group.task].metric
    one_will_do = metric in ("any", WORDS, "ruler2_part")
    return [
        f"{100 * asked.depths[0]:.0f}% deep" if len(asked.depths) == 1 else "",
        clipped(asked.question, _LONG),
        [before[-_SHORT:], clipped(needle, _LONG), after[:_SHORT]] if needle else [],
        "Any of" if one_will_do and len(answers) > 1 else "Expected",
        answers,
        [_reply(side, group, index) for side, index in sides],
    ]


def _groups(indices: _Indices) -> list[SampleGroup]:
    """What went wrong comes first; of that, the longest length, and what a rule explains."""
    groups = [
        SampleGroup(*key, sorted(found), dull=key[2] in (RIGHT, _REWORDED) or key[1] == NO_CONTEXT)
        for key, found in indices.items()
    ]
    return sorted(
        groups, key=lambda one: (_ORDER.index(one.outcome), -one.length, one.mode == LABELS["other"])
    )


def _question(cell: CellTally, index: int) -> int | None:
    return cell.asked[index].question.number if index in cell.asked else None


def _questions(side: Replies) -> dict[int, str]:
    asked = {each.question for cell in side.cells.values() for each in cell.asked.values()}
    return {one.number: f"#{one.number} {one_line(one.text)[:_TITLE]}" for one in asked}


def section(run: Run) -> Section | None:
    side = Replies.of(run)
    indices: _Indices = {}
    for (task, length), cell in run.cells.items():
        for index, attempt in cell.attempts.items():
            score = cell.scores.get(index)
            outcome = UNSCORED if score is None else RIGHT if score == 1 else MISSED
            key = task, length, outcome, side.mode(attempt), _question(cell, index)
            indices.setdefault(key, []).append(index)
    if not indices:
        return None
    viewer = Viewer(
        "samples",
        _groups(indices),
        lambda group, index: _card(group, [(side, index)]),
        side.commands,
        _questions(side),
    )
    return Section("Samples", ["Misses come first, mixed for variety and not in proportion."], [viewer])


def _partners(one: CellTally, other: CellTally, *, by_prompt: bool) -> dict[int, int]:
    if not by_prompt:
        return {index: index for index in other.attempts if index in one.attempts}
    places = {prompt: index for index, prompt in one.prompts.items()}
    return {index: places[prompt] for index, prompt in other.prompts.items() if prompt in places}


def side_by_side(baseline: Replies, variant: Replies, name: str) -> Section | None:
    by_prompt = baseline.manifest.has_foreign_prompts or variant.manifest.has_foreign_prompts
    partners = {
        key: _partners(baseline.cells[key], cell, by_prompt=by_prompt)
        for key, cell in variant.cells.items()
        if key in baseline.cells
    }
    indices: _Indices = {}
    for key, pairs in partners.items():
        one, other = baseline.cells[key], variant.cells[key]
        for index, partner in pairs.items():
            old, new, attempt = one.scores.get(partner), other.scores.get(index), other.attempts[index]
            if old is None or new is None:
                outcome = UNSCORED
            elif old == new and one.attempts[partner].reply.strip() == attempt.reply.strip():
                continue
            else:
                outcome = _FELL if new < old else _ROSE if new > old else _REWORDED
            indices.setdefault((*key, outcome, variant.mode(attempt), _question(other, index)), []).append(
                index
            )
    if not (total := sum(map(len, partners.values()))):
        return None

    def card(group: SampleGroup, index: int) -> list[Any]:
        return _card(group, [(baseline, partners[group.task, group.length][index]), (variant, index)])

    same = total - sum(map(len, indices.values()))
    lines = [f"Of {total:,} samples that both were asked, {same:,} got the same reply and are not listed."]
    title = f"Where {variant.label} differs"
    if not indices:
        return Section(title, lines)
    lines.append(
        f"The failure modes are those of {variant.label}. What differs in two replies is underlined."
    )
    commands = variant.commands if by_prompt else [*baseline.commands, *variant.commands]
    return Section(title, lines, [Viewer(name, _groups(indices), card, commands, _questions(variant))])
