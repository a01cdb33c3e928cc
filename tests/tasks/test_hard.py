import re
import runpy
from collections import Counter
from pathlib import Path

import pytest
from making import corpora, maker

from longrule import scoring
from longrule.analysis.diagnosis import diagnose
from longrule.core.errors import UsageError
from longrule.core.records import Record
from longrule.core.samples import Key
from longrule.core.seeds import digest
from longrule.runner.evidence import gather
from longrule.tasks.hard.lexicon import GOODS, TRADES
from longrule.tasks.suites import HARD, QUICK, RECALL, select

shortcuts = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "shortcuts.py"))
NAMES = [spec.name for spec in HARD]
NEW = (*HARD, RECALL[-1])
# A prompt may change only together with its task's version.
PINNED = {
    "paraphrase": (1, "2de4f9ad7684"),
    "arithmetic": (1, "dda60bcc0093"),
    "absent": (1, "bc8f1d5f21ec"),
    "state_1": (1, "9510aced6621"),
    "state_2": (1, "8b1adff51270"),
    "state_3": (1, "3eaaa8bc6be4"),
    "state_count": (1, "1b74a0b7fd55"),
    "ordinal": (1, "61cab9e98095"),
    "graph": (1, "6cf9f8b84bdd"),
    "reassignment": (1, "99cc573770e5"),
    "json_lookup": (1, "3734fdb77981"),
}


def task_with(name, *changes):
    return select("hard", [name], [f"{name}.{change}" for change in changes])[0].task(corpora())


def body(draft, size):
    return draft.head + draft.haystack.build(size).text + draft.tail


def test_prompts_do_not_change_unless_the_version_does():
    def prompts(task):
        drafts = [task.draft(0, index) for index in range(4)]
        return task.version, digest("".join(body(draft, 200) + draft.prefix for draft in drafts))[:12]

    assert {spec.name: prompts(spec.task(corpora())) for spec in NEW} == PINNED


def test_hard_and_quick_need_no_corpus():
    assert {spec.task(corpora()).corpus for spec in (*NEW, *QUICK)} == {None}


@pytest.mark.parametrize(
    "line",
    [
        *NAMES,
        "paraphrase wording=synonym grid=2 lookalikes=1",
        "paraphrase grid=12 lookalikes=0",
        "arithmetic num_terms=50 digits=2 num_decoys=0",
        "arithmetic num_terms=2 digits=9 lookalikes=1",
        "absent num_decoys=0",
        "absent num_decoys=75 lookalikes=1",
        "state_1 num_people=1 events_per_person=6 num_places=3",
        "state_2 num_people=20 num_objects=40 lookalikes=1",
        "state_3 num_people=1 num_objects=1 events_per_person=6 num_places=3",
        "state_3 num_objects=1 events_per_person=200 num_places=3",
        "state_count max_count=12 num_people=6 lookalikes=1",
        "state_count max_count=1 num_people=1",
        "ordinal num_items=100 num_people=1",
        "graph num_hops=1 branching=5 direction=backward",
        "graph num_hops=6",
        "reassignment num_hops=1 num_chains=1",
        "reassignment num_hops=30 num_reassignments=30 lookalikes=1",
        "reassignment num_reassignments=0",
    ],
)
def test_no_amount_of_filler_changes_the_answer(line):
    task = task_with(*line.split())
    for index in range(8):
        draft = task.draft(5, index)
        assert scoring.score(task.metric, ", ".join(draft.answers), draft.answers) == 1
        for size in (0, 7, 300):
            assert sorted(task.solve(body(draft, size))) == sorted(draft.answers)


@pytest.mark.parametrize("spec", NEW, ids=lambda spec: spec.name)
def test_megabytes_of_filler(spec):
    task = spec.task(corpora())
    draft = task.draft(0, 0)
    assert sorted(task.solve(body(draft, 30_000))) == sorted(draft.answers)


@pytest.mark.parametrize("facts", [1, 2, 3])
def test_the_supporting_facts_are_enough(facts):
    task, depths = task_with(f"state_{facts}"), []
    for index in range(40):
        draft = task.draft(0, index)
        context = draft.haystack.build(100)
        support = [context.text[a:b] for a, b in context.spans[: draft.needles]]
        assert len(support) == facts
        assert len({tuple(sentence.split()[:2]) for sentence in support}) == 1
        assert any(sentence.endswith(f" to the {draft.answers[0]}.") for sentence in support)
        depths.append(context.spans[facts - 1][0] / len(context.text))
    assert min(depths) < 0.3 < 0.7 < max(depths)


def test_no_two_phrases_of_the_lexicon_share_a_content_word():
    phrases = [phrase for concept in (*TRADES, *GOODS) for phrase in concept]
    words = Counter(word for phrase in phrases for word in shortcuts["content_words"](phrase))
    assert [word for word, count in words.items() if count > 1] == ["person"]


@pytest.mark.parametrize("wording", ["synonym", "description"])
def test_decoys_share_words_with_the_question_and_the_needle_does_not(wording):
    task, words = task_with("paraphrase", f"wording={wording}"), shortcuts["content_words"]
    for index in range(30):
        draft = task.draft(0, index)
        context = draft.haystack.build(0)
        needle, *decoys = (words(context.text[a:b]) & words(draft.tail) for a, b in context.spans)
        assert not needle
        assert sum(bool(shared - {"person"}) for shared in decoys) >= 2


def test_exactly_half_of_the_needles_are_absent():
    task = task_with("absent")
    drafts = [task.draft(3, index) for index in range(20)]
    assert Counter((draft.answers == ("none",), draft.needles) for draft in drafts) == {
        (True, 0): 10,
        (False, 1): 10,
    }
    assert len({len(draft.haystack.build(0).spans) for draft in drafts}) == 1


def test_a_graph_with_too_many_answers_is_refused():
    with pytest.raises(UsageError, match="at most 64"):
        task_with("graph", "num_hops=4", "branching=3")


@pytest.mark.parametrize("name", NAMES)
def test_no_shortcut_beats_chance(name):
    task, samples = task_with(name), 120
    scores = shortcuts["measure"](task, 25, samples)
    assert max(scores.values()) <= shortcuts["limit"](task.chance, samples)
    assert scores["list all"] == 0


def other(sample, pattern):
    return next(found for found in re.findall(pattern, sample.context_text) if found not in sample.answers)


@pytest.mark.parametrize(
    ("task", "reply", "finish", "mode"),
    [
        ("paraphrase", lambda s: other(s, r"\d{6}"), "stop", "decoy"),
        ("ordinal", lambda s: f"{s.answers[0]} or {other(s, '[0-9]{6}')}", "stop", "decoy"),
        ("ordinal", lambda s: s.answers[0][:5] + ".", "stop", "partial_value"),
        ("ordinal", lambda s: "It is " + s.answers[0][:4], "length", "cut_off"),
        ("paraphrase", lambda s: "none", "stop", "refused"),
        ("state_2", lambda s: "I'm sorry, I cannot tell.", "stop", "refused"),
        ("state_1", lambda s: other(s, "attic|cellar|garden"), "stop", "decoy"),
        ("state_count", lambda s: "17", "stop", "other"),
        ("arithmetic", lambda s: s.body[slice(*s.needles[0].span)], "stop", "decoy"),
        ("graph", lambda s: ", ".join(s.answers[:3]), "stop", "incomplete"),
        ("reassignment", lambda s: "Let us go through the assignments in", "length", "cut_off"),
    ],
)
def test_failure_modes(task, reply, finish, mode):
    made = maker(suite="hard")
    sample = made.make(Key(task, 1024, 1))
    text = reply(sample)
    evidence = gather(made.task(task), sample, text)
    record = Record(
        task=task, length=1024, index=1, answers=sample.answers, reply=text, finish=finish, evidence=evidence
    )
    assert evidence.question.startswith("Question: ")
    assert diagnose(record, made.task_entries()[task]) == mode


@pytest.mark.parametrize("suite", ["hard", "recall", "quick"])
def test_a_perfect_model_scores_100_under_the_relative_rule(cli, suite):
    result = cli(f"run sim:perfect --suite {suite} --corpus builtin --lengths 1500 --samples 2 --json").json
    assert {(cell["score"], cell["strict"]) for cell in result["cells"]} == {(100, 100)}
    assert result["rule"] == "relative"


def test_a_forgetful_model_says_none_for_the_needles_that_it_loses(cli):
    cli("run sim:decay --suite hard --tasks absent --lengths 8k --samples 16 --out out")
    records = map(Record.model_validate_json, Path("out/records.jsonl").read_text().splitlines())
    outcomes = Counter((bool(record.depths), record.reply == "none") for record in records)
    assert outcomes[False, True] == 8
    assert 0 < outcomes[True, True] == 8 - outcomes[True, False]
