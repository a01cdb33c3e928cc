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

MEANINGS: dict[Mode, str] = {
    "decoy": "a wrong value that the prompt also holds, under another key",
    "partial_value": "some of the right digits or characters",
    "incomplete": "some of the answers, but not all",
    "copied": "text from the prompt in place of an answer",
    "other_chain": "variables that hold another value",
    "own_knowledge": "words that the prompt does not support",
    "refused": "it says that it cannot, or that the text has no answer",
    "empty": "it has no letter or digit",
    "cut_off": "the reply's budget of tokens ran out",
    "other": "no rule explains it",
}
