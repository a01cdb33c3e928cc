"""Reading the values that a reply offers as its answer, apart from its working and its chatter.

The reading never looks at the right answer, so no way of writing a reply can beat a guess.
"""

import re
from itertools import pairwise

from longrule.scoring.values import NODE, PATTERNS, PLACES, read

_CLAUSE_END = re.compile(
    r"(?<=[.!?;])\s+|\s*\n\s*|\s(?=\(|because |since |after )|(?<=,)\s(?=as |which |where |having )"
    r"|\s?\u2014\s?"
)
_HEDGE = re.compile(
    r"\b(or|maybe|perhaps|possibl[ey]|probably|might|may|could(?!n't| not)|either|alternatively|also"
    r"|otherwise|actually|as well)\b"
)
_VERDICT = re.compile(r"\banswer ?(?:is\b|:)")
_NUMBERING = re.compile(r"(?m)^ *(\d{1,3})[.)] +(?=\S)")
_SLIGHT = {"the", "a", "in", "and", "it", "is"}
_PLACE = f"(?:{'|'.join(PLACES)})"
_BEFORE = re.compile(rf"\bbefore\b[^,]*?\b{_PLACE}\b")
_ADDITION = re.compile(r"(?<![\d,])\d[\d,]*(?: ?\+ ?\d[\d,]*)+(?: ?=)?")
_DEALS = re.compile(
    r"\b(?:in|across|over|from|made) (?:\d\d?|[a-z]+) (?:separate |different )?(?:sales|deals|transactions)\b"
)
_ALSO_MOVED = re.compile(
    r"\balso(?= (?:been )?(?:carried|moved|went|took|taken|brought)\b[^.\n]{0,80}\b(?:later|earlier|afterwards?)\b)"
)
# "I cannot provide" speaks of the model. Only "I cannot find" speaks of the text.
_DECLINING = re.compile(
    r"\b(?:(?:i|we)(?:'m|'ll| am| are| do| did)?(?: not|n't)|can ?not|can't|won't"
    r"|(?:will|would|could|shall|should|must)(?: not|n't)) (?!(?:be )?(?:find|found)\b)"
)
_ASKED_NODE = re.compile(r"\b(?:of|from|for) (?:node )?$")
_ARROW = r" ?(?:->|\u2192) ?"
_EDGES = re.compile(rf"\b(?:x|{NODE}){_ARROW}{NODE}(?:(?:{_ARROW}|,? and |, ?){NODE})*\b")
_NODE_GAP = re.compile(r"(?:[\s,;/&'\"\[\]\u2022-]|and\b|node\b)*")


def offered(metric: str, reply: str) -> list[str]:
    """The values of the first clause that has any, and those that later clauses put up against them."""
    text = _from_verdict(metric, _without_asides(metric, _plain(reply)))
    if metric == "nodes":
        return list(dict.fromkeys(_nodes(text)))
    text = re.sub(rf"\bnot (?:in )?(?:the )?{PATTERNS[metric].pattern}", "", text)
    if metric == "number":
        text = _without_working(text)
    clauses = [clause for clause in _CLAUSE_END.split(text) if read(metric, clause)]
    if not clauses:
        return []
    first = _without_landmark(clauses[0]) if metric == "place" else clauses[0]
    rivals = [clause for clause in clauses[1:] if _is_rival(metric, clause, first)]
    return list(dict.fromkeys(value for clause in [first, *rivals] for value in read(metric, clause)))


def _plain(reply: str) -> str:
    text = re.sub(r"[*_`$]", "", reply.strip().lower().replace("\u2019", "'").replace("{,}", ","))
    text = re.sub(r"\s{2,}", lambda gap: "\n" if "\n" in gap[0] else " ", text)
    # A base model goes on to make up the next question.
    text = text.partition("\nquestion:")[0]
    return _NUMBERING.sub("", text) if {"1", "2"} <= set(_NUMBERING.findall(text)) else text


def _without_asides(metric: str, text: str) -> str:
    """Takes out words that look like a value or a hedge, and are neither."""
    if metric == "code":
        return _DECLINING.sub("decline to ", text)
    if metric == "place":
        return _ALSO_MOVED.sub("then", text)
    return _DEALS.sub("in deals", text) if metric == "number" and not _HEDGE.search(text) else text


def _from_verdict(metric: str, text: str) -> str:
    """Working may come before "the answer is", but a reply that opens with a bare value has answered."""
    opening, verdict = _CLAUSE_END.split(text, maxsplit=1)[0], _VERDICT.search(text)
    if not verdict or (read(metric, opening) and not _other_words(metric, opening)):
        return text
    return text[verdict.end() :] if read(metric, text[verdict.end() :]) else text


def _other_words(metric: str, clause: str) -> list[str]:
    return [word for word in re.findall(r"\w+", PATTERNS[metric].sub("", clause)) if word not in _SLIGHT]


def _is_rival(metric: str, clause: str, first: str) -> bool:
    """A hedge, an item of a list, or the first clause over again. Any other clause only explains."""
    if _HEDGE.search(clause) or len(_other_words(metric, clause)) <= len(read(metric, clause)):
        return True
    ours, theirs = (re.findall(r"[\w#]+|:", PATTERNS[metric].sub("#", each)) for each in (clause, first))
    return len(ours) == len(theirs) and 2 * sum(map(str.__eq__, ours, theirs)) >= len(ours)


def _without_working(text: str) -> str:
    """The terms of a sum are not offers."""
    if sums := [match for match in _ADDITION.finditer(text) if match[0].endswith("=")]:
        before, result = text[: sums[0].start()], text[sums[-1].end() :]
        # One number ahead of the working is the answer; several are its terms.
        answered = len(set(read("number", before))) == 1 or _HEDGE.search(before)
        return f"{before}\n{result}" if answered else result
    text = _ADDITION.sub("", text)
    numbers = sorted({int(n) for n in read("number", text) if n.isdecimal() and 1 < len(n) < 20})
    adds_up = len(numbers) > 2 and sum(numbers[:-1]) == numbers[-1]
    return str(numbers[-1]) if adds_up and not _HEDGE.search(text) else text


def _without_landmark(clause: str) -> str:
    """In "before the attic, it was in the cellar", the attic only repeats the question."""
    rest = _BEFORE.sub("", clause, count=1)
    listed = re.search(rf"{_PLACE}\W+(?:and )?(?:the )?{_PLACE}", clause)
    return rest if read("place", rest) and not listed and not _HEDGE.search(clause) else clause


def _without_edges(text: str) -> str:
    """Edges on the lines after an answer are its working."""
    first = PATTERNS["nodes"].search(text)
    end = text.find("\n", first.end()) if first else -1
    if end < 0 or _EDGES.search(text[:end]) or _HEDGE.search(text[end:]):
        return text
    return text[:end] + _EDGES.sub("an edge", text[end:])


def _nodes(text: str) -> list[str]:
    """The first list of nodes. One node outside it is taken for the question's own, unless it is a hedge."""
    pattern = PATTERNS["nodes"]
    if (first := pattern.search(text)) and _ASKED_NODE.search(text[: first.start()]):
        text = text.replace(first[0], "x")
    text = _without_edges(text)
    found = list(pattern.finditer(text))
    joined = [bool(_NODE_GAP.fullmatch(text, a.end(), b.start())) for a, b in pairwise(found)]
    if True not in joined:
        return [match[0] for match in found]
    start = joined.index(True)
    end = [*joined, False].index(False, start)
    listed = [match[0] for match in found[start : end + 1]]
    same, *later = _CLAUSE_END.split(text[found[end].end() :])
    lead = _CLAUSE_END.split(text[: found[start].start()])[-1]
    beside = [node for node in read("nodes", f"{lead} {same}") if node not in listed]
    if len(set(beside)) > 1 or _HEDGE.search(f"{lead} {same}"):
        listed += beside
    rivals = [clause for clause in later if _is_rival("nodes", clause, f"{lead}{listed[0]}{same}")]
    return listed + read("nodes", " ".join(rivals))
