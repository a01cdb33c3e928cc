"""Invented rows in the shape of OpenAI's MRCR and GraphWalks, and readers that see only the prompt."""

import hashlib
import json
import random
import re
from functools import cache

import pyarrow as pa
import tiktoken
from pyarrow import parquet

WORDS = [
    *(
        "river",
        "stone",
        "light",
        "morning",
        "garden",
        "quiet",
        "letter",
        "window",
        "winter",
        "market",
        "little",
    ),
    *("house", "green", "music", "paper", "travel", "bright", "under", "water", "story", "friend", "slowly"),
]
ORDINALS = ["1st", "2nd", "3rd", *(f"{n}th" for n in range(4, 9))]
ASKED = "write a poem about tapirs"


def writing(rng, words=150):
    return " ".join(rng.choices(WORDS, k=words)).capitalize() + "."


@cache
def count(text):
    return len(tiktoken.get_encoding("o200k_base").encode(text))


def mrcr_row(seed, tokens, needles=8, pool=None):
    """It has exactly so many tokens in the makers' measure. Fillers come from the `pool`, if there is one."""
    rng = random.Random(seed)
    marker, which = "".join(rng.choices("abcXYZ0123", k=10)), rng.randrange(needles)
    pairs = [(ASKED, writing(rng)) for _ in range(needles)]
    question = f"Prepend {marker} to the {ORDINALS[which]} (1 indexed) poem about tapirs. Add no other text."
    left = tokens - sum(count(text) for pair in pairs for text in pair) - count(question) - 400
    while left > 400:
        pairs.append((f"write a note about {rng.choice(WORDS)}", rng.choice(pool) if pool else writing(rng)))
        left -= sum(map(count, pairs[-1]))
    rng.shuffle(pairs)
    answer = marker + [text for request, text in pairs if request == ASKED][which]
    turns = [
        *(turn for pair in pairs for turn in zip(("user", "assistant"), pair, strict=True)),
        ("user", question),
    ]
    left = tokens - sum(count(text) for _, text in turns) - count(answer)
    turns.insert(0, ("user", "Examples" + " here" * (left - 1)))
    return {
        "prompt": json.dumps([{"role": role, "content": text} for role, text in turns]),
        "answer": answer,
        "random_string_to_prepend": marker,
        "n_needles": needles,
        "desired_msg_index": next(n for n, (_, text) in enumerate(turns) if marker + text == answer) - 1,
        "total_messages": len(turns),
        "n_chars": sum(len(text) for _, text in turns),
        "date_added": "2025-12-05",
    }


def recall(messages, shift=0):
    marker, place = re.match(r"Prepend (\w+) to the (\d)", messages[-1]["content"]).groups()
    poems = [messages[n + 1]["content"] for n, turn in enumerate(messages) if turn["content"].endswith(ASKED)]
    return marker + poems[(int(place) - 1 + shift) % len(poems)]


def walk(prompt):
    edges = re.findall(r"^(\w+) -> (\w+)$", prompt, re.M)
    node, depth = re.search(r"node (\w+)(?: with depth (\d))?\.", prompt.rpartition("Operation:")[2]).groups()
    if depth is None:
        return sorted({start for start, end in edges if end == node} - {node})
    seen, front = {node}, {node}
    for _ in range(int(depth)):
        front = {end for start, end in edges if start in front} - seen
        seen |= front
    return sorted(front)


def graph_prompt(edges, operation):
    lines = "".join(f"{start} -> {end}\n" for start, end in edges)
    return f"The graph has these edges:\n{lines}\nOperation:\n{operation}\nEnd with Final Answer: [a, b]\n"


def graph_row(seed, kind, characters, *, empty=False):
    rng = random.Random(f"{seed}{kind}")
    nodes = [hashlib.md5(str(n).encode()).hexdigest()[:10] for n in range(characters // 100)]
    edges = [(start, rng.choice(nodes)) for start in nodes for _ in range(4)]
    node = "alone" if empty else next(edge[kind == "parents"] for edge in edges[8:] if edge[0] != edge[1])
    operation = (
        f"Perform a BFS from node {node} with depth 2."
        if kind == "bfs"
        else f"Find the parents of node {node}."
    )
    prompt = graph_prompt(edges, operation)
    return {
        "prompt": prompt,
        "answer_nodes": walk(prompt),
        "prompt_chars": len(prompt),
        "problem_type": kind,
        "date_added": "2026-02-27",
    }


def write(path, rows, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.Table.from_pylist(rows), path, **options)
    return path


def write_mrcr(folder, rows, needles=8, **options):
    halves = enumerate((rows[::2], rows[1::2]))
    return [
        write(folder / f"mrcr/{needles}needle/{needles}needle_{n}.parquet", half, **options)
        for n, half in halves
    ]


def mangled(rng, text, other):
    """A reply that is near a right one, in the ways that trip a scorer."""
    at, end = sorted(rng.randrange(len(text) + 1) for _ in range(2))
    junk = rng.choice(["\n", " ", "\r\n", "\n\n", '"', "'", "**", ",", "[", "]", "é", "\t", "Sure! ", "."])
    return rng.choice(
        [
            *(
                text,
                other,
                text[:at],
                text[at:],
                text[:at] + text[end:],
                text[:at] + other[at:],
                text.lower(),
            ),
            *(junk + text, text + junk, text[:at] + junk + text[at:], text[:10] + text, f"{other}\n{text}"),
            *(
                text.replace(" ", "  "),
                text.replace(", ", ","),
                text.replace(", ", "', '"),
                text[:10] + other,
            ),
        ]
    )
