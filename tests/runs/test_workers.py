"""On a real Ray cluster, which each command starts on loopback."""

import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from zlib import crc32

import psutil
import pytest
import tiny_model
from chat_server import ChatServer, needle
from loopback import Answer, serve
from tiny_model import SMOLLM2

from longrule import store
from longrule.runner.probe import PROMPTS

RECORDS = Path("out/records.jsonl")


def start(line):
    command = [sys.executable, "-m", "longrule", *line.split(), "--json", "--no-report", "--out", "out"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    out, err = process.communicate(timeout=300)
    assert process.returncode == 0 and "Traceback" not in err, err
    return json.loads(out), err


def wait_for(condition, process=None):
    deadline = time.monotonic() + 300
    while not condition():
        assert process is None or process.poll() is None, process.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.02)


def workers(process):
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            found += [child] * " ".join(child.cmdline()).startswith("ray::Replica")
    return found


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def scored(folder):
    records = store.read_records(Path(folder))
    return sorted((r.key, r.prompt_sha256, r.reply, r.cost) for r in records if not r.problem)


def test_a_killed_worker_and_a_killed_driver_lose_nothing(cli):
    gate, held, calls = threading.Event(), [], []

    def fault(call):
        if call.body["messages"][0]["content"] in PROMPTS:
            return None
        calls.append(call)
        if len(calls) == 9:
            return Answer({"error": {"message": "oops"}}, 500)
        if len(calls) >= limit:
            held.append(call)
            gate.wait()
        return None

    model = ChatServer(
        lambda text: {"content": needle(text) if crc32(text.encode()) % 3 else "no"}, fault=fault
    )
    with serve(model) as server:
        line = (
            f"run openai:m --base-url {server.url}/v1 --tokenizer {SMOLLM2} --tasks niah_single_1,vt "
            "--lengths 1k --samples 20 --concurrency 1 --price 1,1 --no-first-check"
        )
        limit = 15
        driver = start(f"{line} --workers 2")
        wait_for(lambda: len(held) == 2, driver)
        first, second = workers(driver)
        first.kill()
        # Only a replacement can send a third request, as the other worker is still held.
        wait_for(lambda: len(held) == 3, driver)
        cluster = psutil.Process(driver.pid).children(recursive=True)
        driver.kill()
        driver.wait()
        wait_for(lambda: not is_alive(second))
        for process in filter(is_alive, cluster):  # Ray's idle agents outlive it by minutes
            with suppress(psutil.NoSuchProcess):
                process.kill()
        gate.set()
        before = RECORDS.read_bytes()
        result, _ = finish(start(f"{line} --workers 2"))
        single = cli(f"{line} --out single --json").json
    assert before and RECORDS.read_bytes().startswith(before)
    assert scored("out") == scored("single")
    assert result["cells"] == single["cells"] and 0 < single["avg"] < 100


def test_replicas_of_a_local_model_give_its_replies_although_one_is_killed(cli):
    tiny_model.build(Path("tiny"))
    line = "run ./tiny --tasks niah_multikey_2 --lengths 400 --share 3 --samples 12"
    driver = start(f"{line} --workers 2")
    wait_for(lambda: RECORDS.exists() and RECORDS.stat().st_size, driver)
    workers(driver)[0].kill()
    result, err = finish(driver)
    assert cli(f"{line} --out single").code == 0
    assert scored("out") == scored("single") and "was lost" in err
    assert result["usage"][0]["cached_tokens"] > 1000


@pytest.mark.skipif(Path("/dev/nvidia0").exists(), reason="needs a machine without GPUs")
@pytest.mark.usefixtures("cli")
def test_more_gpus_than_there_are_is_refused():
    process = start("run sim:perfect --workers 2 --gpus-per-worker 2")
    assert "need 4 GPUs" in process.communicate()[1] and process.returncode == 2


def test_a_dry_run_starts_no_cluster_and_a_missing_ray_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    line = "run sim:perfect --tasks vt --lengths 1k --workers 2"
    assert cli(f"{line} --dry-run").code == 0
    assert '".[ray]"' in cli(line).err
