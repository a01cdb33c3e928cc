"""The metrics of MRCR and GraphWalks, against their definitions."""

import json
import random
import re
from difflib import SequenceMatcher

import pytest
from dataset_files import graph_prompt, mangled, walk, writing

from longrule import scoring
from longrule.scoring.datasets import final_line


def test_mrcr_is_the_plain_difflib_call():
    rng, scores = random.Random(0), set()
    for _ in range(600):
        answer, other = ("aB3dE6gH9j" + writing(rng, rng.choice([5, 50])) for _ in range(2))
        reply = mangled(rng, mangled(rng, answer, other), other)
        plain = SequenceMatcher(None, reply[10:], answer[10:]).ratio() if reply[:10] == answer[:10] else 0
        scores.add(score := scoring.score("mrcr", reply, (answer, answer[:10])))
        assert score == plain
    assert len(scores) > 100


def specified_f1(reply, nodes):
    line = reply.split("\n")[-1]
    if "Final Answer:" not in line or not (found := re.search(r"\[(.*)\]", line)):
        return 0
    given = {item.strip() for item in found[1].split(",") if item.strip()}
    if not given and not nodes:
        return 1
    both = len(given & set(nodes))
    return both and 2 / (len(given) / both + len(nodes) / both)


def test_graphwalks_is_the_specified_f1():
    rng, scores = random.Random(0), set()
    for _ in range(5000):
        nodes, others = (rng.sample(list("abcdefgh"), rng.randrange(6)) for _ in range(2))
        right, other = final_line(nodes), final_line(others)
        reply = mangled(rng, mangled(rng, right, other), other)
        scores.add(score := scoring.score("graphwalks", reply, (right,)))
        assert score == pytest.approx(specified_f1(reply, nodes))
    assert len(scores) > 15


@pytest.mark.parametrize(
    ("reply", "nodes", "score", "lenient"),
    [
        ("Work.\nFinal Answer: [b, a, a,]", "ab", 1, 1),
        ("Final Answer: [a, b]\n", "ab", 0, 1),
        ("Final Answer: ['a', \"b\"]", "ab", 0, 1),
        ("Final Answer: [a, c]", "ab", 0.5, 0.5),
        ("Final Answer: [c]", "ab", 0, 0),
        ("Final Answer: []", "", 1, 1),
        ("Final Answer: []", "a", 0, 0),
        ("There are none.", "", 0, 0),
    ],
)
def test_graphwalks_quirks(reply, nodes, score, lenient):
    answers = (final_line(nodes),)
    assert scoring.score("graphwalks", reply, answers) == score
    assert scoring.lenient_score("graphwalks", reply, answers) == lenient


def test_real_graphs(shared):
    for line in (shared / "reference/graphwalks-graphs.jsonl").read_text().splitlines():
        graph = json.loads(line)
        answers = (final_line(graph["answer_computed"]),)
        nodes = walk(graph_prompt(graph["edges"], f"Find the parents of node {graph['node']}."))
        assert scoring.score("graphwalks", final_line(nodes[::-1]), answers) == 1
        assert scoring.score("graphwalks", final_line(nodes[1:]), answers) == 0.8
        assert scoring.score("graphwalks", final_line([*nodes, graph["node"]]), answers) == 6 / 7
