"""A sweep's result: one curve for each value of a setting, and no mean over them."""

from collections.abc import Callable

from longrule.analysis import notes
from longrule.analysis.result import LengthScore, Summary, Sweep, SweepCurve
from longrule.core.records import Manifest


def as_sweep(manifest: Manifest, whole: Summary, alone: Callable[[str], Summary]) -> Summary:
    """`alone` gives the result that one task would have by itself."""
    sweeps: dict[tuple[str, str], Sweep] = {}
    advice: dict[str, list[str]] = {}
    for name in manifest.grid:
        task, _, change = name.partition("@")
        setting, _, value = change.partition("=")
        own = alone(name)
        for text in notes.advice(manifest, own):
            advice.setdefault(text, []).append(name)
        curve = SweepCurve(
            value=value, lengths=own.lengths, effective_length=own.effective_length, at_least=own.at_least
        )
        sweeps.setdefault((task, setting), Sweep(task=task, setting=setting, curves=[])).curves.append(curve)
    warnings = [
        text if len(names) == len(manifest.grid) else f"{', '.join(names)}: {text}"
        for text, names in advice.items()
    ]
    return whole.model_copy(
        update={
            **dict.fromkeys(("avg", "wavg_inc", "wavg_dec", "weakest", "effective_length")),
            "threshold": whole.threshold if whole.rule == "custom" else None,
            "effective_range": (0, None),
            "at_least": False,
            "lengths": [LengthScore(length=row.length, note=row.note or "no mean") for row in whole.lengths],
            "categories": [],
            "warnings": [*whole.warnings, *warnings],
            "sweeps": list(sweeps.values()),
        }
    )
