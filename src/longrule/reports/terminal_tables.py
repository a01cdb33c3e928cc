"""What a terminal's tables are made of."""

from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from longrule.analysis.result import Scored
from longrule.core.text import printable

LABEL_WIDTH = 18
COLUMN_WIDTH = 18


def plain(text: str, style: str = "") -> Text:
    """Never read as markup, whatever a model or a file is called."""
    return Text(printable(text), style)


def command(text: str) -> Text:
    """One line however long, so that it can be pasted."""
    return Text(printable(text), no_wrap=True)


def score_text(score: Scored | None, missing: str = "-", *, exact: bool = False) -> Text:
    if score is None or score.score is None:
        return Text(missing, "dim")
    if score.low is None:
        return Text(f"{score.score:.1f}")
    bounds = f"({score.low:.1f}-{score.high:.1f})" if exact else f"({score.low:.0f}-{score.high:.0f})"
    return Text.assemble(f"{score.score:.1f} ", (f"{bounds:<{9 if not exact else 0}}", "dim"))


def ruled(*header: str, **layout: Any) -> Table:
    return Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, **layout)


def in_groups(lengths: list[int], most: int) -> list[list[int]]:
    """The columns of several tables, because a narrow terminal would otherwise cut digits off."""
    step = max(1, most)
    return [lengths[start : start + step] for start in range(0, len(lengths), step)]


def shortened(text: str, most: int = 48) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."
