"""`sweep`: a run whose tasks are one task at several values of a setting."""

from dataclasses import replace

from longrule.core.errors import UsageError, unknown
from longrule.core.options import RunOptions, SweepOptions
from longrule.tasks.suites import SUITES, TaskSpec, select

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


def as_run(sweep: SweepOptions, options: RunOptions) -> tuple[RunOptions, list[TaskSpec]]:
    lines = [*(PRESETS[sweep.preset] if sweep.preset else ()), *(sweep.vary or ())]
    if not lines:
        raise UsageError("Say what to vary, as in --vary vt.num_hops=2,4,8, or pass --preset paper.")
    if options.tasks or options.qa or options.fail_under or options.rule == "ruler":
        raise UsageError("A sweep has no mean over tasks. Drop --tasks, --qa, --fail-under and --rule ruler.")
    specs = {spec.name: spec for line in lines for spec in _variants(line, options.set or ())}
    swept = {name.partition("@")[0] for name in specs}
    for change in options.set or ():
        if change.partition(".")[0] not in swept:
            raise unknown("task in this sweep named", change.partition(".")[0], sorted(swept))
    return options.model_copy(update={"suite": "sweep"}), list(specs.values())
