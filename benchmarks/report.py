"""`longrule report` on the paper's whole protocol: 13 tasks, 6 lengths and 500 samples, or 39,000 records.

It fails unless the page is under 5 MB and takes under 10 seconds. A folder given as an argument is kept.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from making import manifest

from longrule.core.lengths import STANDARD_LENGTHS
from longrule.core.records import Evidence, Record

SAMPLES = 500
REPEATS = 3
MISS_RATES = dict(zip(STANDARD_LENGTHS, (0.05, 0.08, 0.13, 0.25, 0.45, 0.7), strict=True))
ANSWERS = {"niah_multivalue": 4, "niah_multiquery": 4, "vt": 5, "cwe": 10, "fwe": 3}
FILLER = "The grass is green. The sky is blue. The sun is yellow. Here we go. There and back again. "


def miss(rng, answers):
    """A reply and its evidence, of one of the kinds that real models give."""
    decoy = str(rng.randrange(10**6, 10**7))
    reply, seen = rng.choice(
        [
            (f" {decoy}.", {"decoys": (decoy,)}),
            (f" {decoy}.", {}),
            (f" {answers[0][:5]}", {}),
            (f" {', '.join(answers[1:] * 3)}", {}),
            (FILLER * 6, {"copied": True}),
            ("I'm sorry, but the text does not mention that number.", {}),
        ]
    )
    needle = f"One of the special magic numbers for quiet-harbour is: {answers[0]}."
    question = "What is the special magic number for quiet-harbour mentioned in the provided text?"
    return reply, Evidence(question=question, surroundings=(FILLER, needle, f" {FILLER}"), **seen)


def record(rng, task, length, index):
    answers = tuple(str(rng.randrange(10**6, 10**7)) for _ in range(ANSWERS.get(task, 1)))
    missed = rng.random() < MISS_RATES[length]
    reply, evidence = miss(rng, answers) if missed else (f" {', '.join(answers)}.", Evidence())
    return Record(
        task=task,
        length=length,
        index=index,
        answers=answers,
        reply=reply,
        finish="stop",
        depths=tuple(round(rng.random(), 4) for _ in answers),
        prompt_sha256=rng.randbytes(32).hex(),
        prompt_tokens=length - 130,
        counted_tokens=length - 130,
        output_tokens=len(reply) // 3,
        cost=length * 2e-7,
        seconds=length / 8000 * rng.lognormvariate(0, 0.3),
        evidence=evidence,
    )


def build(folder):
    run, rng = manifest(STANDARD_LENGTHS, SAMPLES), random.Random(0)
    folder.mkdir(parents=True)
    (folder / "run.json").write_text(run.model_dump_json(), encoding="utf-8")
    keys = [(task, n, index) for index in range(SAMPLES) for n in STANDARD_LENGTHS for task in run.grid]
    lines = (record(rng, *key).model_dump_json(exclude_defaults=True) + "\n" for key in keys)
    (folder / "records.jsonl").write_text("".join(lines), encoding="utf-8")
    return len(keys)


def timed(work):
    """Seconds on the clock, and of CPU in this process and its children."""
    start, used = time.perf_counter(), sum(os.times()[:4])
    work()
    return time.perf_counter() - start, sum(os.times()[:4]) - used


def measure(folder):
    count = build(folder)
    command = [Path(sys.executable).with_name("longrule"), "report", folder]

    def parse():
        with (folder / "records.jsonl").open("rb") as file:
            for line in file:
                json.loads(line)

    def report():
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    # In turns, so that a busy machine slows both alike.
    times = [(*timed(report), *timed(parse)) for _ in range(REPEATS)]
    seconds, cpu, baseline, baseline_cpu = map(statistics.median, zip(*times, strict=True))
    size = (folder / "report.html").stat().st_size / 1e6
    print(f"{count:,} records, {(folder / 'records.jsonl').stat().st_size / 1e6:.1f} MB")
    print(f"page: {size:.2f} MB (limit 5)")
    print(f"time: {seconds:.1f} s (limit 10), {seconds / baseline:.0f} times json.loads ({baseline:.2f} s)")
    print(f"CPU: {cpu:.1f} s, {cpu / baseline_cpu:.0f} times json.loads ({baseline_cpu:.2f} s)")
    return 0 if size < 5 and seconds < 10 else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(measure(Path(sys.argv[1] if sys.argv[1:] else f"{scratch}/run")))
