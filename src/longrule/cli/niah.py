from longrule.cli import flags
from longrule.cli.measuring import Flags, ModelName, measure


def niah(*models: ModelName, needles: flags.Needles = None, shared: Flags = None) -> int:
    """Draw the needle-in-a-haystack heatmap of length by depth."""
    from longrule.experiments.heatmap import NeedleGrid

    return measure(NeedleGrid, models, shared, needles)
