"""Record what a release does, in golden/COMMIT. A release's goldens are never rewritten.

Install a checkout of the release, since its entry points are needed too, and run:

    python tests/release/write_goldens.py
"""

import json
import shutil
import subprocess
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import observing as see
from observing import GOLDEN, TOKENIZER

import longrule

SIM = "sim:512=90,1k=70,2k=40 --corpus builtin"
GRID = "--tasks niah_single_2,vt,qa_1 --lengths 1k,2k --samples 2"
FIND = (
    "find sim:512=100,1k=100,2k=0 --corpus builtin --tasks niah_single_1,niah_multikey_2 "
    "--lengths 512,1k,2k --threshold 50"
)
GENERATE = f"generate --tokenizer {TOKENIZER} --corpus builtin --tasks niah_single_1,vt --lengths 1k"
QUESTIONS = "question,answer,document\n" + "".join(
    f"Who keeps mill {i}?,Keeper{i}x,Keeper{i}x keeps mill {i}.{f' Its wheel {i} is old.' * 5}\n"
    for i in range(6)
)

# A kind's command, and the change to it that extends the run.
RUNS = {
    "grid": (f"run {SIM} {GRID}", "1k,2k --samples 2", "1k,2k,3k --samples 3"),
    "find": (FIND, "--threshold 50", "--threshold 50 --refine 1"),
    "find_stopped": (f"{FIND} --max-tokens 6k", " --max-tokens 6k", ""),
    "niah": (f"niah {SIM} --lengths 512,1k --depths 0,50,100 --repeats 2", "0,50,100", "0,25,50,100"),
    "sweep": (f"sweep {SIM} --vary vt.num_hops=2,4 --lengths 1k,2k --samples 2", "=2,4", "=2,4,6"),
    "share": (
        f"run {SIM} --tasks niah_multikey_2,qa_1 --lengths 2k --share 3 --samples 4",
        "--samples 4",
        "--samples 7",
    ),
    "no_context": (
        f"run {SIM} --tasks qa_1,qa_2 --lengths 1k --no-context --samples 2",
        "--samples 2",
        "--samples 3",
    ),
    "from_files": (
        f"run sim:512=90,1k=70,2k=40 --from inputs/prompts --tokenizer {TOKENIZER} --samples 1",
        "--samples 1",
        "--samples 2",
    ),
    "own_questions": (f"run {SIM} --qa inputs/qa.csv --lengths 1k --samples 3", "--samples 3", "--samples 5"),
    "shard": (f"run {SIM} {GRID} --shard 1/2", "--samples 2", "--samples 3"),
}

# They run in this order, beside the run folders.
JSON_COMMANDS = [
    f"run {SIM} {GRID} --price 1,2 --dry-run",
    f"{FIND} --price 1,2 --dry-run",
    f"niah {SIM} --lengths 1k --dry-run",
    f"sweep {SIM} --vary vt.num_hops=2,4 --lengths 1k --dry-run",
    f"run sim:perfect --corpus builtin {GRID} --price 1,2 --no-report --out perfect",
    f"run {SIM} {GRID} --shard 2/2 --no-report --out other_shard",
    "merge runs/shard other_shard --no-report --out merged",
    "compare perfect runs/grid",
    "export runs/grid --out exported",
    "score exported",
    "show runs/grid --task vt --index 1",
    f"show --tokenizer {TOKENIZER} --corpus builtin --task vt --length 1k",
    f"{GENERATE} --samples 1 --out generated",
    "harness lm-eval",
    f"{GENERATE.replace('generate', 'harness opencompass')} --samples 1 --out opencompass",
    *(f"tasks --suite {suite}" for suite in ("ruler", "hard", "recall", "quick")),
    "data --check --data-dir inputs",
]

PROMPTS = [
    *({"suite": suite, "lengths": "2k,5000", "samples": 2} for suite in ("ruler", "hard")),
    {"tasks": "json_lookup", "lengths": "2k,5000", "samples": 2},
    {"suite": "ruler", "lengths": "3k", "samples": 1, "seed": 7, "prompt": "base"},
    {"suite": "hard", "lengths": "3k", "samples": 1, "seed": 7, "prefix": "user"},
    {"tasks": "niah_multikey_1,niah_multikey_2,qa_1", "lengths": "3k", "samples": 4, "share": 3},
    {"suite": "quick", "lengths": "2k", "samples": 1, "reasoning": "256"},
]


def write_run(kind, line, old, new):
    line = f"{line} --no-report --out runs/{kind}"
    made = see.printed(line)
    shutil.copytree(f"runs/{kind}", "extended")
    longer = line.replace(old, new)
    code = see.printed(longer.replace(f"runs/{kind}", "extended"))["code"]
    rows = see.records("extended")
    shutil.rmtree("extended")
    return {
        "command": line,
        "code": made["code"],
        "score": see.printed(f"score runs/{kind}"),
        "extended": {"command": longer, "code": code, "records": see.fingerprint(rows)},
    }


def options():
    """Each function's options, with their defaults but for a tiny grid. A run folder lists most of them."""
    run = json.loads(Path("runs/grid/run.json").read_text())["options"]
    run |= {"tasks": ["vt"], "lengths": [1024], "samples": 2, "threshold": 50}
    run |= {"dry_run": False, "no_report": True, "out": "out"}
    del run["tokenizer"]
    generate = {}
    for name, value in run.items():
        with suppress(longrule.UsageError):
            longrule.generate(TOKENIZER, **{"corpus": "builtin", "tasks": "vt", "lengths": "1k", name: value})
            generate[name] = value
    return {"run": run, "find": run | {"tolerance": 1, "strict": False, "refine": 0}, "generate": generate}


def observe():
    Path("inputs").mkdir()
    Path("inputs/qa.csv").write_text(QUESTIONS)
    see.printed(f"{GENERATE} --samples 2 --out inputs/prompts")
    for kind, each in RUNS.items():
        yield f"runs/{kind}", write_run(kind, *each)
    names = [row.split()[0] for row in see.help_rows("") if not row.startswith("-")]
    yield "flags", {name: see.flags(name) for name in names}
    outputs = {line: see.printed(line) for line in JSON_COMMANDS}
    yield (
        "json_keys",
        {line: {"code": o["code"], "keys": sorted(see.key_paths(o["json"]))} for line, o in outputs.items()},
    )
    record = sorted(vars(next(longrule.load("runs/grid").records())))
    yield "python", see.python_surface() | {"options": options(), "record": record}
    fields = see.example_fields()
    yield (
        "prompts",
        {"fields": fields, "cases": [{"options": each, "hashes": see.prompts(each)} for each in PROMPTS]},
    )


if __name__ == "__main__":
    source = Path(longrule.__file__).parent
    commit = subprocess.check_output(["git", "rev-parse", "--short=7", "HEAD"], cwd=source, text=True).strip()
    target = GOLDEN.resolve() / commit
    if target.exists():
        raise SystemExit(f"{target} exists, and a release's goldens are never rewritten.")
    with TemporaryDirectory() as scratch, chdir(scratch):
        observed = dict(observe())
        see.relocate(Path.cwd(), see.HERE)
        for name in ("inputs", "runs"):
            shutil.copytree(name, target / name, ignore=shutil.ignore_patterns(".lock"))
    for name, value in observed.items():
        (target / f"{name}.json").write_text(json.dumps(value, indent=1) + "\n")
