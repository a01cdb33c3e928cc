"""A plugin's task with a metric of its own."""

import sys
from pathlib import Path

import pytest
from tiny_model import SMOLLM2

import longrule
from longrule.core import registry
from longrule.core.backend import Reply

RUN = "run fake:m --tasks guess --lengths 256,512 --samples 2 --out out --json"
PLUGIN = """
from longrule.plugins import Draft, Fact, Lines, Task, TaskSettings

def closeness(reply, answers):
    return 1 - abs(int(reply) - int(answers[0])) / 100

class Guess(Task):
    settings_type, category, reply_budget, metric = TaskSettings, "retrieval", 8, "closeness"

    def draft(self, seed, index):
        return Draft(f"{index}.\\n", Lines([Fact("It is 80.", 0.5)]), "\\nHow much?", " It is", ("80",), needles=1)

    def solve(self, body):
        return ["80"]
"""
TASK = "[longrule.tasks]\nguess = guessing:Guess\n"
METRIC = "[longrule.metrics]\ncloseness = guessing:closeness\n"


@pytest.fixture
def install(monkeypatch, tmp_path):
    (info := tmp_path / "site" / "guessing-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: guessing\nVersion: 1.0\n")
    (info.parent / "guessing.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(info.parent)

    def entry_points(text):
        (info / "entry_points.txt").write_text(text)
        registry._entries.cache_clear()

    entry_points(TASK + METRIC)
    yield entry_points
    entry_points("")
    sys.modules.pop("guessing", None)


def test_it_scores_through_every_command(install, cli, fake):
    fake(lambda _: Reply("<think>80</think>55"))
    assert cli(RUN).json["avg"] == cli("score out --json").json["avg"] == 75
    assert (cli("report out --out page.html").code, "75.0" in Path("page.html").read_text()) == (0, True)
    assert cli("export out --out there").code == 0
    assert "Score,75.0" in Path("there/512/pred/summary.csv").read_text()
    assert cli("score there --json").json["avg"] == cli("show out --json").json["score"] == 75
    assert cli("compare out there").code == 0
    assert (
        cli("find fake:m --tasks guess --lengths 256 --threshold 20 --json").json["effective_length"] == 256
    )

    example = next(longrule.generate(SMOLLM2, tasks="guess", lengths=256))
    assert [example.score(reply) for reply in ("80", "55", "<think>80", example.input)] == [100, 75, 0, 0]


def test_without_the_plugin_a_run_has_no_score_until_it_is_back(install, cli, fake):
    fake(lambda _: Reply("55"))
    cli(RUN)
    install("")
    for command in ("score out", "report out", "export out --out there"):
        result = cli(command)
        assert (result.code, "metric 'closeness' is not installed" in result.err) == (2, True)
    assert not Path("there").exists()
    install(TASK + METRIC)
    assert cli("score out --json").json["avg"] == 75


def test_a_metric_without_an_entry_point_is_refused_before_any_request(install, cli, fake):
    install(TASK)
    requests, result = fake(), cli(RUN)
    assert (result.code, "longrule.metrics" in result.err, requests) == (2, True, [])


@pytest.mark.parametrize(("reply", "message"), [("eighty", "failed on the reply"), ("280", "gave -1")])
def test_a_metric_that_fails_is_named_and_loses_no_reply(install, cli, fake, reply, message):
    fake(lambda _: Reply(reply))
    result = cli(RUN)
    assert (result.code, message in result.err) == (1, True)
    assert reply in Path("out/records.jsonl").read_text()
