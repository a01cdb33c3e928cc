"""128K prompts against mock services that allow 500K tokens a minute, on the real clock. It takes 15 minutes.

It fails if a sample is lost, or if less than 80% is used of a limit that lets such prompts use that much.
"""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from loopback import serve
from making import tokenizer
from measuring import target
from rate_limits import SERVICES, LimitedService, Limiter
from tiny_model import SMOLLM2

SAMPLES, SECONDS = 40, 10


def measure(name):
    limiter = Limiter(**SERVICES[name])
    service = LimitedService(limiter, tokenizer(SMOLLM2).count, time.monotonic, SECONDS)
    with tempfile.TemporaryDirectory() as folder, serve(service, keep_calls=False) as server:
        flags = (
            f"run {limiter.style.replace('bare', 'openai')}:m --base-url {server.url}/v1 --tokenizer {SMOLLM2} "
            f"--corpus builtin --tasks niah_single_1 --lengths 128k --samples {SAMPLES} --json --no-report"
        )
        command = [sys.executable, "-m", "longrule", *flags.split(), "--out", folder]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout, done.stderr
    lost = SAMPLES - json.loads(done.stdout)["cells"][0]["scored"]
    # Only three such prompts fit in a strict window.
    enough = limiter.window or limiter.use() >= 0.8
    return target(
        f"{name}: {lost} lost, {limiter.refusals} refusals, {limiter.use():.0%} used", enough and not lost
    )


def main():
    tokenizer(SMOLLM2)
    with ThreadPoolExecutor(len(SERVICES)) as pool:
        return int(not all(list(pool.map(measure, SERVICES))))


if __name__ == "__main__":
    sys.exit(main())
