"""`sim:`, a simulated model for trying the pipeline at no cost."""

from longrule.simulation.backend import SimulatedBackend

__all__ = ["SimulatedBackend"]
