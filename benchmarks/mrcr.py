"""MRCR: our metric against evalscope's and difflib, and the memory that a million-token row takes."""

import json
import os
import random
import runpy
import subprocess
import sys
import tempfile
from difflib import SequenceMatcher
from pathlib import Path
from unittest.mock import MagicMock, patch

from dataset_files import count, mangled, mrcr_row, recall, write_mrcr, writing
from loopback import Answer, serve

from longrule import scoring

REPLIES = 5000
MOST_MEGABYTES = 1000
LONGRULE = """
import sys
from pathlib import Path
from longrule.cli import main
code = main(sys.argv[1:])
print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0], file=sys.stderr)
sys.exit(code)
"""


def evalscope_grade(folder):
    """Its own function, without the harness around it."""
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder, "evalscope==1.14.1"]
    subprocess.run(pip, check=True)
    with patch.dict(sys.modules, {"evalscope.api.messages": MagicMock()}):
        return runpy.run_path(f"{folder}/evalscope/benchmarks/openai_mrcr/utils.py")["grade"]


def metric_agrees(grade):
    rng, unequal, between, stripped = random.Random(0), 0, 0, 0
    for _ in range(REPLIES):
        marker = "".join(rng.choices("abcXYZ0123", k=10))
        answer, other = (marker + writing(rng, rng.choice([10, 60, 400])) for _ in range(2))
        reply = mangled(rng, mangled(rng, answer, other), other)
        ours = scoring.score("mrcr", reply, (answer, marker))
        plain = SequenceMatcher(None, reply[10:], answer[10:]).ratio() if reply.startswith(marker) else 0
        unequal += not ours == plain == grade(reply, answer, marker)
        between += 0 < ours < 1
        # evalscope's harness strips these before it grades.
        if (bare := reply.lstrip("\r\n ")) != reply:
            stripped += 1
            unequal += scoring.lenient_score("mrcr", reply, (answer, marker)) != grade(bare, answer, marker)
    print(
        f"{REPLIES:,} replies, {between:,} with part credit, {stripped} with leading space: {unequal} differ"
    )
    return not unequal


def answer(call):
    if call.path != "/v1/chat/completions":
        return Answer({"error": {"message": "no such route"}}, 404)
    turns = call.body["messages"]
    message = {"role": "assistant", "content": recall(turns) if len(turns) > 1 else "OK"}
    usage = {"prompt_tokens": sum(count(turn["content"]) + 4 for turn in turns), "completion_tokens": 200}
    return {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}


def memory_holds(folder, rows=16):
    rng = random.Random(0)
    pool = [writing(rng, 400) for _ in range(3000)]
    write_mrcr(folder, [mrcr_row(seed, 2**20 - seed, pool=pool) for seed in range(rows)])
    peaks = []
    with serve(answer, keep_calls=False) as server:
        for samples, tokenizer in (
            (1, "o200k_base"),
            (rows, "o200k_base"),
            (1, "HuggingFaceTB/SmolLM2-135M-Instruct"),
        ):
            flags = (
                f"run openai:m --base-url {server.url}/v1 --tokenizer {tokenizer} --suite mrcr --lengths 1m --json "
                f"--samples {samples} --data-dir {folder} --out {folder}/run{len(peaks)} --no-first-check"
            )
            environment = os.environ | {"LONGRULE_CACHE": f"{folder}/cache", "LONGRULE_TOKENIZER_ONLY": "1"}
            done = subprocess.run(
                [sys.executable, "-c", LONGRULE, *flags.split()],
                env=environment,
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stderr
            result = json.loads(done.stdout)
            peaks.append(int(done.stderr.split()[-1]) * 1024 / 1e6)
            tokens = result["prompt_tokens"] // samples
            print(
                f"{samples} x {tokens:,} tokens of {tokenizer}: score {result['avg']}, {peaks[-1]:.0f} MB at most"
            )
    return max(peaks) < MOST_MEGABYTES


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        met = [metric_agrees(evalscope_grade(f"{scratch}/peer")), memory_holds(Path(scratch))]
    sys.exit(not all(met))
