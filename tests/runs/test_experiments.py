"""A kind of experiment is one file, and the run loop treats all kinds alike."""

import json
import sys

import pytest
from tiny_model import SMOLLM2

import longrule
from longrule import cli as commands
from longrule import experiments
from longrule.experiments import Experiment
from longrule.plugins import BackendSettings

SIM = "sim:perfect --corpus builtin --tasks vt --lengths 768,1k --out out"
EXPERIMENT = '''
from longrule.core.options import Options
from longrule.core.samples import Key
from longrule.experiments.base import OWN_TASKS
from longrule.experiments.grid import Grid
from longrule.runner.schedule import Schedule
from longrule.tasks.suites import select


class Patience(Options):
    misses: int = 1


class Climb(Schedule):
    def __init__(self, session, misses):
        self.keys = [Key("vt", n, 0) for n in session.plan.lengths if Key("vt", n, 0) not in session.done]
        self.misses = misses

    def pending(self):
        return bool(self.keys)

    def next(self):
        return self.keys.pop(0) if self.keys and self.misses else None

    def finished(self, record):
        self.misses -= record.answers[0] not in record.reply


class Ladder(Grid):
    """One sample a length, until the model has missed a few."""

    stored_as, settings_type, refused, usual_samples = "ladder", Patience, OWN_TASKS, 1

    def tasks(self):
        return select("ruler", ["vt"])

    def schedule(self, session, events):
        return Climb(session, self.settings.misses)

    @classmethod
    def summarise(cls, manifest, records, rules):
        run = super().summarise(manifest, records, rules)
        run.summary.warnings.append(f"Climbed {sum(cell.scored for cell in run.summary.cells)} rungs.")
        return run
'''
COMMAND = """
from longrule.cli.measuring import Flags, ModelName, measure


def ladder(model: ModelName = None, /, *, misses: int = 0, shared: Flags = None) -> int:
    from longrule.experiments.ladder import Ladder

    return measure(Ladder, [model], shared, misses=misses)
"""


@pytest.fixture
def ladder(monkeypatch, tmp_path):
    for package, source in (experiments, EXPERIMENT), (commands, COMMAND):
        (folder := tmp_path / package.__name__).mkdir()
        (folder / "ladder.py").write_text(source)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(folder)])
    monkeypatch.setitem(commands.COMMANDS, "ladder", "Climb.")
    yield
    Experiment.kinds[:] = [kind for kind in Experiment.kinds if kind.stored_as != "ladder"]
    for name in "longrule.experiments.ladder", "longrule.cli.ladder":
        del sys.modules[name]


def test_a_new_kind_needs_one_file_and_its_command(cli, ladder, tmp_path):
    line = "ladder sim:768=100,1k=0 --lengths 768,1k,2k,4k --misses 2"
    assert cli(f"{line} --dry-run --json").json["samples"] == 4
    ran = cli(f"{line} --json")
    assert [row["score"] for row in ran.json["lengths"]] == [100, 0, 0, None]
    (folder,) = (tmp_path / "runs").iterdir()
    assert folder.name.endswith("-ladder")
    assert "Climbed 3 rungs." in cli("score --json", folder).json["warnings"]
    assert "Climbed 3 rungs." in (folder / "report.html").read_text()
    assert "Climbed 4 rungs." in cli(line).err
    assert "Drop --tasks-file" in cli(f"{line} --tasks-file x").err


def test_a_grid_that_a_search_has_paid_for_can_be_exported_and_compared(cli, tmp_path):
    assert cli(f"find {SIM} --threshold 50").code == 0
    records = (tmp_path / "out/records.jsonl").read_bytes()
    assert "Nothing to run" in cli(f"run {SIM} --samples 1").err
    assert (tmp_path / "out/records.jsonl").read_bytes() == records
    assert cli("export out --out exported").code == 0
    assert cli("compare out out --json").json["pairs"] == 2


def test_a_dry_run_agrees_with_its_run_on_few_questions(cli, tmp_path):
    rows = [
        {"question": f"Who has key {n}?", "answer": f"Ada{n}", "context": f"Ada{n} has key {n}."}
        for n in range(30)
    ]
    (tmp_path / "qa.jsonl").write_text("\n".join(map(json.dumps, rows)))
    line = "find sim:perfect --qa qa.jsonl --lengths 256,300 --threshold 50"
    assert cli(f"{line} --dry-run --json").json["samples"] == 60
    assert cli(line).code == 0
    assert cli(f"generate --qa qa.jsonl --lengths 256 --tokenizer {SMOLLM2} --json").json["samples"] == 30


@pytest.mark.parametrize("dry", ["", "--dry-run"])
def test_a_search_refuses_no_context_from_a_config(cli, tmp_path, dry):
    (tmp_path / "c.yaml").write_text("no-context: true")
    refused = cli(f"find sim:perfect --corpus builtin --config c.yaml {dry}")
    assert refused.code == 2
    assert "Drop --no-context" in refused.err


def test_a_huge_forecast_is_counted_and_not_listed(cli, monkeypatch):
    monkeypatch.delattr("longrule.runner.plan.Plan.order")
    line = "run sim:perfect --tasks vt --samples 1000000 --dry-run --json"
    assert cli(line).json["samples"] == 6_000_000
    assert sum(cli(f"{line} --shard {n}/3").json["samples"] for n in range(3)) == 6_000_000


def test_a_length_that_would_fill_the_memory_is_refused(cli, monkeypatch):
    monkeypatch.setattr("os.sysconf", {"SC_PAGE_SIZE": 4096, "SC_PHYS_PAGES": 2**21}.get)
    line = "run sim:perfect --tasks vt --samples 1 --dry-run --lengths"
    refused, large = cli(line, "128m"), cli(line, "32m")
    assert (refused.code, large.code) == (2, 0)
    assert "this machine has 8" in refused.err
    assert "GiB of memory" in large.err


FAKE = "run fake:m --tasks niah_single_1 --lengths 512 --samples 1 --out out --json"


def test_a_plugin_back_end_takes_dtype_and_the_run_records_it(cli, fake):
    ran = cli(f"{FAKE} --dtype float16")
    assert ran.json["protocol"]["build"]["dtype"] == "float16"
    assert "does not say whether it applies --dtype" in ran.err
    assert "--dtype (float16, now bfloat16)" in cli(f"{FAKE} --dtype bfloat16").err
    fake(accepts=("dtype",))
    assert cli(f"{FAKE} --dtype float16").code == 0
    assert "--yarn has no effect on fake: models" in cli(f"{FAKE} --yarn 2").err


def test_a_plugin_back_end_declares_options_of_its_own(cli, fake):
    class Settings(BackendSettings):
        bits: int = 16

    assert "no options of its own" in cli(f"{FAKE} --option bits=4").err
    fake(settings_type=Settings)
    assert "Did you mean 'bits'" in cli(f"{FAKE} --option bit=4").err
    assert "--option bits=VALUE" in cli(f"{FAKE} --option bits=few").err
    assert cli(f"{FAKE} --option bits=4").json["protocol"]["build"]["bits"] == 4
    assert "bits (4, now 8)" in cli(f"{FAKE} --option bits=8").err


@pytest.mark.parametrize("own", [{}, {"settings": {"bits": 4}}])
@pytest.mark.parametrize("servers", ["", "--base-url http://127.0.0.1:1 --base-url http://127.0.0.1:2"])
def test_a_plugin_back_end_may_skip_the_base_init_and_have_its_own_settings(cli, fake, own, servers):
    fake(__init__=lambda self, name, options: vars(self).update(name=name, options=options, **own))
    assert cli(f"{FAKE} {servers} --dry-run").code == 0
    assert "no options of its own" in cli(f"{FAKE} {servers} --option bits=4").err


@pytest.mark.parametrize(
    ("body", "greedy"),
    [
        ({"frequency_penalty": None, "presence_penalty": None}, True),
        ({"temperature": 0.0, "top_k": 1}, True),
        ({"temperature": None}, False),
        ({"generationConfig": {"presencePenalty": 0.5}}, False),
    ],
)
def test_only_sampling_makes_a_run_not_greedy(cli, body, greedy):
    protocol = cli(f"run {SIM} --dry-run --json --extra-body", json.dumps(body)).json["protocol"]
    assert protocol["decoding"]["greedy"] is greedy


@pytest.mark.parametrize("name", ["label", "out"])
def test_text_that_is_not_utf_8_gets_a_message(cli, name):
    refused = cli(f"run sim:perfect --{name}", "caf\udce9")
    assert (refused.code, "is not UTF-8" in refused.err) == (2, True)
    with pytest.raises(longrule.UsageError, match="not UTF-8"):
        longrule.run("sim:perfect", **{name: "caf\udce9"})


def test_a_closed_output_gets_a_message(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        closed = cli("tasks")
    assert (closed.code, "output is closed" in closed.err) == (2, True)
