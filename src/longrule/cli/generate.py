from json import dumps
from pathlib import Path

from longrule.cli import flags
from longrule.core.lengths import STANDARD_LENGTHS
from longrule.core.options import GenerateOptions
from longrule.core.text import format_tokens
from longrule.report.progress import ConsoleEvents


def generate(
    *,
    out: Path = Path("prompts"),
    dry_run: bool = False,
    json: flags.Json = False,
    prompts: flags.Prompts = None,
    data: flags.Data = None,
    hub: flags.Hub = None,
    reasoning: flags.Reasoning = None,
) -> int:
    """Write prompts in NVIDIA's layout, without a model.

    Args:
        out: Prompts go to OUT/LENGTH/data/TASK/validation.jsonl.
        dry_run: Print the token count and stop.
    """
    from longrule.api.prompts import generate as write_prompts
    from longrule.tasks.suites import select

    options = flags.merged(GenerateOptions, prompts, data, hub, reasoning)
    lengths = options.lengths or STANDARD_LENGTHS
    per_length = len(select(options.suite, options.tasks, options.set)) * options.samples
    count, total = per_length * len(lengths), per_length * sum(lengths)
    with ConsoleEvents() as events:
        paths = write_prompts(options, out, events, dry_run=dry_run)
    if json:
        print(dumps({"samples": count, "tokens": total, "files": [str(path) for path in paths]}, indent=2))
    else:
        print(
            f"{count:,} prompts, about {format_tokens(total)} tokens"
            + ("." if dry_run else f", written to {out}")
        )
    return 0
