"""A run against a mock server with 20% faults, killed three times, beside a clean run.

It fails unless no sample is lost, none is recorded twice, and the scores are the same.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from chat_server import ChatServer, needle
from loopback import Answer, serve
from tiny_model import SMOLLM2

TASKS = "niah_single_1,niah_single_2,niah_multikey_1,niah_multikey_2,niah_multikey_3"
SAMPLES = 5000
TIMEOUT = 2


def reply(text):
    """Wrong for a fixed third of the prompts, so that equal scores mean something."""
    return {"content": needle(text) if zlib.crc32(text.encode()) % 3 else "no idea"}


def faulty(counts):
    rng = random.Random(0)
    faults = {
        "429": Answer({"error": {"message": "slow down"}}, 429, {"Retry-After": 1}),
        "500": Answer({"error": {"message": "oops"}}, 500),
        "dropped": Answer(None),
        "broken JSON": Answer(b'{"choices": [{"mess'),
        "stall": Answer(None),
    }

    def fault(call):
        kind = rng.choice(list(faults)) if rng.random() < 0.2 else "none"
        counts[kind] += 1
        if kind == "stall":
            time.sleep(TIMEOUT + 1)
        return faults.get(kind)

    return fault


def run(url, folder, samples, kill_at=None):
    """The result and the peak memory in MB; None if it was killed."""
    flags = (
        f"run openai:m --base-url {url}/v1 --tokenizer {SMOLLM2} --corpus builtin --tasks {TASKS} --lengths 400,512 "
        f"--samples {samples // 10} --concurrency 64 --timeout {TIMEOUT} --retries 10 --out {folder} --json --no-report"
    )
    records = folder / "records.jsonl"
    command = [sys.executable, "-m", "longrule", *flags.split()]
    with folder.with_suffix(".json").open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
    if kill_at:
        while process.poll() is None and not (
            records.exists() and records.read_bytes().count(b"\n") >= kill_at
        ):
            time.sleep(0.2)
        process.kill()
        assert process.wait() == -9, "the run ended before it could be killed"
        return None
    peak = 0
    # Sampled, because the kernel's own peak for a child starts from its parent's.
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, psutil.Process(process.pid).memory_info().rss)
        time.sleep(0.2)
    return json.loads(folder.with_suffix(".json").read_text()), peak / 2**20


def main():
    counts = Counter()
    with tempfile.TemporaryDirectory() as work:
        with serve(ChatServer(reply), keep_calls=False) as server:
            _, small_memory = run(server.url, Path(work, "small"), SAMPLES // 10)
            clean, memory = run(server.url, Path(work, "clean"), SAMPLES)
        with serve(ChatServer(reply, fault=faulty(counts)), keep_calls=False) as server:
            for share in (0.25, 0.5, 0.75):
                run(server.url, Path(work, "rough"), SAMPLES, kill_at=share * SAMPLES)
            rough, _ = run(server.url, Path(work, "rough"), SAMPLES)
        rows = map(json.loads, Path(work, "rough", "records.jsonl").read_text().splitlines())
        keys = Counter((row["task"], row["length"], row["index"]) for row in rows if "problem" not in row)
    lost, twice, same = SAMPLES - len(keys), keys.total() - len(keys), rough["cells"] == clean["cells"]
    print(f"{counts.total():,} requests, {1 - counts['none'] / counts.total():.1%} faults: {dict(counts)}")
    print(f"3 kills; {len(keys):,} samples scored, {lost} lost, {twice} recorded twice")
    print(f"every cell equal to the clean run's: {same} (Avg {rough['avg']:.2f} and {clean['avg']:.2f})")
    print(
        f"peak memory: {small_memory:.0f} MB for {SAMPLES // 10:,} samples, {memory:.0f} MB for {SAMPLES:,}"
    )
    return int(bool(lost or twice or not same))


if __name__ == "__main__":
    sys.exit(main())
