"""Which threshold a run is held to."""

from longrule.core.errors import UsageError
from longrule.core.options import Rule, RuleOptions
from longrule.core.records import Manifest
from longrule.tasks.suites import RULER


def is_ruler(manifest: Manifest) -> bool:
    """All 13 tasks, unchanged, and no others."""
    tasks = manifest.protocol.tasks
    unchanged = not any(tasks[name].changed for name in manifest.grid)
    families = {name: tasks[name].family for name in manifest.grid}
    return unchanged and families == {spec.name: spec.family for spec in RULER}


def has_ruler_corpora(manifest: Manifest) -> bool:
    return all(corpus.origin in ("official", "copy") for corpus in manifest.protocol.corpora.values())


def is_comparable(manifest: Manifest) -> bool:
    """Without its prefix or with thinking, the model has another task than the published ones had."""
    if manifest.has_foreign_prompts:
        return False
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
