"""The time and memory of making prompts, beside one `tokenizers` encode of each.

It fails if a count is not exact, or a target is missed.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean, median

from measuring import CORPUS, target, watch
from tiny_model import SMOLLM2

from longrule.api.prompts import open_source
from longrule.core.events import Events
from longrule.core.options import GenerateOptions
from longrule.core.samples import Key

LENGTH = 131_072
SAMPLES, ENCODED = 200, 3
LONG_SAMPLES = 5
MANY = 500
"""The paper's number of samples. Their files take 3 GB for a moment."""


def timed(work, *arguments, **more):
    started = time.process_time()
    result = work(*arguments, **more)
    return time.process_time() - started, result


def speed(maker):
    """A task's first prompt is timed apart: it loads the corpus."""
    encoder, rows, exact = maker.framing.tokenizer.inner.backend_tokenizer, [], True
    print(f"{'CPU time at 128K':18}{'first, s':>10}{'then, ms':>10}{'encode, ms':>12}")
    for task in maker.specs:
        first, _ = timed(maker.make, Key(task, LENGTH, 0))
        later = fmean(timed(maker.make, Key(task, LENGTH, n))[0] for n in range(1, SAMPLES))
        encodes = []
        for number in range(SAMPLES - ENCODED, SAMPLES):
            sample = maker.make(Key(task, LENGTH, number))
            seconds, encoded = timed(encoder.encode, sample.prompt.text, add_special_tokens=False)
            exact &= len(encoded.ids) == sample.tokens
            encodes.append(seconds)
        rows.append((first, later, fmean(encodes)))
        print(f"{task:18}{first:10.2f}{1000 * later:10.1f}{1000 * rows[-1][2]:12.0f}", flush=True)
    first, later, encode = map(fmean, zip(*rows, strict=True))
    whole = (first + later * (SAMPLES - 1)) / SAMPLES
    print(f"{'mean':18}{first:10.2f}{1000 * later:10.1f}{1000 * encode:12.0f}")
    print(f"with the first prompts, over {SAMPLES} samples: 1/{encode / whole:.1f} of an encode")
    return [
        target(f"a prompt takes 1/{encode / later:.1f} of an encode (at most 1/15)", encode / later >= 15),
        target(f"{ENCODED * len(rows)} counts equal those of `tokenizers`: {exact}", exact),
    ]


def growth(maker):
    """The median, since an occasional prompt is audited with the slow tokenizer."""
    rates = []
    for length in (LENGTH, 4 * LENGTH, 16 * LENGTH):
        seconds = fmean(
            median(timed(maker.make, Key(task, length, n))[0] for n in range(LONG_SAMPLES))
            for task in maker.specs
        )
        rates.append(seconds / length)
        print(f"{length // 1024}K: {1000 * seconds:.0f} ms a prompt", flush=True)
    ratio = rates[-1] / rates[0]
    return [target(f"a token at 2M takes {ratio:.2f} of its time at 128K (at most 1.5)", ratio <= 1.5)]


def generate(samples, workers):
    with tempfile.TemporaryDirectory() as work:
        line = f"generate --tokenizer {SMOLLM2} --lengths 128k --samples {samples} --workers {workers}"
        return watch(line, "--out", work)


def command():
    """Separate commands, one a core, show what the machine's cores can give."""
    cores = os.cpu_count()
    runs = {
        (samples, workers): generate(samples, workers)
        for samples, workers in ((10, 1), (MANY, 1), (MANY, cores))
    }
    for (samples, workers), done in runs.items():
        print(
            f"generate, {13 * samples:,} prompts, {workers} process(es): {done.seconds:.1f} s, "
            f"{done.megabytes:.0f} MB in the largest, {done.together:.0f} MB in all"
        )
    with ThreadPoolExecutor(cores) as threads:
        apart = max(done.seconds for done in threads.map(generate, [MANY // cores] * cores, [1] * cores))
    one = runs[MANY, 1].seconds
    print(
        f"{cores} cores: {one / runs[MANY, cores].seconds:.2f} times one; as separate commands: {one / apart:.2f}"
    )
    most = max(done.megabytes for done in runs.values())
    return [target(f"{most:.0f} MB a process (under 500)", most < 500)]


def help_time():
    def seconds(*arguments):
        started = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return time.perf_counter() - started

    ours, bare = (
        median(seconds(*line) for _ in range(7)) for line in (("-m", "longrule", "--help"), ("-c", ""))
    )
    return [target(f"--help: {ours:.2f} s (under 0.3); Python alone: {bare:.2f} s", ours < 0.3)]


def main():
    maker = open_source(GenerateOptions(tokenizer=SMOLLM2, **CORPUS), Events())
    return int(not all([*help_time(), *speed(maker), *growth(maker), *command()]))


if __name__ == "__main__":
    sys.exit(main())
