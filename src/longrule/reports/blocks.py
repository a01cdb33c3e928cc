"""What a report is made of. A section says what to show; the page and the exports decide how it looks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from longrule.analysis.result import Scored

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Tone = Literal["", "gap", "good", "bad"]


@dataclass(frozen=True)
class Link:
    """From a cell to its samples. What is left empty does not narrow them."""

    task: str = ""
    length: int | None = None
    mode: str = ""
    outcome: str = ""
    viewer: str = "samples"
    question: int | None = None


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
    meaning: str = ""
    """Explains a term on the page. Exports leave it out."""
    link: Link | None = None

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
class SampleGroup:
    """Samples that no filter tells apart."""

    task: str
    length: int
    outcome: str
    mode: str
    question: int | None
    """The number of the user's own."""
    indices: Sequence[int]
    dull: bool = False
    """It gets what room the others leave."""


@dataclass(frozen=True)
class Viewer:
    kind: ClassVar = "viewer"
    name: str
    groups: Sequence[SampleGroup]
    card: Callable[[SampleGroup, int], list[Any]]
    """All that is shown of one sample, as viewer.js reads it."""
    commands: Sequence[str]
    """Each prints one side's sample, given its task, length and index."""
    questions: Mapping[int, str]


@dataclass(frozen=True)
class Passage:
    """Text to copy."""

    kind: ClassVar = "passage"
    text: str
    command: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    lines: Sequence[str] = ()
    blocks: Sequence[Chart | Table | Viewer | Passage] = ()


@dataclass(frozen=True)
class Notice:
    label: str
    text: str


@dataclass(frozen=True)
class Lead:
    """The first screen."""

    headlines: Sequence[str]
    chart: Chart
    flags: Sequence[str] = ()
    """The notices in a word each, so that they fit above the chart on a phone."""
    lines: Sequence[str] = ()
    notices: Sequence[Notice] = ()
    reasons: Sequence[str] = ()
    """With the headlines, the answer that the terminal ends with."""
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


def score_value(
    score: Scored | None, *more: str, missing: str = "no score", link: Link | None = None
) -> Value:
    if score is None or score.score is None:
        return Value(missing, tone="gap", link=link)
    interval = [] if score.low is None else [f"{score.low:.1f} to {score.high:.1f}"]
    return Value(f"{score.score:.1f}", (*interval, *more), shade=score.score, link=link)
