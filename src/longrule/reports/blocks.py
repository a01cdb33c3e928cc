"""What a report is made of. A section says what to show; the page and the exports decide how it looks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from longrule.analysis.result import Scored

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Tone = Literal["", "gap", "good", "bad"]


@dataclass(frozen=True)
class Value:
    """A table cell. A plain string serves where there is only text."""

    text: str
    details: tuple[str, ...] = ()
    shade: float | None = None
    """A score to colour the cell by."""
    tone: Tone = ""
    aside: str = ""
    """A detail that stays on the text's line."""

    @property
    def first_line(self) -> str:
        return f"{self.text} ({self.aside})" if self.aside else self.text


@dataclass(frozen=True)
class Table:
    kind: ClassVar = "table"
    name: str
    """The stem of its exported file."""
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Value | str]]
    records: Sequence[dict[str, Any]] = ()
    """The same figures as plain numbers, one observation a row, for CSV."""
    caption: str = ""
    strong: int | None = None
    """The row to stress."""
    folded: bool = False
    prose: bool = False
    """The cells are words, which wrap, and not figures."""

    @property
    def wide(self) -> bool:
        """It needs the page's whole width."""
        return len(self.header) > (5 if any(cell.aside for row in self.values for cell in row) else 8)

    @property
    def values(self) -> list[list[Value]]:
        return [[Value(cell) if isinstance(cell, str) else cell for cell in row] for row in self.rows]


@dataclass(frozen=True)
class LegendEntry:
    label: str
    colour: str
    marker: str = "s"
    """One of `colours.MARKERS`, or `-` for a line, `--` for a dashed one and `/` for hatching."""


@dataclass(frozen=True)
class Chart:
    kind: ClassVar = "chart"
    name: str
    title: str
    draw: Callable[["Figure"], None]
    """A name that a user or a model chose belongs in `keys`, or goes through `figure_formats.wrapped`."""
    keys: Sequence[LegendEntry] = ()
    caption: str = ""
    height: float = 3.3
    """In inches."""


@dataclass(frozen=True)
class FailedSample:
    """A failed sample, cut to a size that a page can hold."""

    mode: str
    where: str
    question: str
    surroundings: tuple[str, str, str] | None
    expected: str
    answers: Sequence[tuple[str, bool]]
    """Each with whether the reply gave it."""
    reply: str


@dataclass(frozen=True)
class FailedSamples:
    kind: ClassVar = "examples"
    examples: Sequence[FailedSample]


@dataclass(frozen=True)
class Passage:
    """Text to copy."""

    kind: ClassVar = "passage"
    text: str


@dataclass(frozen=True)
class Section:
    title: str
    lines: Sequence[str] = ()
    blocks: Sequence[Chart | Table | FailedSamples | Passage] = ()


@dataclass(frozen=True)
class Notice:
    label: str
    text: str


@dataclass(frozen=True)
class Takeaway:
    """The few figures that a reader came for."""

    figures: Sequence[tuple[str, str]]
    line: str


@dataclass(frozen=True)
class Lead:
    """The first screen."""

    answers: Sequence[Takeaway]
    chart: Chart
    flags: Sequence[str] = ()
    """The notices in a word each, so that they fit above the chart on a phone."""
    lines: Sequence[str] = ()
    notices: Sequence[Notice] = ()
    verdicts: Sequence[str] = ()
    table: Table | None = None


@dataclass(frozen=True)
class Part:
    """The sections about one run, or about several together."""

    name: str
    subject: str
    """Names it in exported files."""
    simulated: bool
    sections: Sequence[Section]
    lead: Lead | None = None
    prefix: str = ""
    """Keeps its anchors and files apart from those of other parts."""

    @property
    def exhibits(self) -> list[Chart | Table]:
        blocks = [block for section in self.sections for block in section.blocks]
        first = [self.lead.table, self.lead.chart] if self.lead else []
        return [block for block in (*first, *blocks) if isinstance(block, Chart | Table)]


@dataclass(frozen=True)
class Report:
    title: str
    parts: Sequence[Part]
    footnotes: Sequence[str] = ()


def score_value(score: Scored | None, *more: str, missing: str = "no score") -> Value:
    if score is None or score.score is None:
        return Value(missing, tone="gap")
    interval = [] if score.low is None else [f"{score.low:.1f} to {score.high:.1f}"]
    return Value(f"{score.score:.1f}", (*interval, *more), shade=score.score)
