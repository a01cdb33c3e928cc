"""`longrule report` on the paper's whole protocol: 13 tasks, 6 lengths and 500 samples, or 39,000 records.

It fails unless the page is under 10 MB, is written in under 10 seconds, and opens in Chromium in under three
times the time of a page with one sample a cell. A folder given as an argument is kept.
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

from chromium import DESKTOP, started
from making import manifest
from measuring import target

from longrule.core.lengths import STANDARD_LENGTHS
from longrule.core.records import Evidence, Record

SAMPLES = 500
REPEATS = 3
MISS_RATES = dict(zip(STANDARD_LENGTHS, (0.05, 0.08, 0.13, 0.25, 0.45, 0.7), strict=True))
ANSWERS = {"niah_multivalue": 4, "niah_multiquery": 4, "vt": 5, "cwe": 10, "fwe": 3}
FILLER = "The grass is green. The sky is blue. The sun is yellow. Here we go. There and back again. "
WORDS = [f"{word}{number}" for word in FILLER.lower().replace(".", "").split() for number in range(50)]


def evidence(rng, answers, **seen):
    """Each record has a needle and surroundings of its own, so that the page can share no text."""
    key = "-".join(rng.sample(WORDS, 2))
    before, after = (" ".join(rng.choices(WORDS, k=30))[:120] for _ in range(2))
    needle = f"One of the special magic numbers for {key} is: {answers[0]}."
    question = f"What is the special magic number for {key} mentioned in the provided text?"
    return Evidence(question=question, surroundings=(before, needle, after), **seen)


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
    return reply, evidence(rng, answers, **seen)


def record(rng, task, length, index):
    answers = tuple(str(rng.randrange(10**6, 10**7)) for _ in range(ANSWERS.get(task, 1)))
    missed = rng.random() < MISS_RATES[length]
    reply, seen = miss(rng, answers) if missed else (f" {', '.join(answers)}.", evidence(rng, answers))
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
        evidence=seen,
    )


def build(folder, samples):
    run, rng = manifest(STANDARD_LENGTHS, samples), random.Random(0)
    folder.mkdir(parents=True)
    (folder / "run.json").write_text(run.model_dump_json(), encoding="utf-8")
    keys = [(task, n, index) for index in range(samples) for n in STANDARD_LENGTHS for task in run.grid]
    lines = (record(rng, *key).model_dump_json(exclude_defaults=True) + "\n" for key in keys)
    (folder / "records.jsonl").write_text("".join(lines), encoding="utf-8")
    return len(keys)


def timed(work):
    """Seconds on the clock, and of CPU in this process and its children."""
    start, used = time.perf_counter(), sum(os.times()[:4])
    work()
    return time.perf_counter() - start, sum(os.times()[:4]) - used


def report(folder):
    subprocess.run(
        [sys.executable, "-m", "longrule", "report", folder], check=True, stdout=subprocess.DEVNULL
    )


def writing(folder):
    def parse():
        with (folder / "records.jsonl").open("rb") as file:
            for line in file:
                json.loads(line)

    # In turns, so that a busy machine slows both alike.
    times = [(*timed(lambda: report(folder)), *timed(parse)) for _ in range(REPEATS)]
    seconds, cpu, baseline, baseline_cpu = map(statistics.median, zip(*times, strict=True))
    print(f"CPU: {cpu:.1f} s, {cpu / baseline_cpu:.0f} times json.loads ({baseline_cpu:.2f} s)")
    ratio = f"{seconds / baseline:.0f} times json.loads ({baseline:.2f} s)"
    return target(f"writing: {seconds:.1f} s (limit 10), {ratio}", seconds < 10)


def opening(browser, page, small):
    def seconds(path):
        """Until the first samples are listed and the page is painted."""
        browser.open(path, DESKTOP)
        browser.painted()
        taken = browser.value("performance.now()") / 1000
        assert len(browser.texts("article")) == 10
        return taken

    times = [(seconds(small), seconds(page)) for _ in range(2 * REPEATS + 1)]
    baseline, whole = map(statistics.median, zip(*times, strict=True))
    print(browser.texts("[data-part=count]")[0])
    browser.value("window.start = performance.now(); document.querySelector('.linked').click()")
    browser.painted()
    print(f"from a cell to its samples: {browser.value('performance.now() - start') / 1000:.2f} s")
    ratio = f"{whole / baseline:.1f} times (limit 3) a page with one sample a cell ({baseline:.2f} s)"
    return target(f"opening: {whole:.2f} s, {ratio}", whole < 3 * baseline)


def measure(folder, scratch):
    count, page = build(folder, SAMPLES), folder.resolve() / "report.html"
    print(f"{count:,} records, {(folder / 'records.jsonl').stat().st_size / 1e6:.1f} MB")
    met = [writing(folder)]
    size = page.stat().st_size / 1e6
    met.append(target(f"page: {size:.2f} MB (limit 10)", size < 10))
    build(scratch / "small", 1)
    report(scratch / "small")
    with started(scratch / "profile") as browser:
        met.append(opening(browser, page, scratch / "small" / "report.html"))
    return 0 if all(met) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        sys.exit(measure(Path(sys.argv[1] if sys.argv[1:] else f"{scratch}/run"), Path(scratch)))
