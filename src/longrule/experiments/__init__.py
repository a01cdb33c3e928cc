"""The kinds of experiment: one file or folder each, with its defaults, forecast, schedule and summary."""

import pkgutil
from importlib import import_module

from longrule.core.records import Manifest
from longrule.experiments.base import Experiment
from longrule.experiments.grid import Grid

__all__ = ["Experiment", "kind_of"]


def kind_of(manifest: Manifest) -> type[Experiment]:
    """The kind that reads this folder. Every module here may hold one."""
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        import_module(module.name)
    return next((kind for kind in reversed(Experiment.kinds) if kind.wrote(manifest)), Grid)
