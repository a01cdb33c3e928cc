"""Several models in one command: each with its label, its own options and its folder."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from longrule.api.models import AnyModel, as_model
from longrule.core.errors import UsageError, unknown
from longrule.core.options import PER_MODEL, RIVALS, RunOptions, flag
from longrule.core.seeds import digest
from longrule.runner.model import ModelSpec

Entry = Mapping[str, Any]
"""`model`, and that model's own options. In Python, `model` and `tokenizer` may be loaded objects."""
SeveralModels = Mapping[str, AnyModel | Entry] | list[Any] | tuple[AnyModel | Entry, ...]


class Entrant(NamedTuple):
    label: str
    """Its name in results; no other has it."""
    model: Any
    tokenizer: Any
    options: RunOptions

    @property
    def in_memory(self) -> bool:
        return not isinstance(self.model, str | Path)

    def spec(self) -> ModelSpec:
        """A new one each time, as a run closes its back end."""
        return as_model(self.model, self.tokenizer, self.options)


def entries_of(models: Sequence[Any]) -> list[Entry]:
    """From Python's arguments: models, entries, and dicts from a label to either."""
    entries: list[Entry] = []
    for given in models:
        if isinstance(given, list | tuple):
            entries += entries_of(given)
        elif not isinstance(given, Mapping):
            entries.append({"model": given})
        elif "model" in given:
            entries.append(given)
        else:
            entries += (
                {**entry, "label": str(label)} for label, one in given.items() for entry in entries_of([one])
            )
    return entries


def entrants(entries: Sequence[Entry], shared: Mapping[str, Any]) -> list[Entrant]:
    """`shared` has the options that hold for all. With `out`, that folder gets one run folder a label."""
    if "label" in shared:
        raise UsageError(
            'Each model needs a label of its own. Give it with the model, as "MODEL --label NAME".'
        )
    names = [entry.get("label") or _name(entry["model"]) for entry in entries]
    counts, found = Counter(names), []
    for place, (name, entry) in enumerate(zip(names, entries, strict=True), 1):
        if counts[name] > 1:
            if "label" in entry:
                raise UsageError(f"Two models have the label {name!r}. Give each its own.")
            name = f"{name} #{place}"
        values = combined(shared, {**entry, "label": name} if counts[name] > 1 else entry)
        tokenizer = values.pop("tokenizer", None)
        if isinstance(tokenizer, str | Path):
            values["tokenizer"] = str(tokenizer)
        if values.get("out"):
            values["out"] = Path(values["out"], _folder_name(name))
        found.append(Entrant(name, entry["model"], tokenizer, RunOptions.parse(**values)))
    return found


def combined(shared: Mapping[str, Any], entry: Entry) -> dict[str, Any]:
    """One model's options. Its own win."""
    own = _own(entry)
    replaced = {each for rivals in RIVALS if rivals & own.keys() for each in rivals}
    return {name: value for name, value in shared.items() if name not in replaced} | own


def _own(entry: Entry) -> dict[str, Any]:
    own = {name: value for name, value in entry.items() if name != "model"}
    for name in own.keys() - PER_MODEL:
        if name not in RunOptions.model_fields:
            raise unknown("option of a model named", name, PER_MODEL)
        raise UsageError(
            f"{flag(name)} holds for all the models, so it cannot be one model's. Give it apart."
        )
    return own


def _name(model: Any) -> str:
    if isinstance(model, str | Path):
        return str(model)
    config = getattr(model, "config", None)
    return str(getattr(config, "name_or_path", "") or getattr(model, "__name__", type(model).__name__))


def _folder_name(label: str) -> str:
    """It depends on no other label, so a model keeps its folder in any company."""
    plain = re.sub(r"[^\w.=-]+", "-", label).strip("-.")[-80:]
    return plain if plain == label else f"{plain}-{digest(label)[:6]}".lstrip("-")
