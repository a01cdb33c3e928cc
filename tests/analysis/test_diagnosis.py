import re

import pytest
from making import maker

from longrule import scoring
from longrule.analysis.diagnosis import diagnose
from longrule.core.backend import Reply
from longrule.core.records import Record
from longrule.core.samples import Key
from longrule.runner.evidence import gather


def others(sample, pattern):
    return [found for found in re.findall(pattern, sample.context_text) if found not in sample.answers]


@pytest.mark.parametrize(
    ("task", "reply", "finish", "mode"),
    [
        ("niah_multikey_2", lambda s: others(s, r"\d{7}")[0], "stop", "decoy"),
        (
            "niah_multikey_3",
            lambda s: next(k for k in others(s, r"for (\S+) is") if s.body.count(k) == 1),
            "stop",
            "decoy",
        ),
        ("niah_single_3", lambda s: s.answers[0][:18] + ".", "stop", "partial_value"),
        ("niah_single_2", lambda s: s.answers[0][:6] + "x", "stop", "partial_value"),
        ("niah_single_3", lambda s: "Well, it is " + s.answers[0][:18], "length", "cut_off"),
        ("niah_multivalue", lambda s: ", ".join(s.answers[:2] * 8), "length", "incomplete"),
        ("vt", lambda s: " ".join(s.example), "stop", "copied"),
        ("vt", lambda s: " ".join(others(s, r"VAR (\w+) =")), "stop", "other_chain"),
        ("niah_single_2", lambda s: s.context_text[:150], "length", "copied"),
        ("cwe", lambda s: "1. the 2. a 3. and 4. of", "stop", "own_knowledge"),
        ("qa_1", lambda s: "Napoleon Bonaparte", "stop", "own_knowledge"),
        ("qa_1", lambda s: "I'm sorry, the documents do not mention it.", "stop", "refused"),
        ("qa_1", lambda s: s.body.rpartition("Question: ")[2], "length", "cut_off"),
        ("fwe", lambda s: " \n", "stop", "empty"),
        ("niah_single_1", lambda s: "It is 42.", "stop", "other"),
    ],
)
def test_failure_modes(task, reply, finish, mode):
    made = maker(changes=["vt.num_chains=2"])
    sample = made.make(Key(task, 1500, 1))
    text = reply(sample)
    evidence = gather(made.task(task), sample, text)
    record = Record(
        task=task, length=1500, index=1, answers=sample.answers, reply=text, finish=finish, evidence=evidence
    )
    assert diagnose(record, made.task_entries()[task]) == mode


def test_listing_every_candidate_fails_the_strict_score(cli, fake):
    fake()
    line = "run fake:m --tasks niah_multikey_1,niah_single_2 --corpus builtin --lengths 1k --samples 2 --json"
    assert [(cell["score"], cell["strict"]) for cell in cli(line).json["cells"]] == [(100, 100), (100, 0)]


@pytest.mark.parametrize(
    ("reply", "strict"), [("The harbour.", True), ("The harbour or the mill", False), ("", False)]
)
def test_a_strict_answer_to_a_question(reply, strict):
    assert scoring.strict("any", reply, ["North Harbour", "harbour"], []) == strict


def test_no_context_shows_memory_and_stays_out_of_the_mean(cli, fake):
    requests = fake(lambda request: Reply("" if "Document 1" in request.text else request.sample.answers[0]))
    line = "run fake:m --out out --tasks qa_1,vt --corpus builtin --lengths 1k --samples 3 --json"
    cli(line)
    result = cli(line + " --no-context").json
    assert len(requests) == 6 + 3
    assert [(cell["task"], cell["score"]) for cell in result["no_context"]] == [("qa_1", 100)]
    assert [(row["length"], row["score"]) for row in result["lengths"]] == [(1024, 10)]
    assert "Without their documents" in cli("score out").out


@pytest.mark.parametrize(("bar", "code"), [("90", 0), ("2k", 0), ("4k", 3), ("90,4096", 3), ("0.9", 2)])
def test_fail_under(cli, bar, code):
    assert cli(f"run sim:perfect --tasks vt --lengths 1k,2k --samples 1 --fail-under {bar}").code == code


def test_fail_under_a_score(cli):
    assert cli("run sim:1k=0 --tasks vt --lengths 1k --samples 1 --fail-under 50 --out out").code == 3
    assert (cli("score out --fail-under 50").code, cli("score out").code) == (3, 0)


@pytest.mark.parametrize("task", ["vt", "cwe"])
def test_adding_the_worked_example_fails_the_strict_score(task):
    made = maker()
    sample = made.make(Key(task, 1500, 1))
    from_example = [word for word in sample.example if word not in sample.context_text]
    for extra in ([], from_example):
        reply = ", ".join([*extra, *sample.answers])
        decoys = gather(made.task(task), sample, reply).decoys
        assert scoring.strict("all", reply, sample.answers, decoys) == (not extra)
