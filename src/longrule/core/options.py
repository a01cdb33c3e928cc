"""Every setting of a command, once. The flags and their help are made from these classes."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from longrule.core.errors import UsageError, unknown
from longrule.core.lengths import parse_length


def _items(value: Any) -> list[Any]:
    """A list from `a,b`, from a list of such strings, or from one item."""
    values = value if isinstance(value, list | tuple) else [value]
    parts = [part for item in values for part in (item.split(",") if isinstance(item, str) else [item])]
    items = [part.strip() if isinstance(part, str) else part for part in parts]
    if not (items := [item for item in items if item != ""]):
        raise ValueError("it is empty. Give one or more values, separated by commas")
    return list(dict.fromkeys(items))


Names = Annotated[tuple[str, ...], BeforeValidator(_items)]
Lengths = Annotated[tuple[int, ...], BeforeValidator(lambda v: sorted({parse_length(x) for x in _items(v)}))]
PromptStyle = Literal["chat", "base"]
PrefixMode = Literal["assistant", "user", "none"]
Rule = Literal["ruler", "relative", "custom"]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = f"{flag(str(problem['loc'][0]))}: " if problem["loc"] else ""
    if problem["type"] == "value_error":
        return f"{where}{problem['msg'].removeprefix('Value error, ')}."
    return f"{where}{problem['msg']}, not {problem['input']!r}."


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, **values: Any) -> Self:
        """Validate, with errors that name the flag."""
        for name in values.keys() - cls.model_fields.keys():
            raise unknown("option", name, cls.model_fields)
        try:
            return cls(**values)
        except ValidationError as error:
            raise UsageError(explain(error)) from None


class DataOptions(Options):
    """Corpora"""

    corpus: Literal["official", "builtin"] = "official"
    """`builtin` is a generated encyclopedia: no download, but not comparable with published scores."""
    data_dir: Path | None = None
    """Read corpora from this folder and download nothing. Default: $LONGRULE_DATA."""
    haystack: Path | None = None
    """A text file, or a folder of them, to use in place of the essays."""


class PromptOptions(Options):
    """Prompts"""

    suite: str = "ruler"
    """The set of tasks."""
    tasks: Names | None = None
    """Only these tasks of the suite, as a,b. `longrule tasks` lists them."""
    set: Names | None = None
    """Change a task's setting, as vt.num_hops=8. May be repeated."""
    lengths: Lengths | None = None
    """As 4k,8k,12000. Default: 4k to 128k by doubling, up to the model's window."""
    samples: int = Field(100, ge=1, le=1_000_000)
    """Samples for each task and length."""
    seed: int = 0
    """Chooses the needles, their depths and the order of the questions."""
    tokenizer: str | None = None
    """A Hugging Face name, folder or tokenizer.json, or tiktoken:NAME. Default: the model's own."""
    prompt: PromptStyle = "chat"
    """`base` sends plain text, without a chat template, for base models."""
    prefix: PrefixMode | None = None
    """Where the answer prefix goes. Default: `assistant` if the back end can continue a turn, else `user`."""


class HubOptions(Options):
    """Hugging Face models and tokenizers"""

    revision: str | None = None
    """A branch, tag or commit of the model on the hub."""
    trust_remote_code: bool = False
    """Run Python code that comes with the model or tokenizer."""


class ModelOptions(HubOptions):
    """The model"""

    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """hf: `auto` is float32 on the CPU and the checkpoint's own type elsewhere."""
    device_map: str | None = None
    """hf: cpu, cuda, cuda:1, mps, or auto to spread over all GPUs. Default: the best device present."""
    attention: str | None = None
    """hf: the attention implementation, such as sdpa, eager or flash_attention_2."""
    yarn: float | None = Field(None, gt=1)
    """hf: stretch the window by this factor with YaRN."""
    yarn_original: int | None = Field(None, gt=0)
    """hf: the trained window that --yarn stretches. Default: from the model's config."""
    beyond_window: bool = False
    """Also run lengths past the model's window."""


class RuleOptions(Options):
    """Effective length"""

    rule: Rule | None = None
    """`ruler`: the paper's threshold. `relative`: 85% of the score at the shortest length."""
    threshold: float | None = Field(None, ge=0, lt=100)
    """Your own score to beat, from 0 to 100."""

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.rule == "custom" and self.threshold is None:
            raise ValueError("--rule custom needs --threshold")
        if self.rule in ("ruler", "relative") and self.threshold is not None:
            raise ValueError(f"--rule {self.rule} sets its own threshold. Drop --rule or --threshold")
        return self


class GenerateOptions(HubOptions, DataOptions, PromptOptions):
    """All that `generate` takes."""


class RunOptions(RuleOptions, ModelOptions, DataOptions, PromptOptions):
    """All that `run` takes."""
