from longrule.cli import flags
from longrule.cli.measuring import Flags, ModelName, measure


def find(model: ModelName = None, /, *, search: flags.SearchFlags = None, shared: Flags = None) -> int:
    """Find the effective length with as few tokens as possible.

    Here --samples is the most that one task and length may get, by default 500.
    """
    from longrule.experiments.search import LengthSearch

    return measure(LengthSearch, shared, search, model=model)
