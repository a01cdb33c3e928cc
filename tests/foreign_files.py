"""Small files in the shapes that other tools write."""

import gzip
import json
from pathlib import Path

SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "fenced": lambda text: f"```\n{text}```\n".encode(),
}


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def write_rows(path, rows):
    return write(path, jsonl(rows))


def rows_of(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def predictions(right, samples=4, length=4096, **fields):
    """NVIDIA's rows, of which the first `right` are. All have one id, as needle tasks may."""
    return [
        {
            "index": 7,
            "pred": f" Zoë-{n}." if n < right else "no idea",
            "input": f"Who is number {n}?",
            "outputs": [f"Zoë-{n}"],
            "others": {},
            "truncation": -1,
            "length": length - n,
            **fields,
        }
        for n in range(samples)
    ]


def scores(outcome):
    return {(cell["task"], cell["length"]): cell["score"] for cell in outcome.json["cells"]}


def refused(outcome, *words):
    """Whether it exits as wrong usage, with no result and with these words."""
    return (outcome.code, outcome.out) == (2, "") and all(word in outcome.err for word in words)
