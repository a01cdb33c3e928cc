import sys
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter, validators

from longrule.cli import flags
from longrule.cli.config import Given
from longrule.core.options import GenerateOptions, PromptOptions
from longrule.core.text import printable
from longrule.reports.progress import ConsoleEvents

if TYPE_CHECKING:
    from longrule.api.prompts import Shown


def show(
    path: Path | None = None,
    /,
    *,
    task: str | None = None,
    length: str | None = None,
    index: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 0,
    json: flags.Json = False,
    prompts: flags.Prompts = None,
    data: flags.Data = None,
    hub: flags.Hub = None,
    reasoning: flags.Reasoning = None,
) -> int:
    """Print one exact prompt and its reply.

    Args:
        path: A run folder. Without one, a new prompt is made with --tokenizer.
        task: Default: the first.
        length: Default: the shortest.
        index: Which sample, from 0.
    """
    from longrule.api.prompts import show_new, show_recorded

    chosen = Given(None, [], tasks=task, lengths=length).options(PromptOptions)
    options = Given(None, [], prompts, chosen, data, hub, reasoning).options(GenerateOptions)
    with ConsoleEvents() as events:
        shown = show_recorded(path, options, index, events) if path else show_new(options, index, events)
    fields = _fields(shown)
    if json:
        print(dumps(fields, indent=2))
    else:
        if prompt := fields.pop("prompt"):
            print(printable(prompt) if sys.stdout.isatty() else prompt, end="\n\n")
        for name, value in fields.items():
            if value is not None:
                print(f"{name}: {value!r}")
    return 0 if shown.sample else 1


def _fields(shown: "Shown") -> dict[str, Any]:
    sample, record = shown.sample, shown.record
    fields: dict[str, Any] = {"prompt": sample.prompt.text if sample else None}
    if sample:
        fields |= dict(zip(("task", "length", "index"), sample.key, strict=True))
        depths = [needle.depth for needle in sample.needles]
        fields |= {"prompt_tokens": sample.tokens, "depths": depths, "answers": list(sample.answers)}
    if record:
        fields |= record.model_dump(mode="json", include={"answers", "reply", "finish", "problem"})
        fields["simulated"] = record.simulated or None
        fields["thinking"] = record.thinking or None
    return fields | {"score": shown.score}
