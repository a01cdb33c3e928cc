"""Our RULERv2 metrics against NVIDIA's own scorer, on right, wrong and mangled replies.

Give it the Python of a throwaway environment that has `sgl-eval==0.1.3` and `editdistance`. With LONGRULE_DATA set, the
samples are made from that folder; otherwise from the built-in corpus.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from longrule import scoring
from longrule.core.options import DataOptions
from longrule.corpora import Corpora
from longrule.tasks.suites import SUITES

SAMPLES, REPLIES = 25, 40
PEER = """
import sys
from sgl_eval._vendored.nemo_skills.evaluator import mcq, ruler
for path in sys.argv[1:]:
    kind, file = path.rpartition("_")[2], {"input_file": path}
    mcq.eval_mcq(file) if kind == "choice" else ruler.eval_ruler2(file | {"match_type": kind})
"""
SCRAPS = [
    *(
        "\n",
        "\n\n",
        "\n\n\n",
        "\r\n",
        " ",
        "\t",
        "\u00a0",
        "\x1f",
        "\u0130",
        "\u00df",
        "{",
        "}",
        "**",
        "_",
        ".",
    ),
    *(
        "Document 12:\n",
        "Document 1234567: ",
        "\\boxed",
        "\\boxed{",
        "\\boxed{}",
        "\\fbox{B}",
        "I do not know",
    ),
    *("Answer:", "answer : ", "The final answer is ", "\uff22", "\u062c", "\u0985", " A ", " b", "C", "D1"),
]
WAYS_TO_CHOOSE = [
    *("\\boxed{X}", "\\boxed{\\text{X}}", "\\boxed\\{X\\}", "\\boxed{X. Vitamin D}", "\\boxed {X}", "X"),
    *(
        "The final answer is X",
        "The final answer is (X).\n",
        "**Answer:** X",
        "Answer: X",
        "\\boxed{A} \\boxed{X}",
    ),
]


def mangled(text: str, rng: random.Random) -> str:
    for _ in range(rng.choice([0, 1, 1, 2, 3, 6])):
        at = rng.choice([0, len(text), rng.randint(0, len(text))])
        start, rest = text[:at], text[at:]
        changes = [start + rng.choice(SCRAPS) + rest] * 4
        text = rng.choice(
            [*changes, start + rest[rng.randint(1, 30) :], start + rest.swapcase(), text + rest]
        )
    return text


def cases(rng: random.Random) -> dict[str, list[tuple[str, tuple[str, ...]]]]:
    corpora = Corpora(DataOptions(corpus="official" if os.environ.get("LONGRULE_DATA") else "builtin"))
    made = defaultdict(list)
    for task in (spec.task(corpora) for spec in SUITES["ruler2"]):
        for draft in (task.draft(0, index) for index in range(SAMPLES)):
            pieces = draft.haystack.build(1500).text.split("\n\n")
            for _ in range(REPLIES):
                said = rng.sample(draft.answers, rng.randint(1, len(draft.answers)))
                if task.metric == "ruler2_choice":
                    letter = rng.choice([*said * 4, *"ABCD", said[0].lower()])
                    said = [rng.choice(WAYS_TO_CHOOSE).replace("X", letter)]
                said += rng.choices(pieces, k=rng.choice([0, 0, 1, 2]))
                rng.shuffle(said)
                reply = mangled(rng.choice(["\n\n", "\n", ", "]).join(said), rng)
                made[task.metric].append((reply, draft.answers))
    return made


def main(python: str) -> int:
    made, differing = cases(random.Random(0)), 0
    with tempfile.TemporaryDirectory() as folder:
        for metric, rows in made.items():
            lines = (
                json.dumps({"generation": reply, "expected_answer": key[0] if "choice" in metric else key})
                for reply, key in rows
            )
            Path(folder, metric).write_text("\n".join(lines))
        subprocess.run([python, "-I", "-c", PEER, *made], cwd=folder, check=True)
        for metric, rows in made.items():
            scored = map(json.loads, Path(folder, metric).read_text().splitlines())
            theirs = [float(row.get("is_correct", row.get("symbolic_correct"))) for row in scored]
            wrong = [
                row
                for row, x in zip(rows, theirs, strict=True)
                if abs(scoring.score(metric, *row) - x) > 1e-12
            ]
            print(
                f"{metric}: {len(rows):,} replies ({theirs.count(1):,} score 1 and {theirs.count(0):,} score 0), "
                f"{len(wrong)} differ",
                *wrong[:3],
            )
            differing += len(wrong)
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main(str(Path(sys.argv[1]).absolute())))
