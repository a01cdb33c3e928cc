"""`find`: samples only where the effective length is still in doubt."""

from longrule.experiments.search.experiment import LengthSearch

__all__ = ["LengthSearch"]
