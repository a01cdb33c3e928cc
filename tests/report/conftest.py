"""Made-up runs to report on."""

from dataclasses import replace

import pytest
from making import manifest

from longrule.core.options import RuleOptions
from longrule.core.records import Evidence, Record
from longrule.core.samples import NO_CONTEXT, OwnQuestion
from longrule.experiments import kind_of

HOSTILE = (
    '_=1+1 </title></svg><script>document.title="run"</script><img src=beacon.png onerror=alert(1)> '
    "$\\frac{$ \\input{x} 100% | [a](b) {{ 7*7 }} 模型 \u202e\x1b[31m " + "w" * 200
)


def _records(run, score, reply):
    for task, row in run.grid.items():
        depth = run.protocol.tasks[task].settings.get("depth")
        for length, samples in row.items():
            if (share := score(task, length)) is None:
                continue
            for index in range(samples):
                yield Record(
                    task=task,
                    length=length,
                    index=index,
                    answers=("9281736",),
                    reply="9281736" if index < round(share * samples / 100) else reply,
                    depths=((index + 0.5) / samples if depth is None else min(1, depth / 100 + 0.004),),
                    prompt_tokens=length - 100,
                    seconds=length / 4096,
                    cost=length / 1e6,
                    evidence=Evidence(question=reply, surroundings=(reply, "The number is 9281736.", reply)),
                )


class Runs:
    hostile = HOSTILE

    def suite(self, curve, samples=10, tasks=None, style="chat", reply="no", **protocol):
        """Every task has the curve's score. None leaves a length unscored."""
        run = manifest(
            curve, samples, tasks, style, suite="ruler2" if protocol.get("suite") == "ruler2" else "ruler"
        )
        run.protocol = run.protocol.model_copy(update=protocol)
        return self._analysed(run, lambda _, length: curve[length], reply)

    def needles(self, lengths, depths, score, samples=2):
        """`score` takes a depth and a length."""
        run = manifest(lengths, samples, ["niah_single_1"])
        entry = run.protocol.tasks["niah_single_1"]
        tasks = {
            f"depth_{depth:g}": entry.model_copy(update={"settings": {"depth": depth}}) for depth in depths
        }
        run.protocol = run.protocol.model_copy(update={"suite": "niah", "tasks": tasks})
        run.grid = {name: dict.fromkeys(lengths, samples) for name in tasks}
        return self._analysed(run, lambda task, length: score(tasks[task].settings["depth"], length), "no")

    def own(self):
        """Two questions, each asked twice. The second is lost at 8K, and both need their documents."""
        run = manifest([4096, 8192], 4, ["qa_1"])
        run.protocol = run.protocol.model_copy(update={"suite": "own"})
        run.no_context = {"qa_1": 2}
        records = [
            Record(
                task="qa_1",
                length=length,
                index=index,
                question=OwnQuestion(index % 2 + 1, f"<b>Who is number {index % 2 + 1}?"),
                answers=("Ines",),
                reply="Ines" if length and (length, index % 2) != (8192, 1) else "Omar",
            )
            for length, samples in {NO_CONTEXT: 2, **run.grid["qa_1"]}.items()
            for index in range(samples)
        ]
        return kind_of(run).summarise(run, records, RuleOptions())

    def labelled(self, run, label):
        return replace(run, summary=run.summary.model_copy(update={"label": label, "warnings": [label]}))

    def _analysed(self, run, score, reply):
        return kind_of(run).summarise(run, _records(run, score, reply), RuleOptions())


@pytest.fixture(scope="session")
def runs():
    return Runs()
