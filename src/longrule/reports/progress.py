"""Progress and warnings, on standard error."""

import sys
import textwrap
import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn
from rich.text import Text

from longrule.core.events import Events
from longrule.core.text import counted, printable

_LOG_SECONDS = 30
"""Between progress lines, where standard error is a file."""
_GUESS_AFTER_SECONDS = 5
"""The first samples bear the cost of warming up."""


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


class ConsoleEvents(Events):
    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False, soft_wrap=True)
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        self._bars = Progress(*columns, console=self._console, transient=True, redirect_stdout=False)
        self._bar: TaskID | None = None
        self._said: set[str] = set()
        self._started: float | None = None
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bars.stop()
            self._bars.remove_task(self._bar)
            self._bar = None

    def note(self, text: str) -> None:
        self._console.print(self._fitted(text))

    def _fitted(self, text: str) -> Text:
        """A terminal gets lines that end between words, with every path whole. A log gets one line."""
        lines = printable(text).split("\n")
        if self._console.is_terminal:
            wrapper = textwrap.TextWrapper(
                self._console.width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
            )
            lines = list(map(wrapper.fill, lines))
        return Text("\n".join(lines))

    def inform(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.note(text)

    def warn(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            line = self._fitted(f"warning: {text}")
            line.stylize("yellow", 0, len("warning:"))
            self._console.print(line)

    def confirm(self, question: str) -> bool:
        if not sys.stdin or not sys.stdin.isatty():
            return False
        self.__exit__()
        self._console.print(Text(f"{question} Go on? [y/N] "), end="")
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def download(self, name: str, done: int, total: int) -> None:
        self._show(f"Downloading {name}, {total / 1e6:.1f} MB", done, total)

    def progress(self, samples: int, tokens: int, tokens_left: int) -> None:
        if self._started is None or not samples:
            self._started = time.monotonic()
        # Samples are interleaved, so the tokens so far cost what the rest will.
        spent, estimate = time.monotonic() - self._started, ""
        if tokens and spent > _GUESS_AFTER_SECONDS:
            estimate = f", about {_roughly(spent * tokens_left / tokens)} left"
        self._show(f"{counted(samples, 'sample')} done{estimate}", tokens, tokens + tokens_left)

    def status(self, text: str) -> None:
        self._show(text, 1, None)

    def _show(self, text: str, done: int, total: int | None) -> None:
        if self._console.is_terminal:
            if self._bar is None:
                self._bars.start()
                self._bar = self._bars.add_task(text)
            self._bars.update(self._bar, description=text, completed=done, total=total)
        elif done and time.monotonic() - self._logged > _LOG_SECONDS:
            self._logged = time.monotonic()
            self.note(f"{done / total:.0%}: {text}" if total else text)
