"""What a paper must say for the run to be repeated."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from longrule.analysis.notes import listed
from longrule.analysis.summary import Run
from longrule.core.records import CorpusEntry
from longrule.reports.blocks import Passage, Section, Table
from longrule.reports.literal import clipped
from longrule.reports.phrases import benchmark
from longrule.tasks.suites import SUITES

_PREFIX = {
    "assistant": "The answer prefix started the assistant's turn",
    "user": "The answer prefix ended the user's turn",
    "none": "The answer prefix was left out",
}
_SUITES = {"ruler": "RULER (Hsieh et al., 2024)", "ruler2": "NVIDIA's RULERv2"}
_CORPORA = {"essays": "Paul Graham's essays", "squad": "SQuAD", "hotpotqa": "HotpotQA", "mmlu": "MMLU"}
_ORIGINS = {
    "copy": "an unofficial copy of {}",
    "builtin": "longrule's generated encyclopedia",
    "own": "our own documents",
}


@dataclass(frozen=True)
class Words:
    """The parts of the paragraph that depend on the kind of run."""

    test: str
    sampling: str
    changes: list[str]
    result: list[str]


def tasks_run(run: Run) -> str:
    name, grid = run.manifest.protocol.suite, run.manifest.grid
    if run.manifest.dataset:
        return f"OpenAI's {run.manifest.dataset}, with {', '.join(grid)}"
    if name == "own":
        count = f"{len(run.summary.questions.rows):,} " if run.summary.questions else ""
        return f"{count}questions of our own, in the QA prompt of {_SUITES['ruler']}"
    suite, members = _SUITES.get(name, f"the {name} suite"), {spec.name for spec in SUITES.get(name, ())}
    tasks = f"all {len(grid)} tasks" if name in _SUITES and grid.keys() == members else joined(list(grid))
    return f"the tasks {tasks}" if members and grid.keys() - members else f"{suite}, with {tasks}"


def changes(run: Run) -> list[str]:
    return changed_words({name: run.manifest.protocol.tasks[name].changed for name in run.manifest.grid})


def changed_words(changed: Mapping[str, Mapping[str, Any]]) -> list[str]:
    return [
        f"In {task}, {joined([f'{name} was set to {setting_text(value)}' for name, value in settings.items()])}."
        for task, settings in changed.items()
        if settings
    ]


def joined(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def _with(settings: Mapping[str, Any], but: str = "") -> str:
    parts = [
        name.replace("_", " ") + ("" if value is True else f" {setting_text(value)}")
        for name, value in _flat(settings)
        if name != but and value is not False and value not in (None, "")
    ]
    return f", with {joined(parts)}" if parts else ""


def _flat(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from (
                (key if key.startswith(name) else f"{name} {key}", item) for key, item in _flat(value)
            )
        else:
            yield name, value


def _corpus(name: str, entry: CorpusEntry) -> str:
    title = _ORIGINS.get(entry.origin, "{}").format(_CORPORA.get(name, name))
    return f"{title} ({entry.edition})" if entry.edition else title


def setting_text(value: Any) -> str:
    if isinstance(value, dict):
        parts = (
            f"{name} ({setting_text(item)})" if isinstance(item, dict) else f"{name}={setting_text(item)}"
            for name, item in value.items()
            if item not in (None, "", {})
        )
        return ", ".join(parts)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _what_ran(run: Run, words: Words) -> Iterator[str]:
    manifest, protocol = run.manifest, run.manifest.protocol
    versions = dict.fromkeys(str(session.environment.get("longrule", "")) for session in manifest.sessions)
    tool = f"longrule {' and '.join(filter(None, versions))}".strip()
    yield f"We evaluated {protocol.model} using {tool} on {words.test}."
    if build := _with({**protocol.build, "snapshot": manifest.snapshot}):
        yield f"The model ran{build.removeprefix(',')}."
    source = "from prompt files, unchanged" if protocol.files else f"from seed {protocol.seed}"
    measure = (
        "in the makers' bins" if manifest.dataset else f"counted with the tokenizer of {manifest.tokenizer}"
    )
    yield f"Lengths were {listed(manifest.lengths)} tokens (K = 1,024), {measure}."
    yield f"{words.sampling}, {source}."


def _what_was_read(run: Run) -> Iterator[str]:
    manifest = run.manifest
    source = f"{manifest.protocol.model}, from {manifest.imported},"
    done = (
        f"took the scores of {source}"
        if manifest.stated
        else f"scored the replies of {source} using longrule"
    )
    yield (
        f"We {done} with the "
        f"metrics of RULER (Hsieh et al., 2024), on {', '.join(manifest.grid)} at {listed(manifest.lengths)} tokens."
    )
    yield "The files do not record the tokenizer, chat template, answer prefix, decoding or corpora."


def _how_it_ran(run: Run) -> Iterator[str]:
    protocol = run.manifest.protocol
    if run.manifest.dataset and protocol.prompt == "chat":
        budget = max(task.reply_budget for task in protocol.tasks.values())
        yield f"Rows were sent whole, as chat turns, with {budget:,} tokens for the reply."
    elif not run.manifest.has_answer_prefix:
        yield f"Prompts {'used the' if protocol.prompt == 'chat' else 'had no'} chat template."
    elif protocol.prompt == "chat":
        yield f"Prompts used the chat template. {_PREFIX[protocol.prefix]}."
    else:
        ending = "no" if protocol.prefix == "none" else "ended with the"
        yield f"Prompts had no chat template, and {ending} answer prefix."
    if protocol.share > 1:
        yield f"Up to {protocol.share} questions shared one haystack."
    greedy = protocol.decoding.get("greedy")
    manner = "not recorded" if greedy is None else "greedy" if greedy else "not known to be greedy"
    yield f"Decoding was {manner}{_with(protocol.decoding, 'greedy')}."
    if any(protocol.reasoning.values()):
        asked = {name: value for name, value in protocol.reasoning.items() if value}
        mode = asked.get("mode")
        yield f"Thinking was {mode if mode in ('on', 'off') else 'left to the model'}{_with(asked, 'mode')}."
    if protocol.reply_room:
        yield f"Replies had {protocol.reply_room:,} tokens beyond each task's budget."


def _paragraph(run: Run, words: Words) -> Iterator[str]:
    summary, protocol = run.summary, run.manifest.protocol
    if summary.simulated:
        yield "SIMULATED: no model was run."
    yield from _what_was_read(run) if run.manifest.imported else (*_what_ran(run, words), *_how_it_ran(run))
    yield from words.changes
    if summary.judge:
        yield f"{summary.judge.model} graded the replies against the reference answers."
    if protocol.corpora:
        named = dict.fromkeys(_corpus(name, entry) for name, entry in protocol.corpora.items())
        yield f"The text came from {joined(list(named))}."
    yield from words.result
    if summary.partial:
        yield f"The run is partial: {'; '.join(summary.partial)}."
    if not summary.comparable:
        yield f"The scores are not comparable with published {benchmark(summary)} scores."


def _settings(protocol: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in protocol.items():
        if name in ("tasks", "corpora"):
            yield from ((f"{name}: {member}", entry) for member, entry in value.items())
        elif name == "sessions":
            yield from ((f"session {place}", entry) for place, entry in enumerate(value, 1))
        elif value not in (None, "", {}):
            yield name, value


def protocol(run: Run, words: Words) -> Section:
    rows = [[name, clipped(setting_text(value), 4000)] for name, value in _settings(run.summary.protocol)]
    table = Table("protocol", "Every setting", ["Setting", "Value"], rows, folded=True, prose=True)
    return Section("Protocol", ["To paste into a paper."], [Passage(" ".join(_paragraph(run, words))), table])
