"""Which threshold a run is held to."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from longrule.analysis.headline import above
from longrule.core.errors import UsageError
from longrule.core.options import Rule, RuleOptions
from longrule.core.records import Finding, Manifest
from longrule.tasks.suites import RULER, RULER2, TaskSpec


def is_ruler(manifest: Manifest, suite: Sequence[TaskSpec] = RULER) -> bool:
    """All its tasks, unchanged, and no others."""
    tasks = manifest.protocol.tasks
    unchanged = not any(tasks[name].changed for name in manifest.grid)
    families = {name: tasks[name].family for name in manifest.grid}
    return unchanged and families == {spec.name: spec.family for spec in suite}


def has_ruler_corpora(manifest: Manifest) -> bool:
    return all(corpus.origin in ("official", "copy") for corpus in manifest.protocol.corpora.values())


def has_model_cards(manifest: Manifest) -> bool:
    """A newer suite, whose published scores come with thinking and budgets of their own."""
    return bool(manifest.dataset) or (
        manifest.protocol.suite == "ruler2" and not manifest.has_foreign_prompts
    )


def model_card_obstacles(manifest: Manifest) -> list[str]:
    """Why a run of such a suite has no place among its published scores."""
    protocol = manifest.protocol
    unofficial = {name for name, corpus in protocol.corpora.items() if corpus.origin != "official"}
    if manifest.dataset:
        own = {
            "the files are a copy": bool(unofficial),
            "a task was changed": any(task.changed for task in protocol.tasks.values()),
        }
    else:
        own = {
            "the tasks are not RULERv2's 12, unchanged": not is_ruler(manifest, RULER2),
            "the corpora are not RULERv2's": "mmlu" in unofficial or not has_ruler_corpora(manifest),
        }
    causes = {
        "the run is simulated": protocol.simulated,
        **own,
        "the prompts had no chat template": protocol.prompt != "chat",
    }
    return [cause for cause, holds in causes.items() if holds]


def is_comparable(manifest: Manifest) -> bool:
    """Without its prefix or with thinking, the model has another task than the published ones had."""
    if manifest.has_foreign_prompts:
        return False
    if has_model_cards(manifest):
        return not model_card_obstacles(manifest)
    protocol = manifest.protocol
    prompted = not protocol.simulated and protocol.prefix != "none" and protocol.reasoning.get("mode") != "on"
    return is_ruler(manifest) and has_ruler_corpora(manifest) and prompted and manifest.lengths[-1] >= 4096


def choose_rule(manifest: Manifest, options: RuleOptions) -> Rule:
    if options.threshold is not None:
        return "custom"
    if options.rule == "ruler" and not is_ruler(manifest):
        raise UsageError(
            "RULER's threshold belongs to the mean of its 13 tasks, unchanged. "
            "Run them all, or use --rule relative or your own --threshold."
        )
    return options.rule or ("ruler" if is_ruler(manifest) and has_ruler_corpora(manifest) else "relative")


def chance_level(manifest: Manifest, tasks: Iterable[str]) -> float:
    """What guessing scores on the mean of the tasks. One that states no level counts as 0."""
    rows = [(manifest.chances.get(task, {}), manifest.protocol.tasks[task].chance or 0) for task in tasks]
    lengths = {length for row, _ in rows for length in row} or {0}
    return max(fmean(row.get(length, usual) for row, usual in rows) for length in lengths)


def guessing_passes(rule: Rule, threshold: float | None, chance: float) -> bool:
    """A model that has stopped reading would keep such a score at any length."""
    return rule == "relative" and threshold is not None and not above(threshold, chance)


def credible_finding(manifest: Manifest) -> Finding | None:
    """The search's result, without an effective length that guessing would earn."""
    found = manifest.finding
    if found and guessing_passes(found.rule, found.threshold, chance_level(manifest, found.tasks)):
        untold = {"effective_length": None, "effective_range": (0, None), "at_least": False}
        return found.model_copy(update=untold | {"estimate": None, "holds": None})
    return found
