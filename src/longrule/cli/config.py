"""A command's options from its flags and its `--config` file. Flags win."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic.fields import FieldInfo

from longrule.core.errors import UsageError
from longrule.core.options import PER_MODEL, RIVALS, Options, RunOptions

T = TypeVar("T", bound=Options)


class Given:
    def __init__(
        self, config: Path | None, kinds: list[type[Options]], *groups: Options | None, **flags: Any
    ) -> None:
        typed = {name: value for name, value in flags.items() if value}
        for group in filter(None, groups):
            typed |= group.model_dump(exclude_unset=True)
        filed = _read(config, kinds) if config else {}
        replaced = {name for rivals in RIVALS if rivals & typed.keys() for name in rivals}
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

    @property
    def lists_models(self) -> bool:
        return "models" in self._values

    def entries(self, typed: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Each model with its own options: those on the command line, or else the file's."""
        if typed:
            return typed
        if "model" in self._values and "models" in self._values:
            raise UsageError("The config has both `model` and `models`. Keep one.")
        return list(self._values.get("models") or [{"model": self.model}])

    def values(self, kind: type[Options]) -> dict[str, Any]:
        return {name: value for name, value in self._values.items() if name in kind.model_fields}

    def options(self, kind: type[T]) -> T:
        return kind.parse(**self.values(kind))


def _read(path: Path, kinds: list[type[Options]]) -> dict[str, Any]:
    from longrule.interop.config import read_config

    fields = {name: field for kind in kinds for name, field in kind.model_fields.items()}
    if RunOptions not in kinds:
        return read_config(path, fields)
    model = {"model": FieldInfo.from_annotation(str)}
    return read_config(path, model | fields, model | {name: fields[name] for name in PER_MODEL})
