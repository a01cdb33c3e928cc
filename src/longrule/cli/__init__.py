"""The `longrule` command. Each command's module is imported only when it is called."""

import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from inspect import BoundArguments

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from longrule.core.errors import LongruleError, UsageError
from longrule.core.text import printable, storable

COMMANDS = {
    "run": "Measure a model on a grid of tasks and lengths. Repeat the command to resume.",
    "find": "Find the effective length with as few tokens as possible.",
    "gate": "Is each variant no worse than the baseline, and up to which length?",
    "niah": "Draw the needle-in-a-haystack heatmap of length by depth.",
    "sweep": "Vary one difficulty setting across lengths, and draw the curves.",
    "generate": "Write prompts for NVIDIA's scripts, kvpress or `datasets`, without a model.",
    "score": "Score a run folder, or another tool's predictions.",
    "merge": "Join the shards of a run into one folder, and score it.",
    "report": "Write a run, or several side by side, as one HTML page.",
    "compare": "Is B worse than A? A paired verdict at each length.",
    "export": "Write a run in NVIDIA's layout, with summary.csv and submission.csv.",
    "harness": "Print lm-eval's include path, or write data and configs for OpenCompass.",
    "show": "Print one exact prompt and its reply.",
    "tasks": "List the tasks and their settings.",
    "data": "Fetch or check the corpora, for use offline.",
}
_MEASURING = ("run", "find", "gate", "niah", "sweep")


def _version() -> str:
    from importlib.metadata import version

    return version("longrule")


def build_app() -> App:
    app = App(
        name="longrule",
        help="Measure how much of its context window a language model can really use.",
        version=_version,
        help_format="plaintext",  # importing a Markdown parser would take a third of the time
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for place, (name, about) in enumerate(COMMANDS.items()):
        app.command(f"longrule.cli.{name}:{name}", name=name, help=about, sort_key=place)
    return app


def _print_brief_help(name: str) -> None:
    from cyclopts.help import HelpPanel
    from rich.console import Console

    from longrule.cli.help import print_brief

    panels: list[HelpPanel] = []
    app = build_app()
    app.help_formatter = lambda console, options, panel: panels.append(panel)
    app.help_print([name], console=Console(quiet=True))
    print_brief(name, COMMANDS[name], panels, Console(highlight=False))


def _usage_message(error: CycloptsError) -> str:
    from pydantic import ValidationError

    from longrule.cli.console import STRAY_WORDS
    from longrule.core.options import explain

    if isinstance(error, UnusedCliTokensError):
        return f"{STRAY_WORDS} See --help."
    cause = error.__cause__ or error.__context__
    return explain(cause) if isinstance(cause, ValidationError) else f"{error} See --help."


def _spare_torch(bound: BoundArguments) -> None:
    """Importing torch costs seconds and 200 MB. Only `hf:` needs it, and perhaps a plugin's back end."""
    from longrule.core.registry import is_built_in
    from longrule.core.tokenizer import TOKENIZER_ONLY

    schemes = [model.partition(":")[0] for model in bound.arguments.get("models", ())]
    served = schemes and all(scheme != "hf" and is_built_in("backends", scheme) for scheme in schemes)
    if served or "models" not in bound.signature.parameters:
        os.environ[TOKENIZER_ONLY] = "1"


def main(arguments: Sequence[str] | None = None) -> int:
    # A scheduler stops a job with SIGTERM, which deserves the same clean end as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a reply need not fit the locale
    try:
        tokens = sys.argv[1:] if arguments is None else arguments
        if sys.stdout is None:
            raise UsageError("Standard output is closed, so the result would be lost. Send it to a file.")
        for token in tokens:
            if storable(token) != token:
                raise UsageError(
                    f"{os.fsencode(token)[:80]!r} is not UTF-8 text. Retype it, or rename the file."
                )
        if tokens and tokens[0] in _MEASURING and {"--help", "-h"} & set(tokens):
            _print_brief_help(tokens[0])
            return 0
        tokens = ["--help" if token == "--help-all" else token for token in tokens]
        command, bound, _ = build_app().parse_args(tokens, print_error=False, exit_on_error=False)
        if arguments is None and tokens and tokens[0] in COMMANDS:
            _spare_torch(bound)
        code: int = command(*bound.args, **bound.kwargs) or 0
        sys.stdout.flush()
        return code
    except CycloptsError as error:
        return _fail(_usage_message(error), 2)
    except LongruleError as error:
        return _fail(str(error), error.exit_code)
    except KeyboardInterrupt:
        return _fail("Interrupted. Repeat the command to go on.", 1)
    except BrokenPipeError:
        _drop_output()  # the reader, such as `head`, has seen enough
        return 1
    except OSError as error:
        where = error.filename or "the output"
        code = _fail(
            f"{where}: {error.strerror or error}. Check the path, its permissions and the free space.", 1
        )
        if error.filename is None:
            _drop_output()
        return code


def _drop_output() -> None:
    """Python would fail again when it flushes at exit."""
    with suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str, code: int) -> int:
    print(f"error: {printable(message)}", file=sys.stderr)
    return code
