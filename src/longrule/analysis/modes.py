"""The ways in which a reply misses. All but the last six are from section 5 of RULER's paper."""

from typing import Literal

Mode = Literal[
    "decoy",
    "partial_value",
    "incomplete",
    "copied",
    "other_chain",
    "own_knowledge",
    "invented",
    "unreadable",
    "refused",
    "empty",
    "cut_off",
    "other",
]

LABELS: dict[Mode, str] = {
    "decoy": "gave a decoy",
    "partial_value": "gave part of the value",
    "incomplete": "left out or repeated answers",
    "copied": "copied the example or context",
    "other_chain": "followed another chain",
    "own_knowledge": "answered from its own knowledge",
    "invented": "invented an answer where there is none",
    "unreadable": "not in the form that was asked for",
    "refused": "refused or gave up",
    "empty": "empty",
    "cut_off": "cut off",
    "other": "other",
}
