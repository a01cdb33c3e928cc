"""CPU seconds a 128K prompt: lm-eval's RULER generators and ours, with SmolLM2's tokenizer.

It needs lm-eval 0.4.13, as in the environment of `make test-harnesses`, and the corpora in $LONGRULE_DATA:

    LONGRULE_DATA=DIR .servers/harnesses/main/bin/python benchmarks/lm_eval_generators.py [TASK...]

A task's start, up to the end of its first prompt, is timed apart from the prompts that follow. lm-eval starts by
encoding ever longer prompts. For vt and cwe that takes minutes, so we make its step ten times as long.
"""

import io
import json
import os
import sys
import time
from collections.abc import Iterable
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from unittest import mock

import longrule

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LENGTH = 131_072
SAMPLES = 6
LONG_STEP = 100
NEEDLES = {
    "niah_single_1": ("repeat", "words", "numbers"),
    "niah_multikey_2": ("needle", "words", "numbers"),
    "niah_multikey_3": ("needle", "uuids", "uuids"),
}
QUESTIONS = {"qa_1": "squad", "qa_2": "hotpotqa"}
TASKS = (*NEEDLES, "vt", "cwe", "fwe", *QUESTIONS)
NEED_PUNKT = ("niah_single_2", "niah_single_3", "niah_multikey_1", "niah_multivalue", "niah_multiquery")


def module(name):
    with mock.patch("nltk.download"), redirect_stdout(io.StringIO()):  # it downloads as it is imported
        return import_module(f"lm_eval.tasks.ruler.{name}")


def generator(task, tokenizer, data):
    """lm-eval's module for the task, and a call of its generator with the settings of its own task file."""
    size = {"max_seq_length": LENGTH, "num_samples": SAMPLES}
    if task in NEEDLES:
        niah, (kind, keys, values) = module("prepare_niah"), NEEDLES[task]
        settings = {"type_haystack": kind, "type_needle_k": keys, "type_needle_v": values}
        settings["template"] = module("niah_utils").TEMPLATE
        return niah, partial(niah.generate_samples, niah.get_haystack(kind), tokenizer, **settings, **size)
    if task in QUESTIONS:
        qa, name = module("qa_utils"), QUESTIONS[task]

        def questions():
            with mock.patch.object(
                qa, "download_json", lambda _: json.loads((data / f"{name}.json").read_bytes())
            ):
                qas, docs = getattr(qa, f"read_{name}")()
            return qa.generate_samples(tokenizer, docs, qas, **size)

        return qa, questions
    own = module(f"{task}_utils")
    if task == "vt":
        with redirect_stdout(io.StringIO()), mock.patch.object(own, "tqdm", iter):
            (example,) = own.sys_vartrack_w_noise_random(tokenizer, 1, 500, incremental=5)
        call = partial(own.sys_vartrack_w_noise_random, icl_example=example, incremental=LONG_STEP)
    else:
        call = own.sys_kwext if task == "fwe" else partial(own.sys_word_pair_random, incremental=LONG_STEP)
    return own, partial(call, tokenizer=tokenizer, **size)


class Clock:
    def __init__(self):
        self.marks = [time.process_time()]

    def each(self, items: Iterable, **_):
        """In place of tqdm, which lm-eval wraps around its loop over samples."""
        for item in items:
            yield item
            self.marks.append(time.process_time())

    def figures(self, tokens):
        """Seconds to start, seconds a prompt, and tokens a prompt."""
        zero, first, *rest = self.marks
        assert len(tokens) == len(rest) + 1 == SAMPLES
        return first - zero, (rest[-1] - first) / len(rest), fmean(tokens)


def theirs(task, tokenizer, data):
    own, call = generator(task, tokenizer, data)
    clock = Clock()
    with mock.patch.object(own, "tqdm", clock.each), redirect_stdout(io.StringIO()):
        return clock.figures([row["length"] for row in call()])


def ours(task, tokenizer, data):
    clock = Clock()
    # lm-eval counts no chat template.
    made = longrule.generate(
        tokenizer, tasks=task, lengths=LENGTH, samples=SAMPLES, prompt="base", data_dir=data
    )
    return clock.figures([example.prompt_tokens + example.max_new_tokens for example in clock.each(made)])


def main(tasks):
    data = Path(os.environ.get("LONGRULE_DATA", ""))
    if not find_spec("lm_eval") or not set(tasks) <= set(TASKS) or not (data / "hotpotqa.json").is_file():
        sys.exit(f"{__doc__}\nTasks: {', '.join(TASKS)}.")
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODEL, model_max_length=2 * LENGTH)
    print(
        ", ".join(
            f"{name} {version(name)}" for name in ("lm-eval", "transformers", "tokenizers", "fastokens")
        )
    )
    print(f"Left out, as lm-eval must download NLTK's sentence splitter for them: {', '.join(NEED_PUNKT)}.\n")
    print(
        f"{'':16}{'lm-eval':>30}{'longrule':>30}\n{'':16}"
        + f"{'start':>10}{'a prompt':>10}{'tokens':>10}" * 2
    )
    rows = []
    for task in tasks:
        rows.append((*theirs(task, tokenizer, data), *ours(task, tokenizer, data)))
        show(task, rows[-1])
    show("mean", [fmean(column) for column in zip(*rows, strict=True)])


def show(name, row):
    cells = ("{:10.1f}{:10.3f}{:10.0f}" * 2).format(*row)
    print(f"{name:16}{cells}{row[1] / row[4]:8.1f} times", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or TASKS)
