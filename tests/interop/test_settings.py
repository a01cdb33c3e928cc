"""`--config` and `--tasks-file`."""

from pathlib import Path

import pytest
from foreign_files import SAVED, predictions, refused, rows_of, scores, write, write_rows
from tiny_model import SMOLLM2

from longrule.cli.config import Given
from longrule.core.options import RunOptions
from longrule.interop.task_file import no_corpora, read_task_file
from longrule.readers.settings import read_settings
from longrule.tasks.suites import named_tasks

YAML = "model: sim:perfect\ntasks: [vt, fwe]\nlengths: 1k,2k\nlabel: café\nset:\n  vt:\n    num_hops: 2\n"
TOML = 'model = "sim:perfect"\ntasks = ["vt", "fwe"]\nlengths = ["1k", 2048]\nlabel = "café"\nset.vt.num_hops = 2\n'
OPTIONS = RunOptions.parse(tasks="vt,fwe", lengths="1k,2k", label="café", set="vt.num_hops=2")
TYPED = {
    "comments": lambda text: ("# mine\n" + text.replace("\n", "\t# why\n")).encode(),
    "tabs": lambda text: text.replace("  ", "\t").replace(": ", ":\t").encode(),
    "no-break spaces": lambda text: text.replace("  ", "\xa0\xa0").replace(": ", ":\xa0").encode(),
}
TASKS = """\
niah_single_1:
  task: niah
  args: {type_haystack: repeat, type_needle_k: words, type_needle_v: numbers, num_needle_k: 1}
vt:
  task: variable_tracking
  args: {num_chains: 1, num_hops: 2}
two_values:
  task: niah
  args: {type_haystack: noise, num_needle_v: 2}
"""


@pytest.mark.parametrize("form", SAVED | TYPED)
@pytest.mark.parametrize(("name", "text"), [("c.yaml", YAML), ("c.toml", TOML)], ids=["yaml", "toml"])
def test_a_config_as_people_save_it(tmp_path, name, text, form):
    given = Given(write(tmp_path / name, (SAVED | TYPED)[form](text)), [RunOptions])
    assert (given.model, given.options(RunOptions)) == ("sim:perfect", OPTIONS)


def test_a_turkish_config_saved_on_windows(tmp_path):
    config = write(tmp_path / "c.yaml", "needle: saksının altında\r\n".encode("cp1254"))  # noqa: RUF001
    assert [setting.value for setting in read_settings(config)] == ["saksının altında"]  # noqa: RUF001


def test_values_stay_as_they_were_typed(tmp_path):
    options = Given(write(tmp_path / "c.yaml", "label: no\nseed: 010\n"), [RunOptions]).options(RunOptions)
    assert (options.label, options.seed) == ("no", 10)
    tabbed = write(tmp_path / "c.yaml", 'label:\t"a,\tb"\n')
    assert Given(tabbed, [RunOptions]).options(RunOptions).label == "a,\tb"


def test_flags_win_and_paths_start_at_the_file(cli):
    write("jobs/c.yaml", YAML + "samples: 9\nout: here\nthreshold: 50\n")
    result = cli("run --config jobs/c.yaml --samples 1 --tasks vt --rule relative --json")
    assert (scores(result), result.json["rule"]) == ({("vt", 1024): 100, ("vt", 2048): 100}, "relative")
    assert [len(row["answers"]) for row in rows_of("jobs/here/records.jsonl")] == [3, 3]


@pytest.mark.parametrize(
    ("command", "text", "words"),
    [
        ("generate", f"tokenizer: {SMOLLM2}\ntasks: vt\nformat: kvpress\nsamples: 3", "3 prompts"),
        ("find", "model: sim:perfect\ntasks: vt\nthreshold: 80", "tokens"),
        ("niah", "model: sim:perfect\ncorpus: builtin\ndepths: [0, 50, 100]\nrepeats: 2", "6 samples"),
        ("sweep", "model: sim:perfect\nvary: vt.num_hops=1,2\nsamples: 2", "4 samples"),
    ],
    ids=["generate", "find", "niah", "sweep"],
)
def test_other_commands_take_a_config(cli, command, text, words):
    write("c.yaml", f"{text}\nlengths: 1k\ndry-run: true\n")
    result = cli(f"{command} --config c.yaml")
    assert result.code == 0 and words in result.out


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
REFUSED = {
    "line 2: There is no setting 'sampels'. Did you mean 'samples'?": "seed: 1\nsampels: 3",
    "line 2: samples: ": "seed: 1\nsamples: many",
    "line 2: 'seed' is there twice": "seed: 1\nseed: 2",
    "line 2: 'dry-run' is there twice": "dry_run: true\ndry-run: false",
    "line 1: not plain YAML": "seed: !!python/object/apply:os.mkdir [made]",
    "end the name of a TOML file": "seed = 1",
    "nested over 100 levels": "seed: " + "[" * 10**4,
    "over 20,000 values": ALIASES,
    "over the limit of 262,144 bytes": "#" * 2**19,
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_wrong_config_is_refused(cli, words):
    write("c.yaml", REFUSED[words])
    assert refused(cli("run sim:perfect --config c.yaml"), "c.yaml", words) and not Path("made").exists()


@pytest.mark.parametrize("text", ["a = " + "[" * 10**4, "a." * 10**4 + "b = 1"], ids=["lists", "keys"])
def test_deep_toml_is_refused(cli, text):
    write("c.toml", text)
    assert refused(cli("run sim:perfect --config c.toml"), "nested over 100 levels")


def test_a_task_file_runs_its_tasks(cli):
    write("synthetic.yaml", TASKS)
    result = cli("run sim:perfect --tasks-file synthetic.yaml --lengths 1k --samples 1 --out o --json")
    assert scores(result) == {(task, 1024): 100 for task in ("niah_single_1", "vt", "two_values")}
    answers = {row["task"]: len(row["answers"]) for row in rows_of("o/records.jsonl")}
    assert answers == {"niah_single_1": 1, "vt": 3, "two_values": 2}
    assert "vt was changed (num_hops=2)" in result.err and "niah_single_1 was" not in result.err


def test_one_line_indented_by_a_tab(tmp_path):
    clean = read_task_file(write(tmp_path / "s.yaml", TASKS))
    assert read_task_file(write(tmp_path / "s.yaml", TASKS.replace("  task", "\ttask", 1))) == clean
    assert clean["niah_single_1"].entry(no_corpora()) == named_tasks()["niah_single_1"].entry(no_corpora())


def test_a_task_file_gives_the_metric_of_custom_predictions(cli):
    write("s.yaml", TASKS)
    write_rows("m/4096/pred/two_values.jsonl", predictions(0, pred="a", outputs=["a", "b"]))
    assert refused(cli("score m"), "--tasks-file")
    assert scores(cli("score m --tasks-file s.yaml --json")) == {("two_values", 4096): 50}


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("a: {task: naih}", "Did you mean 'niah'?"),
        ("a: {task: variable_tracking, args: {num_hop: 2}}", "num_hops"),
        ("a: {task: niah, arg: {}}", "Did you mean 'args'?"),
        ("../a: {task: niah}", "cannot name a task"),
    ],
)
def test_a_wrong_task_is_named_by_its_line(cli, entry, words):
    write("s.yaml", TASKS + entry)
    assert refused(cli("run sim:perfect --tasks-file s.yaml"), "s.yaml, line 10", words)


def test_set_replaces_only_the_settings_that_it_names(tmp_path):
    config = write(tmp_path / "c.yaml", "set:\n  vt: {num_hops: 2, num_chains: 3}\n")
    given = Given(config, [RunOptions], RunOptions.parse(set="vt.num_hops=8"))
    assert given.options(RunOptions).set == ("vt.num_chains=3", "vt.num_hops=8")


def test_only_the_entries_that_are_asked_for_must_be_known(cli):
    write("m/synthetic.yaml", TASKS + "my_puzzle:\n  task: puzzle_of_my_fork\n  args: {pieces: 3}\n")
    run = "run sim:perfect --tasks-file m/synthetic.yaml --lengths 1k --samples 1 --json"
    assert scores(cli(f"{run} --tasks vt")) == {("vt", 1024): 100}
    assert refused(cli(run), "puzzle_of_my_fork") and refused(cli(f"{run} --tasks my_puzzle"), "line")
    write_rows("m/4096/pred/two_values.jsonl", predictions(0, pred="a", outputs=["a", "b"]))
    assert scores(cli("score m --json")) == {("two_values", 4096): 50}
    write_rows("m/4096/pred/my_puzzle.jsonl", predictions(1))
    assert refused(cli("score m"), "puzzle_of_my_fork")
