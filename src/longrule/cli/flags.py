"""The groups of flags that commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from longrule.core import options as o
from longrule.core.values import read_margin


def _group(title: str) -> Parameter:
    return Parameter(name="*", group=Group.create_ordered(title))


Output = Annotated[o.OutputOptions | None, _group("Output")]
Files = Annotated[o.WriteOptions | None, _group("The files")]
Needles = Annotated[o.NeedleOptions | None, _group("The grid and the needles")]
SearchFlags = Annotated[o.SearchOptions | None, _group("The search")]
GateFlags = Annotated[o.GateOptions | None, _group("The gate")]
SweepFlags = Annotated[o.SweepOptions | None, _group("The sweep")]
Prompts = Annotated[o.PromptOptions | None, _group("Prompts")]
Data = Annotated[o.DataOptions | None, _group("Corpora")]
ModelFlags = Annotated[o.ModelOptions | None, _group("Model")]
Server = Annotated[o.ServerOptions | None, _group("Servers and APIs")]
Reasoning = Annotated[o.ReasoningOptions | None, _group("Reasoning")]
LoadFlags = Annotated[o.LoadOptions | None, _group("Load, money and time")]
Scale = Annotated[o.ScaleOptions | None, _group("Many GPUs and machines")]
Hub = Annotated[o.HubOptions | None, _group("Tokenizer")]
JudgeFlags = Annotated[o.JudgeOptions | None, _group("The judge")]
Judging = Annotated[o.JudgingOptions | None, _group("The judge")]
Rules = Annotated[o.RuleOptions | None, _group("Effective length")]
Margin = Annotated[float, Parameter(converter=lambda _, tokens: read_margin(tokens[0].value))]
Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object.", show_default=False)]
Verbose = Annotated[
    bool, Parameter(help="Also print intervals, usage, the rule and standing caveats.", show_default=False)
]
Config = Annotated[
    Path | None, Parameter(help="A YAML or TOML file of options, named as the flags. Flags win.")
]
TasksFile = Annotated[
    Path | None,
    Parameter(help="The synthetic.yaml of another tool's predictions, if they have custom tasks."),
]
