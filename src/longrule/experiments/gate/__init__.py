"""`gate`: a baseline and its variants on the same problems, until each length has a verdict."""

from longrule.experiments.gate.experiment import PairedGate

__all__ = ["PairedGate"]
