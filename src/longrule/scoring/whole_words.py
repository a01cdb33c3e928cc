"""The metric of the user's own questions: the reply holds an answer as whole words, however either is spelled."""

import re
from collections.abc import Sequence
from itertools import accumulate

from longrule.core.samples import NONE
from longrule.scoring.spelling import Word, in_24_hours, plain, read_words

_CITATION = re.compile(r"\bdocuments? \d+(?:(?:, | and |, and )\d+)*\b", re.IGNORECASE)
_GOING_ON = re.compile(r"\nQuestion:|(?<=[^\s:])\n\nDocument \d+:\n")
_ARTICLE = re.compile(r"\s*(?:an? |An |A (?=[a-z]{3}))(?=\s*\w)")
"""Not the A of "A Block"."""
_TITLE = re.compile(r"\s*(?:Dr|Mrs?|Ms|Prof)\.? (?=[A-Z]\w+ [A-Z])")
_ASIDE = re.compile(r"(?<=\w\w) \((?:[^\W\d]|[ .,'&-]){2,}\)\.?$")
"""As in "Ines Okafor (chair)". Not the (b) of a clause, nor a year."""
_YES_OR_NO = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}
# Not the "no" of "no fee", nor the "true" of "not true" or "true owner".
_VERDICT = re.compile(r"\byes\b|(?<!not )\b(?:no|true|false)\b(?![ -](?!because|since|as )\w)")
_BEFORE_A_VALUE = {"is", "are", "was", "were", "be", "cost", "costs", "answer", "about", "approximately"}
_RATE = re.compile(r"(?<=\d) (?:(?:per|a|each) (?:day|week|month|year|annum)|monthly|annually)\W*$")
_NUMBER_OF_NOUN = (
    (r"(?<!s)s$", ""),
    (r"(?<!s)$", "s"),
    (r"(?<=[sxoh])es$", ""),
    (r"(?<=[sxoh])$", "es"),
    (r"ies$", "y"),
    (r"y$", "ies"),
)
_NOT = r"(?:\bnot|n't|\bcannot|\bnever|\bunable to|\bimpossible to)"
_SOURCE = r"(?:documents?|texts?|context|passages?|information|sources?)"
_DECLINES = re.compile(
    rf"{_NOT} (?:\w+ ){{0,2}}?(?:mention|specif|stated?\b|say\b|determin|answer|find\b|found\b|know|tell\b)"
    rf"|{_SOURCE}\b[^.\n]{{0,60}}{_NOT} (?:\w+ )?"
    r"(?:provid|contain|includ|give|list|cover|discuss|indicat|address|have|hold|name|identif)"
    rf"|{_NOT} (?:\w+ ){{0,2}}?(?:provided|given|available|included|listed|present|in|have|enough)\b"
    rf"[^.\n]{{0,30}}{_SOURCE}"
    r"|\b(?:no|insufficient) (?:\w+ )?(?:answer|mention|information|record|data|details?|indication|reference)\b"
    r"|\b(?:no|nothing) (?:\w+ ){0,4}?(?:mentioned|specified|stated|named|identified)\b"
    rf"|\b(?:none of|nothing in) the (?:\w+ )?{_SOURCE}|\bunanswerable\b"
    r"|^\W*(?:(?:the )?answer(?: is)?\W+)?"
    r"(?:none|unknown|n/?a|unspecified|no idea|not (?:provided|given|available|applicable|listed))"
    r" ?(?:[^\w ]|$)"
)
_CLAUSE_END = re.compile(r"[.;!] |[(\n]| - |\b(?:but|though|although)\b")
_PREAMBLE = re.compile(rf"\b(?:{_SOURCE}|sorry|apologi[sz]e|unfortunately|i|no)\b")
_GUESSES = re.compile(
    r"\b(?:but|however|though)\b[^.\n]*\b(?:probably|likely|guess|presumably|i think|i believe|answer is)\b"
)


def declines(reply: str) -> bool:
    """It says that the documents hold no answer, and offers no guess."""
    text = plain(_own_part(reply))
    if not (found := _DECLINES.search(text)) or _GUESSES.search(text):
        return False
    # In "1847 (not stated in the text)", an answer came first.
    *before, _ = _CLAUSE_END.split(text[: found.start()])
    return all(_PREAMBLE.search(clause) for clause in before if re.search(r"\w", clause))


def yes_or_no(answer: str) -> str | None:
    """Which of the two it is. A spreadsheet writes TRUE and FALSE."""
    return _YES_OR_NO.get(answer.lower().strip(" .!"))


def given(reply: str, answers: Sequence[str]) -> list[str]:
    if tuple(answers) == (NONE,):
        return [NONE] if declines(reply) else []
    return [answer for answer in answers if _gives(_own_part(reply), answer)]


def is_exact(reply: str, answers: Sequence[str]) -> bool:
    """The reply is an answer and nothing else."""
    if tuple(answers) == (NONE,):
        return declines(reply)
    return any(_gives(answer, reply) for answer in given(reply, answers))


def _own_part(reply: str) -> str:
    """A base model goes on to make up the next question, or to copy a document."""
    return _GOING_ON.split(reply)[0]


def _gives(reply: str, answer: str) -> bool:
    if verdict := yes_or_no(answer):
        return _verdict(reply) == verdict
    if opening := _ARTICLE.match(answer) or _TITLE.match(answer):
        answer = answer[opening.end() :]
    # Another aside may be what tells two things apart, as in "Leeds (north)".
    if (aside := _ASIDE.search(answer)) and "(" not in reply:
        answer = answer[: aside.start()]
    if not _CITATION.search(answer):
        reply = _CITATION.sub("document;", reply)
    wanted, said = read_words(answer), read_words(reply)
    if not wanted:
        return plain(answer) in plain(reply) if plain(answer) else answer.strip() in reply
    return (
        _holds(said, wanted)
        or _holds(read_words(reply, day_first=True), read_words(answer, day_first=True))
        or _holds(read_words(in_24_hours(reply)), read_words(in_24_hours(answer)))
        or _lacks_only_the_unit(read_words(_RATE.sub("", reply)), wanted)
    )


def _verdict(reply: str) -> str | None:
    if re.match(r"\W*no ", text := plain(reply)):  # "No pets may stay", but not "No information is given"
        return None if declines(reply) else "no"
    return _YES_OR_NO[first[0]] if (first := _VERDICT.search(text)) else None


def _lacks_only_the_unit(said: Sequence[Word], wanted: Sequence[Word]) -> bool:
    """As "6" or "It is 6." for "6 inches". A day without its month is no answer."""
    if len(wanted) != 2 or not wanted[0].is_number or wanted[1].is_number:
        return False
    if said[-1:] != wanted[:1] or any(word.text not in _BEFORE_A_VALUE for word in said[-2:-1]):
        return False
    return len(wanted[1].text) > 1 and read_words(f"{wanted[1].text} 1") == (wanted[1], Word("1", True))


def _spelled(words: Sequence[Word]) -> list[str]:
    return [f"<{word.text}>" if word.is_number else word.text for word in words]


def _holds(said: Sequence[Word], wanted: Sequence[Word]) -> bool:
    """Only the ends must lie between words, so "e-mail" is "email", and "U.S." is "US"."""
    pieces = _spelled(said)
    text, starts = "".join(pieces), [0, *accumulate(map(len, pieces))]
    ends = {start for start, word in zip(starts, said, strict=False) if not word.joined} | {len(text)}
    target = "".join(_spelled(wanted))
    forms = [target]
    if len(wanted[-1].text) > 3 and not wanted[-1].is_number:
        forms += [re.sub(ending, other, target) for ending, other in _NUMBER_OF_NOUN]
    return any(start + len(form) in ends and text.startswith(form, start) for start in ends for form in forms)
