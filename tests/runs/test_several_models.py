import shlex
from contextlib import ExitStack
from pathlib import Path

import pytest
from chat_server import ChatServer, needle
from loopback import Answer, serve
from making import tokenizer
from tiny_model import SMOLLM2

import longrule
from longrule.api.entrants import entrants, entries_of
from longrule.runner import model, retries

SMALL = "--corpus builtin --tasks niah_single_1 --lengths 512,1k"
OPTIONS = {"corpus": "builtin", "tasks": "niah_single_1", "lengths": "512,1k", "progress": False}


def short_sighted(text):
    return {"content": needle(text) if len(text) < 2500 else "no"}


@pytest.fixture(autouse=True)
def tokenizer_loaded_once(monkeypatch):
    monkeypatch.setattr(model, "load_tokenizer", lambda name, _: tokenizer(name))


@pytest.fixture
def hosted(monkeypatch):
    """`hosted(label, flags, ...)` starts a mock. Its `entry` is the quoted model."""
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)
    with ExitStack() as stack:

        def start(label, flags="", **settings):
            server = ChatServer(**settings)
            server.url = stack.enter_context(serve(server)).url + "/v1"
            server.entry = f"openai:m --base-url {server.url} --tokenizer {SMOLLM2} --label {label} {flags}"
            return server

        yield start


def test_hosted_models_end_in_a_choice_and_a_page(cli, hosted):
    models = [
        hosted("short", "--price 0.1,0.4", message=short_sighted).entry,
        hosted("dear", "--price 10,30").entry,
        hosted("cheap", "--price 1,3").entry,
    ]
    done = cli(f"run {SMALL} --samples 20 --out out --json", *models)
    found = done.json
    assert done.code == 0 and found["threshold"] == 85
    assert [each["label"] for each in found["models"]] == ["short", "dear", "cheap"]
    rows = [(row["label"], row["effective_length"], row["avg"]) for row in found["ranking"]]
    assert rows == [("dear", 1024, 100), ("cheap", 1024, 100), ("short", 512, 50)]
    assert found["ranking"][0]["cost"] == pytest.approx(10 * found["ranking"][1]["cost"])
    assert [each["ahead"] for each in found["contrasts"]] == [[], ["dear"], ["cheap"]]
    assert found["advice"].startswith("Choose cheap for prompts up to 1K: it cannot be told apart")
    assert "Up to 512, short also passes" in found["advice"]
    assert cli("report out").code == 0
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert page.index("Choose cheap") < page.index("Best first") < page.index("<svg")


def test_one_threshold_holds_for_all_and_for_fail_under(cli):
    done = cli(f"run sim:512=50,1k=50 sim:perfect {SMALL} --samples 30 --fail-under 1k --json")
    assert done.json["models"][0]["threshold"] < 60
    assert [row["effective_length"] for row in done.json["ranking"]] == [1024, 0]
    assert done.code == 3 and "sim:512=50,1k=50: The effective length is 0" in done.err


def test_averages_cover_only_the_lengths_that_all_have(cli):
    found = cli(f"run {SMALL} --samples 4 --json sim:512=100,1k=0", "sim:perfect --window 600").json
    assert found["avg_lengths"] == [512] and [row["avg"] for row in found["ranking"]] == [100, 100]


@pytest.mark.parametrize("cap", ["--max-cost 0.25", "--max-tokens 60000"])
def test_a_cap_leaves_each_model_a_like_share(cli, hosted, cap):
    servers = hosted("dear", "--price 10,10"), hosted("cheap", "--price 1,1")
    line = f"run {SMALL} --samples 100 --reply-room 0 --no-first-check --json {cap}"
    done = cli(line, *(server.entry for server in servers))
    scored = [sum(cell["scored"] for cell in each["cells"]) for each in done.json["models"]]
    assert done.code == 1 and "its share of the limit" in done.err
    assert 10 < min(scored) <= max(scored) < 2 * min(scored)
    if "cost" in cap:
        assert 0.15 < sum(row["cost"] for row in done.json["ranking"]) <= 0.25
    else:
        assert sum(server.count(text) for server in servers for text in server.prompts) <= 60000


def test_the_question_and_the_dry_run_are_about_the_sum(cli, hosted):
    servers = [hosted(label, "--price 2000,2000") for label in "ab"]
    line, models = f"run {SMALL} --samples 2 --json", [server.entry for server in servers]
    ahead = cli(f"{line} --dry-run", *models).json
    assert ahead["cost"] == 2 * ahead["models"]["a"]["cost"] == pytest.approx(12.288)
    done = cli(line, *models)
    assert done.code == 2 and "may cost $12.29" in done.err
    assert not any(server.prompts for server in servers) and not Path("runs").exists()
    assert cli(f"{line} --yes", *models).code == 0


def test_a_cap_in_dollars_needs_every_servers_price(cli, hosted):
    line, server = f"run {SMALL} --samples 1 --max-cost 1 sim:perfect", hosted("a")
    assert "none is known for a" in cli(line, server.entry).err
    assert cli(line, f"{server.entry} --price 0,0").code == 0


def test_a_failure_loses_no_other_model(cli, hosted):
    locked = hosted("locked", fault=lambda call: Answer({"error": {"message": "bad key"}}, 401))
    done = cli(f"run {SMALL} --samples 2 --json", locked.entry, "sim:nonsense", "sim:perfect")
    assert done.code == 1 and [row["label"] for row in done.json["ranking"]] == ["sim:perfect"]
    assert [each["label"] for each in done.json["failed"]] == ["locked", "sim:nonsense"]


def test_searches_share_a_threshold_and_resume(cli):
    line = f"find sim:512=100,1k=20 sim:512=40,1k=40 sim:perfect {SMALL} --samples 40 --out out --json"
    done = cli(line)
    assert done.code == 0 and {each["threshold"] for each in done.json["models"]} == {85}
    assert [row["effective_length"] for row in done.json["ranking"]] == [1024, 512, 0]
    assert (done.json["rule"], done.json["base"]["score"]) == ("relative", 100)
    before = {path: path.read_bytes() for path in Path("out").rglob("records.jsonl")}
    assert cli(line).json["ranking"] == done.json["ranking"]
    assert before == {path: path.read_bytes() for path in before}


def test_a_models_list_of_one_gives_the_ranking_and_one_quoted_model_does_not(cli):
    Path("c.yaml").write_text("samples: 1\nmodels:\n  - {model: 'sim:perfect', label: only}\n")
    assert cli(f"run {SMALL} --config c.yaml --json").json["ranking"][0]["label"] == "only"
    assert cli(f"run {SMALL} --samples 1 --json", "sim:perfect --label x").json["label"] == "x"


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ("niah sim:perfect sim:decay", "Only `run` and `find`"),
        ("run sim:perfect sim:decay --label x", "label of its own"),
        ("run 'sim:perfect --label x' 'sim:decay --label x'", "Two models have the label"),
        ("run 'sim:decay --label x' 'sim:decay --label X' --tasks vt", "would share"),
        ("run 'sim:perfect --seed 1' sim:decay", "--seed holds for all"),
        ("run 'sim:perfect --json' sim:decay", "outside the quotes"),
        ("run sim:perfect sim:decay --shard 1/2", "Run each model alone"),
        ("run sim:perfect --header X-Key: SECRET/1", "belong to no option"),
    ],
)
def test_wrong_usage_is_explained(cli, models, message):
    done = cli(*shlex.split(models), "--corpus", "builtin", "--lengths", "1k", "--dry-run")
    assert done.code == 2 and message in done.err and "SECRET" not in done.err


def test_a_models_own_options_win_and_its_folder_stays_inside_out():
    given = [{"../a": {"model": "sim:perfect", "no_reasoning": True}}, "sim:decay", "sim:decay"]
    first, second, third = entrants(entries_of(given), {"reasoning": "64", "out": "out"})
    assert (first.options.thinking.mode, second.options.thinking.tokens) == ("off", 64)
    assert (second.label, third.label) == ("sim:decay #2", "sim:decay #3")
    assert first.options.out.parent == Path("out") and second.options.out != third.options.out


def test_python_takes_a_dict_of_functions_and_saves_nothing(cli):
    def broken(prompt):
        raise ValueError("oops")

    models = {"mute": lambda prompt: "no", "broken": broken, "reads": lambda prompt: needle(prompt)}
    ranked = longrule.run(models, SMOLLM2, samples=12, no_first_check=True, **OPTIONS)
    assert [place.label for place in ranked.ranking] == ["reads", "mute"] and not ranked.complete
    assert "oops" in ranked.failed[0].error and "choose reads" in str(ranked)
    with pytest.raises(longrule.LongruleError, match=r"has no result: .*oops"):
        ranked[ranked.failed[0].label]
    assert len(list(ranked["reads"].records())) == 24 and ranked["reads"].folder is None
    assert not Path("runs").exists()


def test_an_interrupt_starts_no_further_model(cli):
    asked = []

    def interrupted(prompt):
        raise KeyboardInterrupt

    models = {"a": "sim:perfect", "b": interrupted, "c": asked.append}
    ranked = longrule.run(models, SMOLLM2, samples=1, no_report=True, **OPTIONS)
    assert not asked and not ranked.complete and ranked["a"].complete


def test_a_command_for_one_run_names_the_runs_in_a_folder_of_several(cli):
    cli(f"run sim:perfect sim:decay {SMALL} --tokenizer {SMOLLM2} --samples 1 --out two")
    for command in "show", "score":
        error = cli(f"{command} two").err
        assert "holds a run for each model" in error
        assert cli(command, error.split()[-1].rstrip(".")).code == 0
