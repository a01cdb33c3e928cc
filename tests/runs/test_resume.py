import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from longrule_testing import read_needles

from longrule.core.backend import Reply
from longrule.store import RunWriter, read_records

RUN = "run fake:m --out out --tasks niah_single_1,vt --lengths 1k"
RECORDS = Path("out/records.jsonl")


def keys():
    return [record.key for record in read_records(Path("out"))]


def start(line, **more):
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1] / "plugin")}
    command = [sys.executable, "-m", "longrule", *line.split(), "--no-report"]
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **more
    )


def test_more_samples_tasks_and_lengths_extend_a_run(cli, fake):
    first = fake()
    cli(RUN + " --samples 2")
    second = fake()
    assert cli("run fake:m --out out --tasks niah_single_1,vt,fwe --lengths 1k,2k --samples 3").code == 0
    assert (len(second), len(set(keys())), len(keys())) == (14, 18, 18)
    whole = fake()
    cli("run fake:m --out whole --tasks niah_single_1,vt,fwe --lengths 1k,2k --samples 3")
    assert sorted(r.text for r in whole) == sorted(r.text for r in first + second)
    again = fake()
    assert (len(cli(RUN + " --samples 1 --json").json["cells"]), again) == (2, [])
    assert [cell["scored"] for cell in cli("score out --json").json["cells"]] == [3] * 6


def test_an_interrupted_run_is_a_fair_smaller_run(cli, fake):
    def reply(request):
        if len(requests) > 8:
            raise KeyboardInterrupt
        return read_needles(request)

    requests = fake(reply)
    result = cli(RUN + ",2k --samples 50 --json --no-first-check")
    assert (result.code, [cell["scored"] for cell in result.json["cells"]]) == (1, [2] * 4)
    assert "8 of 200 samples scored" in result.json["partial"]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_process_loses_nothing(cli, stop):
    line = "run fake:slow --tasks niah_single_1 --lengths 512 --samples 60 --json --out "
    process = start(line + "out", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while process.poll() is None and not (RECORDS.exists() and RECORDS.read_bytes().count(b"\n") > 2):
        time.sleep(0.01)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    before = RECORDS.read_bytes()
    assert cli(line + "out").code == 0
    assert RECORDS.read_bytes().startswith(before)
    assert [key.number for key in keys()] == list(range(60))
    # The other process, with its own hash seed, made the same prompt as this one.
    assert cli("show out").code == 0


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ("--seed 1", "--seed (0, now 1)"),
        ("--prefix user", "--prefix (assistant, now user)"),
        ("--prompt base", "--prompt (chat, now base)"),
        ("--set vt.num_hops=2", "num_hops (4, now 2)"),
    ],
)
def test_a_changed_setting_is_refused_by_name(cli, change, name):
    cli(RUN + " --samples 1")
    before = RECORDS.read_bytes(), Path("out/run.json").read_bytes()
    result = cli(f"{RUN} --samples 2 {change}")
    assert (result.code, name in result.err) == (2, True)
    assert (RECORDS.read_bytes(), Path("out/run.json").read_bytes()) == before


def test_another_build_or_corpus_is_refused(cli, fake):
    line = "run fake:m --out out --tasks niah_single_2 --lengths 1k --samples 1 --corpus builtin"
    cli(line)
    Path("book.txt").write_text("Words of my own. " * 100)
    assert "the essays corpus" in cli(line + " --haystack book.txt").err
    fake(build={"revision": None, "dtype": "float16"})
    assert "--dtype" in cli(line).err


def test_old_failures_do_not_block_new_samples(cli, fake):
    fake(lambda request: Reply(request.text) if "VAR" in request.text else read_needles(request))
    cli(RUN + " --samples 3")
    assert [cell["scored"] for cell in cli(RUN + " --samples 6 --json").json["cells"]] == [6, 0]


def test_a_command_that_runs_nothing_changes_nothing(cli):
    cli(RUN + " --samples 1")
    before = Path("out/run.json").read_bytes()
    assert cli(RUN + " --samples 1 --threshold 10 --set vt.num_hops=4").code == 0
    assert Path("out/run.json").read_bytes() == before


def test_another_programs_run_json_is_left_alone(cli):
    Path("out").mkdir()
    Path("out/run.json").write_text('{"mine": 1}')
    assert (cli(RUN).code, Path("out/run.json").read_text()) == (2, '{"mine": 1}')


def test_a_second_process_is_refused(cli):
    with RunWriter(Path("out")):
        result = cli(RUN + " --samples 1")
    assert (result.code, "Another longrule process" in result.err) == (1, True)


def test_a_full_disk_is_a_clear_error_and_the_run_goes_on_later(cli):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    process = start(RUN + " --samples 15", preexec_fn=limit_files)
    error = process.communicate()[1]
    assert (process.returncode, "The disk is full" in error, "Traceback" in error) == (1, True, False)
    assert 0 < len(keys()) < 30
    assert (cli(RUN + " --samples 15").code, len(keys()), len(set(keys()))) == (0, 30, 30)


@pytest.mark.parametrize(
    ("resave", "redone"),
    [
        (lambda text: text[:-30].encode(), 1),
        (lambda text: text[:-1].encode(), 0),
        (lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"), 0),
        (lambda text: text.encode("utf-16"), 0),
        (lambda text: (text + text).encode(), 0),
    ],
)
def test_records_cut_short_or_saved_again(cli, fake, resave, redone):
    cli(RUN + " --samples 2")
    RECORDS.write_bytes(resave(RECORDS.read_text()))
    assert sum(cell["scored"] for cell in cli("score out --json").json["cells"]) == 4 - redone
    requests = fake()
    assert (cli(RUN + " --samples 3").code, len(requests), len(set(keys()))) == (0, 2 + redone, 6)


def test_damage_is_named(cli):
    cli(RUN + " --samples 1")
    RECORDS.write_text('{"task": \n' + RECORDS.read_text())
    assert "line 1" in cli("score out").err
    manifest = json.loads(Path("out/run.json").read_text())
    Path("out/run.json").write_text(json.dumps({**manifest, "grid": {"other": {"1024": 1}}}))
    assert "run.json is damaged" in cli("score out").err
    Path("out/run.json").write_text(json.dumps({**manifest, "format": 99}))
    assert "newer longrule" in cli("score out").err
