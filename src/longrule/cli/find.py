from longrule.cli import flags
from longrule.cli.measuring import Flags, ModelNames, measure


def find(*models: ModelNames, search: flags.SearchFlags = None, shared: Flags = None) -> int:
    """Find the effective length with as few tokens as possible.

    Here --samples is the most that one task and length may get, by default 500.
    """
    from longrule.experiments.search import LengthSearch

    return measure(LengthSearch, models, shared, search)
