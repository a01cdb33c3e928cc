"""`gate`, on scripted models."""

import json
import re
import shlex

import pytest
from longrule_testing import FakeBackend
from making import tokenizer
from tiny_model import SMOLLM2

import longrule
from longrule.plugins import LongruleError, Reply, SampleError

SMALL = "--tasks niah_single_1 --lengths 256,384 --margin 10 --tolerance 5 --out out"


def answer(request):
    return Reply(request.sample.answers[0], prompt_tokens=request.sample.tokens)


def harmed(request):
    return Reply("no") if request.sample.key.length > 256 else answer(request)


@pytest.fixture
def models(monkeypatch):
    """`fake:NAME` replies as `models[NAME]` does, and `models.log` has each start, request and close."""

    class Models(dict):
        def __init__(self):
            super().__init__(base=answer, same=answer, harmed=harmed)
            self.log = []

        def asked(self, name):
            return [entry[1] for entry in self.log if entry[0] == name and not isinstance(entry[1], str)]

    table = Models()

    def complete(self, request):
        table.log.append((self.name, request.sample.key))
        return table[self.name](request)

    monkeypatch.setattr("longrule.runner.model.load_tokenizer", lambda name, _: tokenizer(name))
    monkeypatch.setattr(FakeBackend, "complete", complete)
    monkeypatch.setattr(FakeBackend, "start", lambda self, _: table.log.append((self.name, "start")))
    monkeypatch.setattr(FakeBackend, "close", lambda self: table.log.append((self.name, "close")))
    return table


def verdicts(outcome):
    return [[row["verdict"] for row in variant["lengths"]] for variant in outcome.json["variants"]]


def test_one_baseline_serves_several_variants_and_a_repeat_costs_nothing(cli, models, tmp_path):
    line = f"gate fake:base fake:same fake:harmed {SMALL}"
    ran = cli(f"{line} --json")
    assert (ran.code, verdicts(ran)) == (3, [["no worse"] * 2, ["no worse", "worse"]])
    assert [(v["verdict"], v["safe_up_to"]) for v in ran.json["variants"]] == [
        ("no worse", 384),
        ("worse", 256),
    ]
    assert {"baseline": "fake:base", "margin": 10, "tolerance": 5}.items() <= ran.json.items()
    worse = ran.json["variants"][1]["lengths"][1]
    assert worse["low"] <= worse["difference"] == -100 <= worse["high"] < -5
    assert len(models.asked("base")) == len(set(models.asked("base")))
    assert json.loads((tmp_path / "out/gate.json").read_text()) == ran.json

    loaded = set()
    for name, event in models.log:
        loaded = loaded | {name} if event == "start" else loaded - {name} if event == "close" else loaded
        assert len(loaded) <= 1
    assert sum(event == "start" for _, event in models.log) <= 6

    models.log.clear()
    again = cli(line)
    assert "fake:harmed is safe up to 256. At 384 it is 100.0 points worse" in again.out
    assert (again.code, [event for _, event in models.log if event != "close"]) == (3, [])
    alone = cli("score --json", ran.json["baseline_folder"]).json
    assert ([row["score"] for row in alone["lengths"]], "only a guide" in alone["warnings"][0]) == (
        [100, 100],
        True,
    )


def test_a_limit_is_no_pass_and_the_rest_gives_the_same_result(cli, models):
    line = f"gate fake:base fake:same {SMALL} --json"
    stopped = cli(f"{line} --max-tokens 5000")
    assert (stopped.code, stopped.json["variants"][0]["verdict"]) == (1, "undecided")
    assert "--max-tokens" in stopped.json["next_step"]
    assert sum(key.length for key in models.asked("base") + models.asked("same")) <= 5000 + 384
    resumed, whole = cli(line), cli(line.replace("out out", "out other"))
    assert (resumed.code, whole.code) == (0, 0)
    assert resumed.json["variants"][0]["lengths"] == whole.json["variants"][0]["lengths"]


def test_fail_fast(cli, models):
    ran = cli(f"gate fake:base fake:harmed {SMALL} --fail-fast --json")
    assert (ran.code, verdicts(ran), ran.json["variants"][0]["safe_up_to"]) == (
        3,
        [["undecided", "worse"]],
        0,
    )


def test_a_stored_baseline_is_only_read_and_the_command_that_extends_it_works(cli, models, tmp_path):
    assert (
        cli(
            "run fake:base --tasks niah_single_1 --lengths 256,384 --seed 7 --samples 9 --label f16 --out b"
        ).code
        == 0
    )
    before = {path: path.read_bytes() for path in (tmp_path / "b").iterdir()}
    line = "gate b fake:harmed --margin 10 --tolerance 5 --json"
    first = cli(line)
    assert (first.json["baseline"], verdicts(first)) == ("f16", [["undecided", "worse"]])
    assert {path: path.read_bytes() for path in (tmp_path / "b").iterdir()} == before
    extend(cli, first)
    second = cli(line)
    assert verdicts(second) == [["no worse", "worse"]], second.out
    assert "other problems than the baseline" in cli(f"{line} --seed 1 --out other").err


def extend(cli, outcome):
    ran = cli("run", *shlex.split(outcome.json["next_step"].splitlines()[-1])[2:])
    assert ran.code == 0, ran.err


@pytest.mark.parametrize("writer", ["gate fake:base fake:same", "find fake:base --threshold 50"])
def test_extending_one_length_of_a_gates_or_a_searchs_folder_drops_no_other(cli, models, writer):
    cli(f"{writer} --tasks niah_single_1 --lengths 256,384 --samples 9")
    line = "gate runs/fake-base fake:harmed --margin 10 --tolerance 5 --json"
    extend(cli, cli(f"{line} --lengths 256"))
    rows = cli(line).json["variants"][0]["lengths"]
    assert ([row["length"] for row in rows], rows[0]["verdict"]) == ([256, 384], "no worse")


def test_a_stored_baselines_failed_samples_are_asked_again(cli, models):
    def flaky(request):
        if request.sample.key.number % 2:
            raise SampleError("filtered", "Blocked.")
        return answer(request)

    models["base"] = flaky
    cli("run fake:base --tasks niah_single_1 --lengths 256 --samples 30 --out b")
    models["base"] = answer
    models["half"] = lambda request: Reply("no") if request.sample.key.number % 2 else answer(request)
    line = "gate b fake:half --margin 10 --tolerance 5 --json"
    extend(cli, cli(line))
    assert cli(line).code == 3


def test_the_extension_adds_a_task_beside_one_with_settings(cli, models):
    cli("run fake:base --tasks vt --set vt.num_hops=1 --lengths 768 --samples 1 --out b")
    line = "gate b fake:same --tasks niah_single_1 --margin 20 --tolerance 20 --json"
    extend(cli, cli(line))
    assert cli(line).code == 0


def test_the_extension_asks_for_no_more_questions_than_there_are(cli, models, tmp_path):
    rows = (f"Who keeps mill {i}?,Keeper{i}x,Keeper{i}x keeps mill {i}." for i in range(13))
    (tmp_path / "qa.csv").write_text("\n".join(["question,answer,document", *rows]))
    cli("run fake:base --qa qa.csv --lengths 256 --samples 2 --out b")
    line = "gate b fake:same --margin 20 --tolerance 20 --json"
    extend(cli, cli(line))
    assert cli(line).code == 0


def test_a_variant_that_is_asked_otherwise_is_named(cli, models):
    ran = cli(
        f"gate fake:base fake:same {SMALL} --samples 1 --json", "fake:same --reply-room 8 --label roomy"
    )
    (warning,) = (each for each in ran.json["warnings"] if "asked otherwise" in each)
    assert warning.startswith("roomy") and "--reply-room (0, now 8)" in warning


def test_a_failure_without_words_ends_its_length(cli, models):
    def mute(request):
        raise SampleError("out_of_memory", "")

    models["mute"] = mute
    assert verdicts(cli(f"gate fake:base fake:mute {SMALL} --json")) == [["undecided"] * 2]


def test_a_variant_may_not_write_into_the_stored_baseline(cli, models):
    cli("run fake:base --tasks niah_single_1 --lengths 256 --samples 1")
    assert "would be fake:base's folder too" in cli("gate runs/fake-base fake:base").err
    assert cli("gate runs/fake-base", "fake:base --label q4").code == 1


@pytest.mark.parametrize("lost_every", [3, 50])
def test_lost_samples_count_against_a_pass(cli, models, lost_every):
    def filtered(request):
        if request.sample.key.number % lost_every == 2:
            raise SampleError("filtered", "Blocked.")
        return answer(request)

    models["filtered"] = filtered
    ran = cli(f"gate fake:base fake:filtered {SMALL} --lengths 256 --json".replace("--lengths 256,384", ""))
    (row,) = ran.json["variants"][0]["lengths"]
    assert (ran.code, row["verdict"]) == ((1, "undecided") if lost_every == 3 else (0, "no worse"))
    assert 0 < row["lost"] <= 12


def test_one_failure_does_not_lose_the_others(cli, models, monkeypatch):
    def broken(request):
        raise LongruleError("The key was refused.")

    models["broken"] = broken
    ran = cli(
        f"gate fake:base fake:broken nope:x fake:same {SMALL} --json", "fake:same --window 300 --label short"
    )
    assert verdicts(ran) == [
        ["undecided"] * 2,
        ["undecided"] * 2,
        ["no worse"] * 2,
        ["no worse", "undecided"],
    ]
    assert (ran.code, ran.json["variants"][0]["error"]) == (1, "The key was refused.")
    assert "does not fit the window of short" in ran.json["variants"][3]["lengths"][1]["note"]


def test_servers_from_a_config_and_a_variant_that_finds_no_needle(cli, chat, tmp_path):
    good, bad = chat(), chat(lambda text: {"content": f"It is {len(text)}."})
    entries = [
        {"model": "openai:m", "label": name, "base-url": f"{each.url}/v1"}
        for name, each in (("f16", good), ("q2", bad))
    ]
    (tmp_path / "gate.yaml").write_text(json.dumps({"models": entries, "tokenizer": SMOLLM2, "price": "1,2"}))
    dry = cli(f"gate --config gate.yaml {SMALL} --dry-run --json")
    assert (dry.json["samples"], good.prompts, dry.json["cost"] > 0) == (2 * 2 * 50, [], True)
    ran = cli(f"gate --config gate.yaml {SMALL}")
    assert (ran.code, "q2 is worse than f16. At 256 it is 100.0 points worse" in ran.out) == (3, True)
    assert "found no needle" in ran.err
    assert sorted(path.name for path in (tmp_path / "out").iterdir() if path.is_dir()) == ["f16", "q2"]


def test_functions_from_python_and_the_task_to_blame(tmp_path, monkeypatch):
    def full(prompt):
        return " ".join(re.findall(r"is: ([\w-]+)\.", prompt))

    def digits(prompt):
        return " ".join(re.findall(r"is: (\d+)\.", prompt))

    monkeypatch.chdir(tmp_path)
    settings = {
        "tasks": "niah_single_1,niah_single_3",
        "corpus": "builtin",
        "lengths": 384,
        "progress": False,
    }
    result = longrule.gate(
        {"full": full, "digits": digits}, tokenizer=SMOLLM2, margin=10, tolerance=5, **settings
    )
    assert (result.verdict, result.variants[0].folder, list(tmp_path.glob("runs"))) == ("worse", None, [])
    assert "mostly on niah_single_3." in repr(result)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fake:base"], "at least one variant"),
        (["fake:base", "fake:same", "--threshold", "80"], "use --margin"),
        (["fake:base", "fake:same --seed 2"], "--seed holds for all"),
        (["fake:base --label b=+1", "fake:base --label b=-1"], "would be b=-1's folder too"),
        (["fake:base --label a", "fake:same --label a"], "Two models have the label"),
    ],
)
def test_refusals(cli, models, words, message):
    refused = cli("gate", *words)
    assert (refused.code, message in refused.err) == (2, True)
