from json import dumps
from pathlib import Path
from shlex import quote
from typing import Literal

from longrule.cli import flags
from longrule.cli.config import Given
from longrule.core.errors import UsageError
from longrule.core.options import GenerateOptions
from longrule.core.text import printable
from longrule.reports.progress import ConsoleEvents


def harness(
    name: Literal["lm-eval", "opencompass"],
    /,
    *,
    out: Path | None = None,
    config: flags.Config = None,
    json: flags.Json = False,
    prompts: flags.Prompts = None,
    data: flags.Data = None,
    hub: flags.Hub = None,
    reasoning: flags.Reasoning = None,
) -> int:
    """Print lm-eval's include path, or write data and configs for OpenCompass.

    Args:
        name: Inspect needs no command: run `inspect eval longrule/ruler`.
        out: The folder to write for OpenCompass. All options but --json are for OpenCompass only.
    """
    if name == "lm-eval":
        from longrule.integrations.lm_eval import INCLUDE_PATH

        if any((out, config, prompts, data, hub, reasoning)):
            raise UsageError(
                """lm-eval takes the options itself, as --metadata '{"longrule": {"lengths": "4k"}}'. Drop them here."""
            )
        print(dumps({"include_path": str(INCLUDE_PATH)}) if json else INCLUDE_PATH)
        return 0
    from longrule.integrations.opencompass import NAME, export

    if out is None:
        raise UsageError("Name the folder to write with --out.")
    options = Given(config, [GenerateOptions], prompts, data, hub, reasoning).options(GenerateOptions)
    with ConsoleEvents() as events:
        paths = export(options, out, events)
    if json:
        print(dumps({"files": [str(path) for path in paths]}, indent=2))
    else:
        command = f"opencompass --config-dir {quote(str(out))} --datasets {NAME} --summarizer {NAME}"
        print(printable(f"{len(paths):,} files written. Add your model to: {command}"))
    return 0
