"""What every harness needs: its options and its problems."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from longrule.core.errors import LongruleError, UsageError
from longrule.core.lengths import format_length
from longrule.core.options import GenerateOptions
from longrule.core.samples import Key, Metric, Sample
from longrule.tasks.datasets.suites import dataset_of
from longrule.tasks.suites import lengths_of

if TYPE_CHECKING:
    from longrule.prompts.source import SampleSource


@contextmanager
def refusing(kind: type[Exception], spelling: str) -> Iterator[None]:
    """Raise our errors as the kind that the harness prints plainly, and say how it spells our flags."""
    try:
        yield
    except kind:
        raise
    except LongruleError as error:
        hint = f" In this harness, --NAME VALUE is {spelling}." if re.search(r"--[a-z]", str(error)) else ""
        raise kind(f"{error}{hint}") from None


def parse_options(values: Mapping[str, Any]) -> GenerateOptions:
    options = GenerateOptions.parse(**values)
    if dataset := dataset_of(options):
        raise UsageError(
            f"Another harness cannot ask this data set. Use `longrule run MODEL --suite {dataset}`."
        )
    if options.reasoning is not None:
        raise UsageError(
            "Another harness cannot be held to a thinking budget. Use `longrule run` for that, "
            "or give the model more tokens with --reply-room."
        )
    return options.model_copy(update={"lengths": lengths_of(options)})


def keys(tasks: Sequence[str], options: GenerateOptions) -> list[Key]:
    """Index by index, so that a harness's --limit takes evenly from every task and length."""
    lengths = lengths_of(options)
    return [Key(task, length, n) for n in range(options.samples) for length in lengths for task in tasks]


class Problems:
    """Makes samples, and remembers what the harness's log must say about them."""

    def __init__(self, maker: "SampleSource", options: GenerateOptions) -> None:
        maker.check(list(maker.specs), lengths_of(options), options.samples)
        self.maker, self.options = maker, options
        self._repeating: dict[str, None] = {}

    def make(self, key: Key) -> Sample:
        sample = self.maker.make(key)
        if sample.repeats:
            self._repeating[f"{key.task} at {format_length(key.length)}"] = None
        return sample

    def metric(self, task: str) -> Metric:
        return self.maker.task(task).metric

    def warnings(self) -> list[str]:
        corpora = self.maker.corpus_entries(list(self.maker.specs))
        notes = [*self.maker.warnings(), *(entry.note for entry in corpora.values() if entry.note)]
        if self._repeating:
            notes.append(f"The corpus ran out, so it is repeated in {', '.join(self._repeating)}.")
        return list(dict.fromkeys(notes))

    def protocol(self) -> dict[str, Any]:
        maker = self.maker
        corpora = maker.corpus_entries(list(maker.specs))
        return {
            "version": version("longrule"),
            "options": self.options.model_dump(mode="json"),
            "tokenizer": maker.framing.tokenizer.name,
            "tokenizer_sha256": maker.framing.tokenizer.fingerprint,
            "template": maker.framing.template,
            "prefix": maker.prefix,
            "tasks": {name: entry.model_dump(mode="json") for name, entry in maker.task_entries().items()},
            "corpora": {role: entry.model_dump(mode="json") for role, entry in corpora.items()},
            "warnings": self.warnings(),
        }
