"""`sweep`: a run whose tasks are one task at several values of a setting."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from longrule.analysis import notes
from longrule.analysis.headline import RELATIVE_SHARE, UNTOLD, effective_length
from longrule.analysis.result import LengthScore, Reach, Summary, Sweep, SweepCurve
from longrule.analysis.setting_effects import effects
from longrule.analysis.summary import Run, summarise
from longrule.analysis.tally import Tallies, score_of, tally
from longrule.core.errors import UsageError, unknown
from longrule.core.options import RuleOptions, SweepOptions
from longrule.core.records import Manifest, Record
from longrule.experiments.base import OWN_TASKS
from longrule.experiments.grid import Grid, rules_for
from longrule.tasks.suites import SUITES, TaskSpec, select

_NO_MEAN = "A sweep has no mean over tasks. Drop --tasks, --qa, --fail-under and --rule ruler."
_UNPAIRABLE = (
    "A sweep cannot be compared, as a mean over its values would mean nothing. "
    "To compare one value, use `longrule run` with --tasks and --set for each model."
)
PRESETS = {
    # The knobs of section 5 of RULER's paper.
    "paper": (
        "niah_single_2.type_needle_v=numbers,words,uuids",
        "niah_single_2.type_needle_k=words,numbers,uuids",
        "niah_multikey_1.num_needle_k=1,4,16",
        "niah_single_1.type_haystack=noise,essay,needle",
        "niah_multivalue.num_needle_v=1,2,4,8",
        "niah_multiquery.num_needle_q=1,2,4,8",
        "vt.num_hops=2,4,6,10",
        "vt.num_chains=1,2,4",
        "vt.example=true,false",
        "cwe.example=true,false",
        "fwe.alpha=2.0,1.5,1.2",
    )
}


def _variants(line: str, changes: tuple[str, ...]) -> list[TaskSpec]:
    target, _, listed = line.partition("=")
    task, _, setting = target.strip().partition(".")
    values = list(dict.fromkeys(filter(None, map(str.strip, listed.split(",")))))
    if not (setting and values):
        raise UsageError(f"--vary {line}: write TASK.SETTING=A,B,C, such as vt.num_hops=2,4,8.")
    homes = {spec.name: suite for suite, specs in reversed(SUITES.items()) for spec in specs}
    if task not in homes:
        raise unknown("task", task, homes)
    (spec,) = select(homes[task], [task], [change for change in changes if change.startswith(f"{task}.")])
    return [
        replace(spec, name=f"{task}@{setting}={value}", changed={**spec.changed, setting: value})
        for value in values
    ]


class SettingSweep(Grid):
    stored_as = "sweep"
    settings_type = SweepOptions
    refused = OWN_TASKS | {("tasks", "qa", "fail_under"): _NO_MEAN}
    settings: SweepOptions

    def tasks(self) -> list[TaskSpec]:
        sweep, changes = self.settings, self.options.set or ()
        lines = [*(PRESETS[sweep.preset] if sweep.preset else ()), *(sweep.vary or ())]
        if not lines:
            raise UsageError("Say what to vary, as in --vary vt.num_hops=2,4,8, or pass --preset paper.")
        if self.options.rule == "ruler":
            raise UsageError(_NO_MEAN)
        specs = {spec.name: spec for line in lines for spec in _variants(line, changes)}
        swept = {name.partition("@")[0] for name in specs}
        for change in changes:
            if change.partition(".")[0] not in swept:
                raise unknown("task in this sweep named", change.partition(".")[0], sorted(swept))
        return list(specs.values())

    @classmethod
    def summarise(cls, manifest: Manifest, records: Iterable[Record], rules: RuleOptions) -> Run:
        cells, rules = tally(manifest, records), rules_for(manifest, rules)

        def alone(task: str) -> Summary:
            own = {key: cell for key, cell in cells.items() if key[0] == task}
            return summarise(manifest.model_copy(update={"grid": {task: manifest.grid[task]}}), own, rules)

        return Run(
            manifest, cells, _as_sweep(manifest, cells, summarise(manifest, cells, rules), alone), _UNPAIRABLE
        )


def _held_to(
    base: str, task: str, own: Mapping[str, Summary], cells: Tallies, manifest: Manifest
) -> dict[str, Any]:
    """Under the relative rule, one value's effective length against the threshold that `base` sets."""
    lengths = [n for n in manifest.lengths if n not in manifest.too_long]
    start = score_of(cells, [base], lengths[0])
    if not start or own[base].effective_range == (0, None):
        return UNTOLD.fields()
    return effective_length(
        {n: score_of(cells, [task], n) for n in lengths}, start.times(RELATIVE_SHARE)
    ).fields()


def _as_sweep(manifest: Manifest, cells: Tallies, whole: Summary, alone: Callable[[str], Summary]) -> Summary:
    """One curve for each value, and no mean over them. `alone` gives the result of one task by itself."""
    settings: dict[tuple[str, str], dict[str, str]] = {}
    for name in manifest.grid:
        task, _, change = name.partition("@")
        setting, _, value = change.partition("=")
        settings.setdefault((task, setting), {})[value] = name
    own = {name: alone(name) for name in manifest.grid}
    sweeps, advice = [], dict[str, list[str]]()
    tested = effects(
        [
            {value: {n: cells[name, n] for n in manifest.grid[name]} for value, name in names.items()}
            for names in settings.values()
        ]
    )
    for ((task, setting), names), effect in zip(settings.items(), tested, strict=True):
        base = max(names.values(), key=lambda name: own[name].threshold or 0)
        curves = []
        for value, name in names.items():
            fields = own[name].model_dump(include=set(SweepCurve.model_fields))
            apart = whole.rule == "relative" and own[name].threshold != own[base].threshold
            held = _held_to(base, name, own, cells, manifest) if apart else fields
            curves.append(SweepCurve(value=value, held=Reach(**held), **fields))
            for text in notes.advice(manifest, own[name]) if not apart else ():
                advice.setdefault(text, []).append(name)
        sweeps.append(
            Sweep(task=task, setting=setting, curves=curves, threshold=own[base].threshold, effect=effect)
        )
    warnings = [
        text if len(names) == len(own) else f"{', '.join(names)}: {text}" for text, names in advice.items()
    ]
    return whole.model_copy(
        update={
            **dict.fromkeys(("avg", "avg_range", "wavg_inc", "wavg_dec", "weakest")),
            **UNTOLD.fields(),
            "threshold": whole.threshold if whole.rule == "custom" else None,
            "lengths": [LengthScore(length=row.length, note=row.note or "no mean") for row in whole.lengths],
            "categories": [],
            "warnings": [*whole.warnings, *warnings],
            "sweeps": sweeps,
        }
    )
