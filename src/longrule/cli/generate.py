from json import dumps

from longrule.cli import flags
from longrule.cli.config import Given
from longrule.core.options import GenerateOptions, WriteOptions
from longrule.core.text import counted, format_tokens
from longrule.reports.progress import ConsoleEvents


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

    given = Given(config, [GenerateOptions, WriteOptions], files, prompts, data, hub, reasoning)
    options, files = given.options(GenerateOptions), given.options(WriteOptions)
    with ConsoleEvents() as events:
        made = write_prompts(
            options, files.out, events, dry_run=files.dry_run, kind=files.format, workers=files.workers
        )
    if json:
        print(dumps(made._asdict(), indent=2))
    else:
        where = "." if files.dry_run else f", written to {files.out}"
        print(f"{counted(made.samples, 'prompt')}, about {format_tokens(made.tokens)} tokens{where}")
    return 0
