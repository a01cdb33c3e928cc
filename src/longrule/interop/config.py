"""`--config`: a command's options, from a file."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from longrule.core.errors import unknown
from longrule.core.options import flag
from longrule.readers.settings import Setting, read_settings


def read_config(
    path: Path, fields: Mapping[str, FieldInfo], per_model: Mapping[str, FieldInfo] | None = None
) -> dict[str, Any]:
    """Checked values by field name. A key is a flag's name, with `-` or `_`. `models` takes `per_model`."""
    settings = read_settings(path)
    listed = [setting for setting in settings if per_model and setting.name == "models"]
    values = _values((setting for setting in settings if setting not in listed), fields)
    return values | {"models": _models(listed[0], per_model or {})} if listed else values


def _values(settings: Iterable[Setting], fields: Mapping[str, FieldInfo]) -> dict[str, Any]:
    keys = {flag(name).removeprefix("--"): name for name in fields}
    values: dict[str, Any] = {}
    for setting in settings:
        key = flag(setting.name.removeprefix("--")).removeprefix("--")
        if key not in keys:
            raise setting.error(str(unknown("setting", setting.name, keys)))
        if keys[key] in values:
            raise setting.error(f"{key!r} is there twice. Keep one.")
        values[keys[key]] = None if setting.value is None else _value(setting, keys[key], fields[keys[key]])
    return {name: value for name, value in values.items() if value is not None}


def _models(setting: Setting, fields: Mapping[str, FieldInfo]) -> list[dict[str, Any]]:
    entries = [_values(item, fields) for item in setting.items("model")]
    if not entries or not all("model" in entry for entry in entries):
        raise setting.error("models is a list, and each of its entries needs a `model`.")
    return entries


def _value(setting: Setting, name: str, field: FieldInfo) -> Any:
    given = setting.spelled
    if isinstance(given, str) and any(get_origin(kind) is tuple for kind in get_args(field.annotation)):
        given = [given]
    try:
        value = TypeAdapter(field.rebuild_annotation()).validate_python(given)
    except ValidationError as error:
        # The value is not repeated, as it may hold a key.
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise setting.error(f"{setting.name}: {cause}. See --help for {flag(name)}.") from None
    except TypeError:
        raise setting.error(f"{setting.name} takes a value or a plain list. See --help.") from None
    folder = setting.path.parent
    if isinstance(value, Path):
        return folder / (Path.home() / value.relative_to("~") if value.parts[:1] == ("~",) else value)
    return _local(value, folder) if name in ("model", "tokenizer") else value


def _local(name: str, folder: Path) -> str:
    """A model or tokenizer is a path only if it starts like one, or is there."""
    scheme = "hf:" if name.startswith("hf:") else ""
    rest = name.removeprefix(scheme)
    is_path = rest.startswith(("./", "../")) or (0 < len(rest) < 255 and (folder / rest).exists())
    return scheme + str((folder / rest).absolute()) if is_path else name
