"""The nodes that are so many steps from a given one, in a long list of edges. After GraphWalks."""

import math
import re
from collections.abc import Iterator
from itertools import count
from typing import Literal, Self

from pydantic import Field, model_validator

from longrule.core.samples import Draft
from longrule.core.seeds import Rng
from longrule.tasks.base import TaskSettings
from longrule.tasks.hard.arranging import Shuffled, anywhere
from longrule.tasks.hard.base import HardTask, ask
from longrule.tasks.haystacks import Stream

_HEAD = (
    'Below are the edges of a directed graph, one a line. "A -> B" means that one step leads from A to B.\n\n'
)
_QUESTIONS = {
    "forward": "Which nodes are reached from {node} in exactly {steps}?",
    "backward": "From which nodes is {node} reached in exactly {steps}?",
}
_PREFIXES = {
    "forward": " Answer: The nodes that are exactly {steps} after {node} are:",
    "backward": " Answer: The nodes that are exactly {steps} before {node} are:",
}
_ASKED = re.compile(r"Question: (From)?.* (\w\w\d{4}) .*exactly (\d+) step")
_LETTERS = "bcdfghjklmnpqrstvwxz"
_NUMBERS = 9000
_MOST_ANSWERS = 64


def _nodes(rng: Rng) -> Iterator[str]:
    for drawn in rng.order(len(_LETTERS) ** 2 * _NUMBERS):
        letters, number = divmod(drawn, _NUMBERS)
        yield f"{_LETTERS[letters // len(_LETTERS)]}{_LETTERS[letters % len(_LETTERS)]}{1000 + number}"


class GraphSearchSettings(TaskSettings):
    num_hops: int = Field(2, ge=1, le=6)
    branching: int = Field(2, ge=2, le=_MOST_ANSWERS)
    direction: Literal["forward", "backward"] = "forward"

    @model_validator(mode="after")
    def _few_enough_answers(self) -> Self:
        if self.branching**self.num_hops > _MOST_ANSWERS:
            raise ValueError(f"graph: branching to the power of num_hops must be at most {_MOST_ANSWERS}")
        return self


class GraphSearch(HardTask[GraphSearchSettings]):
    """A tree from the asked node, whose leaves are the answers and the only way out to the other nodes."""

    settings_type = GraphSearchSettings
    category = "tracing"
    metric = "nodes"

    @property
    def _leaves(self) -> int:
        return int(self.settings.branching**self.settings.num_hops)

    @property
    def reply_budget(self) -> int:
        return 48 + 10 * self._leaves

    @property
    def chance(self) -> float:
        """Of the right number of nodes, drawn from those of the planted edges."""
        s = self.settings
        planted = s.branching + sum(s.branching**level for level in range(1, s.num_hops + 2))
        return 100 / math.comb(planted, self._leaves)

    def draft(self, seed: int, index: int) -> Draft:
        rng, s = self.rng(seed, index), self.settings
        names = _nodes(rng.child("nodes"))
        levels, edges = [[next(names)]], []
        for _ in range(s.num_hops):
            step = [(node, next(names)) for node in levels[-1] for _ in range(s.branching)]
            edges += step
            levels.append([node for _, node in step])
        root, leaves, needles, outside = levels[0][0], levels[-1], len(edges), Stream(names)
        # Decoys: one step too far, and one step the wrong way.
        edges += [(leaves[i // s.branching], outside[i]) for i in range(s.branching * len(leaves))]
        edges += [(outside[s.branching * len(leaves) + i], root) for i in range(s.branching)]
        facts = anywhere((self._edge(*edge) for edge in edges), rng.child("depths"))
        fields = {"node": root, "steps": f"{s.num_hops} step{'s' if s.num_hops > 1 else ''}"}
        return Draft(
            head=_HEAD,
            haystack=Shuffled(facts, self._filler(outside, rng.child("edges")), "\n", rng.child("places")),
            tail=ask(
                _QUESTIONS[s.direction].format(**fields),
                "Reply with all such nodes and no others, separated by commas.",
            ),
            prefix=_PREFIXES[s.direction].format(**fields),
            answers=tuple(leaves),
            needles=needles,
        )

    def _edge(self, near: str, far: str) -> str:
        return f"{near} -> {far}" if self.settings.direction == "forward" else f"{far} -> {near}"

    def _filler(self, outside: Stream[str], rng: Rng) -> Iterator[str]:
        """Every node branches as the tree's do, to later ones, most of which get edges of their own."""
        branching = self.settings.branching
        for i in count():
            for target in rng.sample(range(i + 1, i + 2 * branching + i // 4), branching):
                yield self._edge(outside[i], outside[target])

    def solve(self, body: str) -> list[str]:
        backward, node, steps = _ASKED.findall(body)[-1]
        edges = re.findall(r"(?m)^(\w+) -> (\w+)$", body)
        edges = [(b, a) for a, b in edges] if backward else edges
        reached = {node}
        for _ in range(int(steps)):
            reached = {far for near, far in edges if near in reached}
        return sorted(reached)
