"""A command's options from its flags and its `--config` file. Flags win."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic.fields import FieldInfo

from longrule.core.errors import UsageError
from longrule.core.options import Options, RunOptions

T = TypeVar("T", bound=Options)
_RIVALS = ({"reasoning", "no_reasoning"}, {"rule", "threshold"}, {"samples", "repeats"})
"""Two ways to set one thing. A flag for either replaces both in the file."""


class Given:
    def __init__(
        self, config: Path | None, kinds: list[type[Options]], *groups: Options | None, **flags: Any
    ) -> None:
        typed = {name: value for name, value in flags.items() if value}
        for group in filter(None, groups):
            typed |= group.model_dump(exclude_unset=True)
        filed = _read(config, kinds) if config else {}
        replaced = {name for rivals in _RIVALS if rivals & typed.keys() for name in rivals}
        if typed.get("rule") == "custom":
            replaced.discard("threshold")
        if typed.get("set") and filed.get("set"):
            targets = {change.partition("=")[0] for change in typed["set"]}
            kept = [change for change in filed["set"] if change.partition("=")[0] not in targets]
            typed["set"] = (*kept, *typed["set"])
        self._values = {name: value for name, value in filed.items() if name not in replaced} | typed

    @property
    def model(self) -> str:
        if "model" not in self._values:
            raise UsageError(
                "MODEL is missing. Give it after the command, as SCHEME:NAME, or as `model` in --config."
            )
        return str(self._values["model"])

    def options(self, kind: type[T]) -> T:
        return kind.parse(
            **{name: value for name, value in self._values.items() if name in kind.model_fields}
        )


def _read(path: Path, kinds: list[type[Options]]) -> dict[str, Any]:
    from longrule.interop.config import read_config

    fields = {"model": FieldInfo.from_annotation(str)} if RunOptions in kinds else {}
    return read_config(
        path, fields | {name: field for kind in kinds for name, field in kind.model_fields.items()}
    )
