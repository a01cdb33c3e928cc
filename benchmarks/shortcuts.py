"""What rules that do not understand the question score on the hard tasks. It fails if one beats chance.

The rules are given every advantage: they see only the sentences of the task's own form, never the prose.
"""

import math
import re
import sys
from collections import Counter
from collections.abc import Sequence

from longrule import scoring
from longrule.core.options import DataOptions
from longrule.core.seeds import Rng
from longrule.corpora import Corpora
from longrule.scoring.values import PLACES
from longrule.tasks.base import AnyTask
from longrule.tasks.suites import HARD

SAMPLES = 1000
SIZES = {"about 1K": 25, "about 8K": 500}
"""Sentences or edges of filler."""
MARGIN = 3
"""Points above chance that still count as near it, besides three standard errors."""
CANDIDATE = re.compile(rf"\b(?:\d{{6}}|\d+(?= crates)|[a-z]{{2}}\d{{4}}|{'|'.join(PLACES)})\b")
OWN_FORM = re.compile(rf"{CANDIDATE.pattern}|\b(?:red|blue|green|black|white|yellow|brown|grey) \w+\.$")
SLIGHT = set(scoring.words("the a an of to in is was it that for with who which what where how did does at"))


def content_words(text: str) -> set[str]:
    return set(scoring.words(text)) - SLIGHT


def replies(task: AnyTask, context: str, question: str, rng: Rng) -> dict[str, str]:
    sentences = [each for each in re.split(r"(?<=\.) |\n", context) if OWN_FORM.search(each)]
    asked = content_words(question)
    values = [[value for value in CANDIDATE.findall(each) if value not in asked] for each in sentences]
    everything = list(dict.fromkeys(value for each in values for value in each))
    overlaps = [len(asked & content_words(each)) for each in sentences]
    best, worst = ([i for i, n in enumerate(overlaps) if n == end] for end in (max(overlaps), min(overlaps)))

    def near(i: int) -> str:
        """The sentence's value, or else the nearest one before it."""
        return next((each[-1] for each in reversed(values[: i + 1]) if each), "")

    if (most := getattr(task.settings, "max_count", None)) is not None:
        # No count stands in the text, so the rules count what they match, as far as the answers go.
        everything = list(map(str, range(most + 1)))
        values = [[str(min(most, sum(j <= i for j in best)))] for i in range(len(sentences))]
    return {
        "most overlap": near(rng.choice(best)),
        "least overlap": near(rng.choice(worst)),
        "first mention": near(best[0]),
        "last mention": near(best[-1]),
        "first in text": next(each[0] for each in values if each),
        "last in text": near(len(values) - 1),
        "list all": ", ".join(everything),
        '"none"': "none",
    }


def measure(task: AnyTask, size: int, samples: int) -> dict[str, float]:
    totals: Counter[str] = Counter()
    for index in range(samples):
        draft = task.draft(0, index)
        context, question = draft.haystack.build(size).text, draft.tail.rpartition("Question: ")[2]
        for rule, reply in replies(task, context, question, Rng("shortcuts", index)).items():
            totals[rule] += int(scoring.score(task.metric, reply, draft.answers))
    return {rule: 100 * total / samples for rule, total in totals.items()}


def limit(chance: float, samples: int) -> float:
    return chance + MARGIN + 3 * math.sqrt(chance * (100 - chance) / samples)


def _row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> int:
    corpora, beaten = Corpora(DataOptions(corpus="builtin")), []
    for number, spec in enumerate(HARD):
        task = spec.task(corpora)
        runs = [measure(task, size, SAMPLES) for size in SIZES.values()]
        if number == 0:
            _row(["Task", "Chance", *runs[0]])
            _row(["---"] * (2 + len(runs[0])))
        scores = [" / ".join(f"{run[rule]:.0f}" for run in runs) for rule in runs[0]]
        _row([f"`{spec.name}`", f"{task.chance:.1f}", *scores])
        if max(score for run in runs for score in run.values()) > limit(task.chance, SAMPLES):
            beaten.append(spec.name)
    print(f"\nEach cell: {' / '.join(SIZES)} tokens. Above chance: {', '.join(beaten) or 'no task'}.")
    return int(bool(beaten))


if __name__ == "__main__":
    sys.exit(main())
