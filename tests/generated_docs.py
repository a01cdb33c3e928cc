"""The pages that are made from the code. `make docs` writes them, and a test checks that they are current."""

from pathlib import Path

from rich.console import Console

from longrule.cli import COMMANDS, build_app

DOCS = Path(__file__).parents[1] / "docs"


def commands():
    parts = ["# Commands\n\nEach command's `--help`. `make docs` writes this page.\n"]
    for name in COMMANDS:
        console = Console(width=110, color_system=None)
        with console.capture() as captured:
            build_app().help_print([name], console=console)
        lines = [line.strip("│╭╮╰╯─").rstrip() for line in captured.get().splitlines()]
        text = "\n".join(lines).strip()
        parts.append(f"## {name}\n\n```text\n{text}\n```\n")
    return "\n".join(parts)


PAGES = {"commands.md": commands}

if __name__ == "__main__":
    for page, make in PAGES.items():
        (DOCS / page).write_text(make(), encoding="utf-8")
