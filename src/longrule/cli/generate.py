from json import dumps

from longrule.cli import flags
from longrule.cli.config import Given
from longrule.core.lengths import STANDARD_LENGTHS
from longrule.core.options import GenerateOptions, WriteOptions
from longrule.core.text import format_tokens
from longrule.report.progress import ConsoleEvents


def generate(
    *,
    config: flags.Config = None,
    json: flags.Json = False,
    files: flags.Files = None,
    prompts: flags.Prompts = None,
    data: flags.Data = None,
    hub: flags.Hub = None,
    reasoning: flags.Reasoning = None,
) -> int:
    """Write prompts for NVIDIA's scripts, kvpress or `datasets`, without a model."""
    from longrule.api.prompts import generate as write_prompts
    from longrule.interop.task_file import choose_tasks

    given = Given(config, [GenerateOptions, WriteOptions], files, prompts, data, hub, reasoning)
    options, files = given.options(GenerateOptions), given.options(WriteOptions)
    lengths = options.lengths or STANDARD_LENGTHS
    per_length = len(choose_tasks(options)) * options.samples
    count, total = per_length * len(lengths), per_length * sum(lengths)
    with ConsoleEvents() as events:
        paths = write_prompts(
            options, files.out, events, dry_run=files.dry_run, kind=files.format, workers=files.workers
        )
    if json:
        print(dumps({"samples": count, "tokens": total, "files": [str(path) for path in paths]}, indent=2))
    else:
        print(
            f"{count:,} prompts, about {format_tokens(total)} tokens"
            + ("." if files.dry_run else f", written to {files.out}")
        )
    return 0
