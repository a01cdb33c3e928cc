"""What a terminal shows without --verbose."""

from pathlib import Path

import pytest

from longrule.cli.help import EXAMPLES
from longrule.reports import progress

LINE = "--corpus builtin --tasks niah_single_1,niah_multikey_2 --no-first-check --threshold 80"


def test_a_run_ends_with_its_answer_and_keeps_standing_caveats_for_verbose(cli):
    line = f"run sim:512=100,1k=0 {LINE} --lengths 512,1k --samples 30 --prefix user --out out"
    brief = cli(line, verbose=False)
    assert brief.out.splitlines()[-2:] == [
        "Effective length: 512",
        "At 1K it scores 0.0, under the threshold of 80.0; the weakest task is niah_single_1.",
    ]
    again, whole = cli("score out", verbose=False), cli("score out")
    assert ("answer prefix" in again.err, "answer prefix" in whole.err) == (False, True)
    assert ("Rule:" in again.out, "Rule:" in whole.out) == (False, True)
    assert "simulated" in again.err
    assert any(
        "answer prefix" in warning for warning in cli("score out --json", verbose=False).json["warnings"]
    )


def test_six_lengths_fit_80_columns_and_few_samples_are_told(cli):
    out = cli(f"run sim:100 {LINE} --lengths 512,600,700,800,900,1k --samples 1", verbose=False).out
    table, answer = out.split("\n\n")[0], out.split("\n\n")[-1]
    assert (max(map(len, table.splitlines())) <= 80, table.count("mean")) == (True, 1)
    assert "raise --samples" in answer


@pytest.mark.parametrize("name", EXAMPLES)
def test_help_is_short_and_help_all_is_whole(cli, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "80")
    short, whole = cli(f"{name} --help").out, cli(f"{name} --help-all").out
    assert len(short.splitlines()) <= 55
    assert short.index("Examples:") < short.index("  --out")
    assert ("--gpus-per-worker" in short, "--gpus-per-worker" in whole) == (False, True)
    flags = {word for example in EXAMPLES[name] for word in example.split() if word.startswith("--")}
    assert all(flag in whole for flag in flags)


def test_find_and_gate_show_the_answer_so_far(cli, monkeypatch):
    monkeypatch.setattr(progress, "_LOG_SECONDS", -1)
    monkeypatch.setattr("longrule.experiments.search.schedule._SAVE_SECONDS", -1)
    found = cli(f"find sim:512=100,1k=0 {LINE} --lengths 512,1k --price 1,1").err
    assert ("So far about" in found, ") spent" in found) == (True, True)
    tasks = LINE.removesuffix(" --threshold 80")
    gated = cli(f"gate sim:100 sim:512=100,1k=0 {tasks} --lengths 512,1k --margin 10 --tolerance 5").err
    assert ("is worse at 1K" in gated, "tokens spent" in gated) == (True, True)


def test_a_terminal_breaks_warnings_between_words_and_a_log_does_not(capsys, monkeypatch):
    path = "runs/" + "a-long-name-" * 8
    text = f"{'several words ' * 12}{path}"
    progress.ConsoleEvents().warn(text)
    assert capsys.readouterr().err == f"warning: {text}\n"
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "NO_COLOR": "1", "COLUMNS": "80"}.items():
        monkeypatch.setenv(name, value)
    progress.ConsoleEvents().warn(text)
    *lines, last = capsys.readouterr().err.splitlines()
    assert (len(lines), max(map(len, lines)) <= 80, last.strip()) == (3, True, path)


def test_the_time_left_waits_for_the_warm_up(capsys, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    events = progress.ConsoleEvents()
    for now[0], samples in ((40, 0), (41, 1), (100, 10)):
        events.progress(samples, samples, 100 - samples)
    assert capsys.readouterr().err.splitlines() == [
        "1%: 1 sample done",
        "10%: 10 samples done, about 9 min left",
    ]


def test_a_ranking_has_no_warning_about_a_threshold_that_it_replaced(cli):
    flags = "--corpus builtin --tasks niah_single_1 --lengths 512,1k --samples 20 --no-first-check"
    warning = "keeping 85% of it"
    assert warning in cli(f"run sim:20 {flags}").err
    both = f"run sim:100 sim:20 {flags} --out both"
    assert warning not in cli(both, report=True).err
    assert warning not in Path("both/report.html").read_text(encoding="utf-8")
    assert cli(both).err.startswith("Nothing to run: all 80 samples are done.")


def test_compare_ends_with_its_verdict(cli):
    for score in (100, 0):
        cli(f"run sim:{score} {LINE} --lengths 512 --samples 10 --out {score}")
    assert cli("compare 100 0").out.splitlines()[-1] == "B is worse at 512."
