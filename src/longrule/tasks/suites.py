"""Named sets of tasks, and the rules that depend on the length."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import entry_points
from typing import Any

from pydantic import ValidationError

from longrule.core import registry
from longrule.core.errors import UsageError, unknown
from longrule.core.lengths import default_lengths, format_length
from longrule.core.options import TaskOptions
from longrule.core.records import TaskEntry
from longrule.corpora import Corpora
from longrule.tasks.base import AnyTask

_LARGE = 4096
"""In tokens. Bare prompts under this are quick to count, so the least length that holds them all is found."""


@dataclass(frozen=True)
class TaskSpec:
    name: str
    family: str
    settings: dict[str, Any]
    about: str = ""
    changed: dict[str, Any] = field(default_factory=dict)
    """The user's own settings, which win over the rules for a length."""

    def load(self) -> type[AnyTask]:
        _refuse_namesake(self.name.partition("@")[0], self.family)
        family: type[AnyTask] = registry.load("tasks", self.family)
        return family

    def task(self, corpora: Corpora, length: int | None = None) -> AnyTask:
        family = self.load()
        values = {**self.settings, **(_at_length(self.family, length) if length else {}), **self.changed}
        for name in values.keys() - family.settings_type.model_fields.keys():
            raise unknown(f"{self.name} setting", name, family.settings_type.model_fields)
        try:
            return family(self.name, family.settings_type(**values), corpora)
        except ValidationError as error:
            problem = error.errors()[0]
            where = f"{self.name}.{problem['loc'][0]}: " if problem["loc"] else ""
            raise UsageError(f"{where}{problem['msg'].removeprefix('Value error, ')}.") from None

    def check_size(self, tokens: int, length: int) -> None:
        """Refuse the user's settings if they make one bare prompt, of at least `tokens`, large and too long."""
        if self.changed and tokens > max(length, _LARGE):
            task = self.name.partition("@")[0]
            settings = ", ".join(f"{task}.{name}={value}" for name, value in self.changed.items())
            raise UsageError(
                f"With {settings}, a prompt takes at least {tokens:,} tokens before any filler, so the length "
                f"{format_length(length)} is too short. Set smaller values, or pass greater --lengths."
            )

    def entry(self, corpora: Corpora) -> TaskEntry:
        task = self.task(corpora)
        settings = task.settings.model_dump(mode="json")
        return TaskEntry(
            family=self.family,
            version=task.version,
            category=task.category,
            metric=task.metric,
            settings=settings,
            changed={setting: settings[setting] for setting in self.real_changes(corpora)},
            reply_budget=task.reply_budget,
            examples=task.examples,
            chance=task.chance,
        )

    def real_changes(self, corpora: Corpora) -> list[str]:
        """The changed settings, less those that were set to the value that they have at every length."""
        ours, usual = self.task(corpora).settings, replace(self, changed={}).task(corpora).settings
        ruled = _at_length(self.family, 1)
        return [name for name in self.changed if name in ruled or getattr(ours, name) != getattr(usual, name)]


def _refuse_namesake(name: str, family: str) -> None:
    """The registry knows only our families, and so cannot see a plugin that takes the name of one of our tasks."""
    if name != family and name in _BUILT_IN and name in registry.names("tasks"):
        entry, *_ = entry_points(group="longrule.tasks", name=name)
        raise UsageError(
            f"The package {entry.dist.name if entry.dist else entry.module} names a task {name!r}, and so does "
            "longrule. Rename its entry point in longrule.tasks, or uninstall it."
        )


def _at_length(family: str, length: int) -> dict[str, Any]:
    if family == "common_words_extraction" and length < 4096:
        return {"freq_cw": 6, "freq_ucw": 1, "short_example": True}
    if family == "freq_words_extraction":
        return {"vocab_size": max(5, length // 50)}
    if family.startswith("ruler2_"):
        return {"reply_limit": max(1, length // 2)}
    return {}


def _niah(name: str, about: str, haystack: str, **settings: Any) -> TaskSpec:
    return TaskSpec(name, "niah", {"type_haystack": haystack, **settings}, about)


RULER = (
    _niah("niah_single_1", "one number among repeated noise", "noise"),
    _niah("niah_single_2", "one number in essays", "essay"),
    _niah("niah_single_3", "one UUID in essays", "essay", type_needle_v="uuids"),
    _niah("niah_multikey_1", "one of four numbers in essays", "essay", num_needle_k=4),
    _niah("niah_multikey_2", "one number in a haystack of needles", "needle"),
    _niah("niah_multikey_3", "the same with UUIDs", "needle", type_needle_k="uuids", type_needle_v="uuids"),
    _niah("niah_multivalue", "all four values of one key", "essay", num_needle_v=4),
    _niah("niah_multiquery", "the values of four keys", "essay", num_needle_q=4),
    TaskSpec("vt", "variable_tracking", {}, "the variables on a chain of four hops"),
    TaskSpec("cwe", "common_words_extraction", {}, "the ten common words of a list"),
    TaskSpec("fwe", "freq_words_extraction", {}, "the three most frequent coded words"),
    TaskSpec("qa_1", "qa", {"dataset": "squad"}, "a SQuAD question"),
    TaskSpec("qa_2", "qa", {"dataset": "hotpotqa"}, "a two-hop HotpotQA question"),
)
HARD = (
    TaskSpec("paraphrase", "paraphrase", {}, "a needle that shares no content word with its question"),
    TaskSpec("arithmetic", "arithmetic", {}, "the sum of several needles"),
    TaskSpec("absent", "absent", {}, 'a needle, or "none" if it is not there'),
    TaskSpec("state_1", "state_tracking", {"supporting_facts": 1}, "where a person is now"),
    TaskSpec("state_2", "state_tracking", {"supporting_facts": 2}, "where an object is now"),
    TaskSpec("state_3", "state_tracking", {"supporting_facts": 3}, "where an object was before"),
    TaskSpec("state_count", "state_counting", {}, "how many objects a person holds"),
    TaskSpec("ordinal", "ordinal", {}, "the i-th of several near-identical items"),
    TaskSpec("graph", "graph_search", {}, "the nodes two steps away in a list of edges"),
    TaskSpec("reassignment", "reassignment", {}, "the last value of a variable"),
)


def _of_ruler(*names: str) -> tuple[TaskSpec, ...]:
    return tuple(spec for spec in RULER if spec.name in names)


RECALL = (
    *_of_ruler("niah_multikey_2", "niah_multikey_3", "niah_multivalue"),
    TaskSpec("json_lookup", "json_lookup", {}, "the value of a key in a JSON object of UUIDs"),
)
QUICK = _of_ruler("niah_single_1", "niah_multikey_2", "vt", "cwe", "fwe")


def _mmlu(name: str, about: str) -> TaskSpec:
    settings = {"multivalue": name.startswith("mv"), "level": name.rpartition("_")[2]}
    return TaskSpec(name, "ruler2_questions", settings, about)


RULER2 = (
    TaskSpec("mk_niah_basic", "ruler2_needles", {}, "one number in a haystack of needles"),
    _mmlu("mk_niah_easy", "a copy of the MMLU question that has an id"),
    _mmlu("mk_niah_medium", "a copy of that question, then its answer"),
    _mmlu("mk_niah_hard", "the answer to that question"),
    TaskSpec("mv_niah_basic", "ruler2_needles", {"multivalue": True}, "all four numbers of one key"),
    _mmlu("mv_niah_easy", "copies of the four questions that have one id"),
    _mmlu("mv_niah_medium", "copies of all four, then of the i-th"),
    _mmlu("mv_niah_hard", "a copy of only the i-th"),
    TaskSpec("qa_basic", "ruler2_documents", {"level": "basic"}, "the id of a quoted HotpotQA paragraph"),
    TaskSpec("qa_easy", "ruler2_documents", {"level": "easy"}, "the id of a paragraph that a question needs"),
    TaskSpec("qa_medium", "ruler2_documents", {"level": "medium"}, "those paragraphs, then the answer"),
    TaskSpec("qa_hard", "ruler2_documents", {"level": "hard"}, "the answer alone"),
)
SUITES: dict[str, tuple[TaskSpec, ...]] = {
    "ruler": RULER,
    "ruler2": RULER2,
    "hard": HARD,
    "recall": RECALL,
    "quick": QUICK,
}
DATASETS = {"mrcr": "MRCR", "graphwalks": "GraphWalks"}
"""The suites of `tasks.datasets`, with their titles. Each is also its tasks' family and metric."""
OWN = (TaskSpec("own_qa", "qa", {"dataset": "own"}, "a question from your own file"),)
_BUILT_IN = {spec.name: spec for suite in SUITES.values() for spec in suite}
_BUILT_IN_FAMILIES = {spec.family for spec in _BUILT_IN.values()} | {"needle_at_depth"}


def usual_lengths(suite: str, tasks: Collection[str] | None, window: int | None = None) -> tuple[int, ...]:
    """RULERv2 starts at 8K, as NVIDIA's does: its worked examples overflow 4K."""
    lengths = default_lengths(window)
    is_v2 = any(spec.name in tasks for spec in RULER2) if tasks else suite == "ruler2"
    return (lengths[1:] or lengths) if is_v2 else lengths


def lengths_of(options: TaskOptions) -> tuple[int, ...]:
    """Where no model's window limits them."""
    return options.lengths or usual_lengths(options.suite, options.tasks)


def named_tasks() -> dict[str, TaskSpec]:
    """The tasks of every suite, then each family of an outside package with its default settings."""
    outside = [name for name in registry.names("tasks") if name not in {*_BUILT_IN_FAMILIES, *_BUILT_IN}]
    return _BUILT_IN | {name: TaskSpec(name, name, {}, "from another package") for name in outside}


def select(
    suite: str, names: Sequence[str] | None = None, changes: Sequence[str] | None = None
) -> list[TaskSpec]:
    """A suite's tasks in its order, or the named ones of any suite."""
    if suite in DATASETS:
        raise UsageError(
            f"{DATASETS[suite]} is a published data set, which only longrule's own runs can ask."
        )
    if suite not in SUITES and suite != "own":
        raise unknown("suite", suite, [*SUITES, *DATASETS])
    specs = {spec.name: spec for spec in SUITES.get(suite, OWN)}
    return narrow(specs | named_tasks() if names and suite != "own" else specs, names, changes)


def narrow(
    specs: Mapping[str, TaskSpec], names: Sequence[str] | None, changes: Sequence[str] | None
) -> list[TaskSpec]:
    """The named tasks, or all, with changes written as TASK.SETTING=VALUE."""
    for name in names or ():
        if name not in specs:
            raise unknown("task", name, specs)
    chosen = {name: spec for name, spec in specs.items() if not names or name in names}
    for change in changes or ():
        target, _, value = change.partition("=")
        name, _, setting = target.partition(".")
        if not (setting and value):
            raise UsageError(f"--set {change}: write TASK.SETTING=VALUE, such as vt.num_hops=8.")
        if name not in chosen:
            raise unknown("task in this run named", name, chosen)
        chosen[name] = replace(chosen[name], changed={**chosen[name].changed, setting: value})
    return list(chosen.values())
