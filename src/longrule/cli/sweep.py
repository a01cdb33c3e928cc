from longrule.cli import flags
from longrule.cli.measuring import Flags, ModelName, measure


def sweep(*models: ModelName, varied: flags.SweepFlags = None, shared: Flags = None) -> int:
    """Vary one difficulty setting across lengths, and draw the curves."""
    from longrule.experiments.sweep import SettingSweep

    return measure(SettingSweep, models, shared, varied)
