"""Where the match of own questions and RULER's disagree, on other people's real replies to RULER's QA tasks.

It prints each disagreement, to be labelled. It needs ../shared.
"""

import csv
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from longrule import scoring
from longrule.core.options import DataOptions
from longrule.corpora import Corpora
from longrule.interop.results import open_results

SHARED = Path(__file__).parents[2] / "shared"


def replies() -> Iterator[tuple[Sequence[str], str]]:
    corpora, folder = Corpora(DataOptions(data_dir=SHARED / "data")), SHARED / "reference"
    questions = {"qa_1": corpora.qa("squad").questions, "qa_2": corpora.qa("hotpotqa").questions}
    for path in sorted(folder.glob("*/submission.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                if row["Task"] in questions:
                    yield questions[row["Task"]][int(row["ID"])].answers, row["Prediction"]
    for tasks in json.loads((folder / "mistral-7b-qa.json").read_text("utf-8")).values():
        for task, texts in tasks.items():
            yield from (
                (question.answers, text) for question, text in zip(questions[task], texts, strict=False)
            )
    records = open_results(folder / "kvpress")[1]
    yield from ((record.answers, record.reply) for record in records if record.task in questions)


def main() -> None:
    counts = Counter[str]()
    for answers, reply in replies():
        theirs, ours = (scoring.score(metric, reply, answers) for metric in ("any", "words"))
        outcome = "agree" if theirs == ours else "only whole words" if ours else "only RULER"
        counts[outcome] += 1
        if theirs != ours:
            print(f"{outcome}: {list(dict.fromkeys(answers))} {reply.strip()[:200]!r}")
    print(f"Of {counts.total():,} replies: {dict(counts)}")


if __name__ == "__main__":
    main()
