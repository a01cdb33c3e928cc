"""Colours that survive colour blindness. Nothing is told by colour alone."""

from longrule.analysis.modes import Mode
from longrule.reports.blocks import LegendEntry

INK = "#1c2430"
MUTED = "#5b6573"
FAINT = "#b9c0c9"
GRID = "#e6e9ed"
ALERT = "#a3330b"

# Okabe and Ito's palette, without its yellow, which is too pale for a line.
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼", "<": "◄"}

# Paul Tol's muted palette.
MODES: dict[Mode, str] = {
    "decoy": "#332288",
    "partial_value": "#88ccee",
    "incomplete": "#117733",
    "copied": "#ddcc77",
    "other_chain": "#882255",
    "own_knowledge": "#44aa99",
    "invented": "#661100",
    "unreadable": "#6699cc",
    "refused": "#aa4499",
    "empty": "#999933",
    "cut_off": "#cc6677",
    "other": "#cccccc",
}

# From 0 to 100 it only gets lighter, so it reads in grey too, and failures are what catches the eye.
RAMP = ((74, 20, 60), (176, 52, 58), (235, 132, 72), (247, 205, 135), (205, 234, 236))


def series_key(place: int, label: str) -> LegendEntry:
    return LegendEntry(label, SERIES[place % len(SERIES)], list(MARKERS)[place % len(MARKERS)])


def shade(score: float) -> str:
    position = min(max(score, 0), 100) / 100 * (len(RAMP) - 1)
    step = min(int(position), len(RAMP) - 2)
    channels = zip(RAMP[step], RAMP[step + 1], strict=True)
    return "#" + "".join(f"{round(a + (b - a) * (position - step)):02x}" for a, b in channels)


def ink_on(score: float) -> str:
    return "#ffffff" if score < 34 else "#000000"
