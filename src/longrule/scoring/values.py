"""What counts as a value of each strict metric. The patterns read lower-case text."""

import re

from longrule.core.samples import NONE

PLACES = (
    "attic",
    "balcony",
    "bathroom",
    "bedroom",
    "cellar",
    "garage",
    "garden",
    "hallway",
    "kitchen",
    "pantry",
)
NODE = r"[a-z]{2}\d{4}"
_SPELLED = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty"
).split()
_SEPARATOR = "[,.' \u00a0\u2009\u202f]"
_START, _END = r"(?<!\w)(?<!\w-)", r"(?!\w|-[a-z])"
_GROUPED = rf"\d{{1,3}}(?:{_SEPARATOR}\d{{3}}(?!\d))+"
_ABSENCE = (
    r"none(?! of the other)|no (?:locker )?(?:code|such|mention|record|information)"
    r"|(?:\w*not|\w+n't) (?:been? |explicitly )?"
    r"(?:mention|say|give|list|state|provide|find|found|appear|include|specif|contain|present"
    r"|have a(?:ny)?\b|in the text)\w*"
)
_NOTHING = r"none(?! of)|nothing(?! else| more)|no (?:objects?|items?)|not holding any\w*"
# "One" is more often a pronoun.
_ONE = (
    r"(?<!no )(?<!the )(?<!this )(?<!that )(?<!last )one(?= object| item| thing| or | ?[^\w ]|$)"
    r"|(?<=holding )one|(?<=holds )one"
)
_WORDS = "|".join(word for word in _SPELLED if word != "one")


def _pattern(*forms: str) -> re.Pattern[str]:
    return re.compile(rf"{_START}(?:{'|'.join(forms)}){_END}")


def _digits(least: int) -> str:
    # Atomic, so that the start of a longer number or of a fraction never matches.
    return rf"(?<!\d\.)(?>-?(?:{_GROUPED}|\d{{{least},}})(?:\.\d+)?)"


PATTERNS = {
    "number": _pattern(_digits(1), _WORDS, _ONE, _NOTHING),
    "code": _pattern(_digits(4), _ABSENCE),
    "place": _pattern(*PLACES),
    "nodes": _pattern(NODE),
}


def read(metric: str, text: str) -> list[str]:
    """The values of a text in order, each spelled as an answer would be."""
    found = PATTERNS[metric].findall(text)
    return found if metric in ("place", "nodes") else [_number(metric, value) for value in found]


def _number(metric: str, value: str) -> str:
    if not value[-1].isdigit():
        return NONE if metric == "code" else str(_SPELLED.index(value) if value in _SPELLED else 0)
    return re.sub(rf"{_SEPARATOR}(?=\d{{3}}(?!\d))", "", re.sub(r"\.0{1,2}$", "", value))
