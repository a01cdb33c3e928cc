"""A sweep's result: one curve for each value of a setting, and no mean over them."""

from collections.abc import Callable

from longrule.analysis.result import LengthScore, Summary, Sweep, SweepCurve


def as_sweep(whole: Summary, alone: Callable[[str], Summary]) -> Summary:
    """`alone` gives the result that one task would have by itself."""
    sweeps: dict[tuple[str, str], Sweep] = {}
    for name in dict.fromkeys(cell.task for cell in whole.cells):
        task, _, change = name.partition("@")
        setting, _, value = change.partition("=")
        own = alone(name)
        curve = SweepCurve(
            value=value, lengths=own.lengths, effective_length=own.effective_length, at_least=own.at_least
        )
        sweeps.setdefault((task, setting), Sweep(task=task, setting=setting, curves=[])).curves.append(curve)
    return whole.model_copy(
        update={
            **dict.fromkeys(("avg", "wavg_inc", "wavg_dec", "weakest", "effective_length")),
            "threshold": whole.threshold if whole.rule == "custom" else None,
            "effective_range": (0, None),
            "at_least": False,
            "lengths": [LengthScore(length=row.length, note=row.note or "no mean") for row in whole.lengths],
            "categories": [],
            "sweeps": list(sweeps.values()),
        }
    )
