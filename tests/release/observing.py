"""What a user of longrule can see. Only public doors are used, so the same code observes any release."""

import dataclasses
import hashlib
import inspect
import io
import json
import os
import re
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import longrule
from longrule import plugins
from longrule.cli import main

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
GOLDEN = Path(__file__).with_name("golden")
HERE = "{here}"
"""A run.json holds absolute paths. In the goldens, this stands for the folder that the commands ran in."""


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def command(line):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        code = main(line.split())
    return Outcome(code, out.getvalue(), err.getvalue())


def printed(line):
    """The exit code and the JSON of a command."""
    code, out, err = command(f"{line} --json")
    assert out, f"`{line}` printed nothing: {err}"
    return {"code": code, "json": json.loads(out)}


def help_rows(name):
    with mock.patch.dict(os.environ, COLUMNS="250"):
        return re.findall(r"^[│|] [* ]*(\S.*)", command(f"{name} --help-all").out, re.MULTILINE)


def flags(name):
    """Each flag of a command, and each as `--flag=choice` where the help lists choices."""
    found = set()
    for row in help_rows(name):
        if flag := re.match(r"(?:[A-Z_-]+ )?(--[\w-]+)", row):
            choices = re.search(r"\[choices: (.*?)\]", row)
            found.add(flag[1])
            if choices:
                found.update(f"{flag[1]}={choice}" for choice in choices[1].split(", "))
    return sorted(found)


def key_paths(value, path=""):
    """Every key, as `cells[].score`."""
    if isinstance(value, list):
        return {each for item in value for each in key_paths(item, f"{path}[]")}
    if isinstance(value, dict):
        paths = {f"{path}.{key}".lstrip("."): item for key, item in value.items()}
        return set(paths).union(*(key_paths(item, inner) for inner, item in paths.items()))
    return set()


def parameters(function):
    """Each as `0:name` if it can be given by position, and as `name` if it can be given by name."""
    accepted, required = [], []
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            continue
        if each.kind != each.KEYWORD_ONLY:
            accepted.append(f"{place}:{each.name}")
        if each.kind != each.POSITIONAL_ONLY:
            accepted.append(each.name)
        if each.default is each.empty:
            required.append(each.name)
    return {"accepted": accepted, "required": required}


def _own_bases(kind):
    return [base for base in kind.__mro__ if base.__module__.startswith("longrule")]


def _members(kind):
    names = {name for base in _own_bases(kind) for name in (*vars(base), *inspect.get_annotations(base))}
    return sorted(name for name in names if not name.startswith(("_", "model_config", "model_post_init")))


def python_surface():
    """The members of each public name, and the parameters of all that can be called."""
    members, signatures = {}, {}
    for module in (longrule, plugins):
        members[module.__name__] = sorted(module.__all__)
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if not inspect.isclass(value):
                signatures[path] = parameters(value)
                continue
            members[path] = _members(value)
            # Users make the plugins' classes, but only receive a Result or an Example.
            if module is plugins and any({"__init__", "_fields"} & vars(b).keys() for b in _own_bases(value)):
                signatures[path] = parameters(value)
            for member in members[path]:
                if inspect.isroutine(method := getattr(value, member, None)) and callable(method):
                    signatures[f"{path}.{member}"] = parameters(method)
    return {"members": members, "signatures": signatures}


def prompts(options, fields=None):
    """For each task, a hash of these fields of its examples."""
    hashes = {}
    for example in longrule.generate(TOKENIZER, corpus="builtin", **options):
        values = [getattr(example, name) for name in fields or example_fields()]
        hashes.setdefault(example.task, hashlib.sha256()).update(json.dumps(values).encode())
    return {task: each.hexdigest()[:16] for task, each in hashes.items()}


def example_fields():
    return [field.name for field in dataclasses.fields(longrule.Example)]


def records(folder):
    """What was asked and answered, in the order of the file."""
    rows = map(json.loads, Path(folder, "records.jsonl").read_text("utf-8").splitlines())
    return [[row[key] for key in ("task", "length", "index", "prompt_sha256", "reply")] for row in rows]


def relocate(old, new):
    for path in Path("runs").glob("*/run.json"):
        path.write_text(path.read_text("utf-8").replace(str(old), str(new)), "utf-8")


def fingerprint(rows):
    return hashlib.sha256(json.dumps(sorted(rows)).encode()).hexdigest()[:16]
