"""The pages that are made from the code. `make docs` writes them, and a test checks that they are current."""

import re
from pathlib import Path
from textwrap import wrap

from rich.console import Console

from longrule.cli import COMMANDS, build_app
from longrule.core.options import DataOptions
from longrule.corpora import Corpora
from longrule.tasks.suites import SUITES

DOCS = Path(__file__).parents[1] / "docs"


def commands():
    parts = ["# Commands\n\nEach command's `--help-all`. `make docs` writes this page.\n"]
    for name in COMMANDS:
        console = Console(width=110, color_system=None)
        with console.capture() as captured:
            build_app().help_print([name], console=console)
        lines = [line.strip("│╭╮╰╯─").rstrip() for line in captured.get().splitlines()]
        text = "\n".join(lines).strip()
        parts.append(f"## {name}\n\n```text\n{text}\n```\n")
    return "\n".join(parts)


GALLERY = """# Task gallery

One sample of every task but RULERv2's, with little filler and long stretches left out as `[...]`.
Essays and questions come from the built-in corpus.
[Tasks and suites](tasks.md) describes them. `make docs` writes this page.
"""


def _elided(text, keep):
    """Only the given spans of a text, widened to whole words."""
    pieces, start = [], 0
    for word in re.finditer(r"\S+\s*", text):
        if any(a < word.end() and word.start() < b for a, b in keep):
            pieces += ["[...] " * (word.start() > start), word[0]]
            start = word.end()
    return "".join(pieces) + "[...]" * bool(text[start:].strip())


def _example(spec):
    task = spec.task(Corpora(DataOptions(corpus="builtin")), 1024)
    draft = task.draft(0, 1)
    context = draft.haystack.build(3000 if task.corpus else 24)
    needles = [(a - 40, min(b, a + 200) + 40) for a, b in context.spans[: draft.needles]]
    head = _elided(draft.head, [(0, 230), (len(draft.head) - 230, len(draft.head))])
    prompt = head + _elided(context.text, [(0, 100), *needles]) + draft.tail
    lines = [line for each in prompt.splitlines() for line in wrap(each, 110, break_on_hyphens=False) or [""]]
    suites = ", ".join(f"`{name}`" for name, specs in SUITES.items() if spec in specs)
    chance = "" if task.chance is None else f" Chance: {task.chance:.2f}."
    return (
        f"### {spec.name}\n\n{spec.about[0].upper()}{spec.about[1:]}. In {suites}.{chance}\n\n"
        "```text\n" + "\n".join(lines) + "\n```\n\n"
        f"- Answer prefix: `{draft.prefix.strip()}`\n- Answer: `{', '.join(draft.answers)}`\n"
    )


def gallery():
    parts, shown = [GALLERY], set()
    for suite, specs in SUITES.items():
        if suite == "ruler2":
            continue
        parts.append(f"## The `{suite}` suite\n")
        if above := [f"[{spec.name}](#{spec.name})" for spec in specs if spec.name in shown]:
            parts.append(f"Shown above: {', '.join(above)}.\n")
        parts += [_example(spec) for spec in specs if spec.name not in shown]
        shown |= {spec.name for spec in specs}
    return "\n".join(parts)


PAGES = {"gallery.md": gallery, "commands.md": commands}

if __name__ == "__main__":
    for page, make in PAGES.items():
        (DOCS / page).write_text(make(), encoding="utf-8")
