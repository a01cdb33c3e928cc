"""What the library returns."""

import html
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import PrivateAttr
from rich.console import Console, RenderableType

from longrule import scoring
from longrule.analysis import drift
from longrule.analysis.comparison import result as compared
from longrule.analysis.gate import result as gated
from longrule.analysis.ranking import result as ranked
from longrule.analysis.result import Summary
from longrule.analysis.summary import Run
from longrule.api import reporting
from longrule.core.backend import Reply
from longrule.core.errors import LongruleError
from longrule.core.records import Record
from longrule.core.samples import Message, Metric, Sample
from longrule.interop.results import open_results
from longrule.reports import (
    comparison_text,
    gate_text,
    phrases,
    ranking,
    terminal,
    terminal_comparison,
    terminal_drift,
)
from longrule.scoring.answer import Asked, read_reply
from longrule.scoring.datasets import GRADERS
from longrule.scoring.markers import KNOWN, Markers

_TEXT_WIDTH = 140


def _printed(parts: Iterable[RenderableType], warnings: Sequence[str]) -> str:
    text = io.StringIO()
    console = Console(file=text, width=_TEXT_WIDTH, force_jupyter=False, color_system=None, markup=False)
    for part in parts:
        console.print(part)
    return text.getvalue() + "".join(f"warning: {warning}\n" for warning in warnings)


class Comparison(compared.Comparison):
    """Two runs on the same samples. Its attributes are the keys of `compare --json`."""

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def __str__(self) -> str:
        return _printed(terminal_comparison.render(self), self.warnings)

    def __repr__(self) -> str:
        return f"<Comparison: {comparison_text.headline(self)}>"


class GateResult(gated.GateResult):
    """A gate's verdicts. Its attributes are the keys of `gate --json`, and `verdict` sums them up."""

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def write_report(self, path: str | Path, export: str | Sequence[str] = ()) -> list[Path]:
        """The page, and its tables and figures in the `export` formats. Returns the files."""
        return reporting.write_gate(self, path, export)

    def __str__(self) -> str:
        return _printed([], self.warnings) + _printed(gate_text.render(self), [])  # the verdicts come last

    def __repr__(self) -> str:
        mark = "SIMULATED: " if self.simulated else ""
        return f"<GateResult: {mark}{' '.join(gate_text.sentence(each, self) for each in self.variants)}>"


class DriftResult(drift.DriftResult):
    """A screen's ranking. Its attributes are the keys of `gate --quick --json`."""

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def __str__(self) -> str:
        return _printed(terminal_drift.render(self, _TEXT_WIDTH), self.warnings)

    def __repr__(self) -> str:
        return f"<DriftResult: {terminal_drift.finding(self)}>"


class Result(Summary):
    """A scored run. Its attributes are the keys of `--json`."""

    _run: Run = PrivateAttr()
    _source: Path | Sequence[Record] = PrivateAttr()
    _tasks_file: Path | None = PrivateAttr(None)

    @classmethod
    def _of(cls, run: Run, source: Path | Sequence[Record], tasks_file: Path | None = None) -> "Result":
        result = cls(**dict(run.summary))
        result._run, result._source, result._tasks_file = run, source, tasks_file
        return result

    @property
    def folder(self) -> Path | None:
        """None for a model in memory that was run without `out`."""
        return self._source if isinstance(self._source, Path) else None

    def records(self) -> Iterator[Record]:
        """Every attempt, with its reply."""
        source = self._source
        return iter(open_results(source, self._tasks_file)[1] if isinstance(source, Path) else source)

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def to_dataframe(self) -> Any:
        """A pandas DataFrame with a row for each task and length."""
        try:
            import pandas
        except ImportError:
            raise LongruleError(
                "A DataFrame needs pandas: `pip install pandas`. `to_dict()` needs nothing."
            ) from None
        first = ["model", "simulated", "task", "length"]
        rows = [
            {"model": self.model, "simulated": self.simulated, **cell.model_dump()} for cell in self.cells
        ]
        frame = pandas.DataFrame(rows)
        return frame[[*first, *frame.columns.drop(first)]].astype(
            dict.fromkeys(("score", "low", "high"), float)
        )

    def write_report(self, path: str | Path) -> None:
        reporting.write_report([self._run], Path(path))

    def __str__(self) -> str:
        return _printed(terminal.render(self, _TEXT_WIDTH, verbose=True), self.warnings)

    def __repr__(self) -> str:
        return f"<Result of {phrases.title(self)}: effective length {phrases.effective(self)}>"

    def _repr_html_(self) -> str:
        return _framed([self._run])


class Ranking(ranked.Ranking):
    """Several models under one threshold. Its attributes are the keys of `--json`, and `[label]` is a `Result`."""

    models: Sequence[Result]

    def __getitem__(self, label: str) -> Result:
        for failure in self.failed:
            if failure.label == label:
                raise LongruleError(f"{label} has no result: {failure.error}")
        return dict(zip(self.labels, self.models, strict=True))[label]

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def write_report(self, path: str | Path, export: Sequence[str] = ()) -> list[Path]:
        return reporting.write_report(self.models, path, export=export, ranking=self)

    def __str__(self) -> str:
        return _printed(ranking.render(self, verbose=True), self.warnings)

    def __repr__(self) -> str:
        return f"<Ranking: {self.advice}>"

    def _repr_html_(self) -> str:
        return _framed([result._run for result in self.models], self)


def _framed(runs: Sequence[Run], given: Ranking | None = None) -> str:
    from longrule.reports import page

    # A frame keeps the report's styles and the notebook's apart.
    document = html.escape(page.render(reporting.report_of(runs, ranking=given), room=300_000))
    return f'<iframe sandbox="allow-scripts" srcdoc="{document}" style="width:100%;height:640px;border:0"></iframe>'


@dataclass(frozen=True)
class Example:
    """One generated problem. The model reads `input + answer_prefix`."""

    task: str
    length: int
    index: int
    input: str
    """With the chat template applied, unless `prompt="base"`."""
    context: str
    """The instructions and the haystack. `context + question` is the user's message."""
    question: str
    answer_prefix: str
    answers: tuple[str, ...]
    max_new_tokens: int
    prompt_tokens: int
    depths: tuple[float, ...]
    metric: Metric
    _markers: Markers = field(default=KNOWN, repr=False, compare=False)
    history: tuple[Message, ...] = ()
    """MRCR's turns before the user's message, each with `role` and `content`."""

    @classmethod
    def _of(cls, sample: Sample, metric: Metric, room: int, markers: Markers) -> "Example":
        prompt, end = sample.prompt, 0 if sample.prompt.history else sample.context[1]
        return cls(
            *sample.key,
            input=prompt.text.removesuffix(prompt.prefix),
            context=prompt.message[:end],
            question=prompt.message[end:],
            answer_prefix=prompt.prefix,
            answers=sample.answers,
            max_new_tokens=sample.budget + room,
            prompt_tokens=sample.tokens,
            depths=tuple(needle.depth for needle in sample.needles),
            metric=metric,
            _markers=markers,
            history=prompt.history,
        )

    def score(self, reply: str) -> float:
        """From 0 to 100, for all that the model wrote. Thinking and an echo of the prompt earn nothing."""
        asked = Asked(self.context + self.question, self.input, self.answer_prefix, self._markers)
        asked = replace(asked, verbatim=self.metric in GRADERS)
        return 100 * scoring.score(self.metric, read_reply(Reply(reply), asked).text, self.answers)
