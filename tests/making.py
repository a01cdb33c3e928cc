"""Samples and results for tests."""

from functools import cache

from tiny_model import SMOLLM2

from longrule.analysis.summary import analyse
from longrule.core.options import DataOptions, RuleOptions
from longrule.core.records import Manifest, Protocol, Record
from longrule.corpora import Corpora
from longrule.prompts.framing import Framing
from longrule.prompts.generated import GeneratedSamples
from longrule.tasks.suites import select
from longrule.tokenizers import load_tokenizer

tokenizer = cache(load_tokenizer)


@cache
def corpora(data_dir=None):
    return Corpora(DataOptions(data_dir=data_dir) if data_dir else DataOptions(corpus="builtin"))


def maker(
    name=SMOLLM2, style="chat", prefix="assistant", *, seed=0, data_dir=None, changes=(), suite="ruler"
):
    framing = Framing(tokenizer(name), style, prefix)
    return GeneratedSamples(select(suite, None, changes), corpora(data_dir), framing, seed)


def manifest(lengths, samples, tasks=None, style="chat", window=131072, suite="ruler"):
    entries = GeneratedSamples(select(suite, tasks), corpora(), None, 0).task_entries()
    protocol = Protocol(
        model="test:made-up-scores",
        build={},
        suite=suite,
        seed=0,
        prompt=style,
        prefix="assistant",
        tokenizer_sha256="",
        template=None,
        template_sha256=None,
        decoding={"greedy": True},
        corpora={},
        tasks=entries,
    )
    grid = {name: dict.fromkeys(lengths, samples) for name in entries}
    return Manifest(protocol=protocol, tokenizer="", window=window, options={}, grid=grid)


def records(run, right):
    """`right(task, length, index)` says whether the reply is right, or is None for no record."""
    for task, row in run.grid.items():
        for length, samples in row.items():
            for index in range(samples):
                if (hit := right(task, length, index)) is not None:
                    yield Record(
                        task=task, length=length, index=index, answers=("7",), reply="7" if hit else "no"
                    )


def summary(curve, samples=100, tasks=None, style="chat", **rule):
    """A result in which every task has the curve's score. A score of None leaves the length unscored."""

    def right(task, length, index):
        return None if curve[length] is None else index < round(curve[length] * samples / 100)

    run = manifest(curve, samples, tasks, style)
    return analyse(run, records(run, right), RuleOptions(**rule)).summary
