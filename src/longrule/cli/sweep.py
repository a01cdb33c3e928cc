from longrule.cli import flags
from longrule.cli.measuring import Flags, ModelName, measure


def sweep(model: ModelName = None, /, *, varied: flags.SweepFlags = None, shared: Flags = None) -> int:
    """Vary one difficulty setting across lengths, and draw the curves."""
    from longrule.experiments.sweep import SettingSweep

    return measure(SettingSweep, shared, varied, model=model)
