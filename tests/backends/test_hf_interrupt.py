"""Ctrl-C in the middle of a batch: no hang, and no abort as Python exits."""

import subprocess
import sys

from tiny_model import build

INTERRUPTED = """
import os, runpy, signal
from longrule.backends.hf import phases

def decode(model, caches, tokens, own=phases.decode, unsent=[signal.SIGINT]):
    if len(caches) > 2 and unsent:
        os.kill(os.getpid(), unsent.pop())
    return own(model, caches, tokens)

phases.decode = decode
signal.signal(signal.SIGINT, signal.default_int_handler)
runpy.run_module("longrule", run_name="__main__")
"""


def test_ctrl_c_in_a_batch_ends_the_command_cleanly(tmp_path):
    tiny = build(tmp_path / "tiny", window=100_000)
    options = ["--corpus", "builtin", "--tasks", "niah_single_1", "--lengths", "1k", "--samples", "500"]
    # Replies this long are still being written when the runner stops waiting for them.
    options += ["--reply-room", "90000", "--tokens-in-flight", "1m", "--no-first-check", "--no-report"]
    command = [sys.executable, "-c", INTERRUPTED, "run", f"hf:{tiny}", "--out", tmp_path / "run", *options]
    ended = subprocess.run([*command, "--device-map", "cpu"], capture_output=True, text=True, timeout=300)
    assert ended.returncode == 1, ended.stderr
    assert "Interrupted" in ended.stderr
    assert "Traceback" not in ended.stderr
