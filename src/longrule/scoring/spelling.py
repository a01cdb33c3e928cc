"""A text as a row of words, with one spelling for each number, amount and date."""

import unicodedata
from datetime import datetime
from decimal import Decimal
from functools import lru_cache, partial
from typing import NamedTuple

import regex
from dateutil import parser
from text_to_num import alpha2digit

_NAMES = [name.lower() for names in parser.parserinfo.MONTHS for name in names]
_MONTH = rf"(?:{'|'.join(sorted(set(_NAMES), key=lambda name: (-len(name), name)))})\b\.?"
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?\b(?![.,:]\d\d?\d?\b)"
_DATE = regex.compile(
    # Excel writes 06-Sep-19 and 6/9/19 into a CSV file.
    rf"(?<![\w.,/-])(?:(?:\d\d?-{_MONTH}-|\d\d?/\d\d?/)\d\d\b(?![-/.]\d)"
    rf"|(?:{_DAY}(?: of)?[ -]{_MONTH}|{_MONTH} (?:the )?{_DAY})(?:(?:, ?| |-)\d{{4}}\b)?"
    rf"|{_MONTH},? (?:of )?\d{{4}}\b"
    r"|(?:(?P<iso>\d{4})(?P<gap>[-/])\d\d?(?P=gap)\d\d?|\d\d?(?P<gap>[-/.])\d\d?(?P=gap)\d{4})(?![-/.]?\d))"
    r"(?:[ t]00:00:00)?"  # as a spreadsheet writes a day
)
_ELSEWHEN = datetime(4, 1, 1)
"""A leap year that no text means, for a date that names none."""

_UNITS = {
    "dollar": r"(?:us)?\$|usd|(?:us[ ])?dollars?",
    "euro": r"€|eur|euros?",
    "pound": r"£|gbp|pounds?",
    "yen": r"¥|jpy|yen",
    "rupee": r"₹|inr|rupees?",
    "percent": r"%|per[ ]?cent",
}
_SIGN = r"(?:\bus)?\$|[€£¥₹]|\b(?:usd|eur|gbp|jpy|inr)"
_SCALES = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9}
_GROUPED = r"[1-9]\d{0,2}(?:(?:,\d{3})+|(?:,\d\d)+,\d{3}|(?:[ ]\d{3})+|(?:'\d{3})+)(?!\d)"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
"""Scripts that put no space around a word, or none before its particle."""
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]"
_TOKEN = regex.compile(
    rf"""(?P<minus>(?<![^ \n(:=])-|\bminus[ ])?(?:(?P<sign>{_SIGN})[ ]?(?P<minus>-)?)?
    (?:(?P<whole>[1-9]\d{{0,2}}(?:(?:\.\d{{3}}){{2,3}}(?![.\d])|\.\d{{3}}(?=,\d)))(?:,(?P<part>\d+))?
      |(?P<code>\d+(?:\.\d+){{2,}}|\d\d?(?::\d\d)+|\d\d?/\d\d?(?![\d/]))
      |(?P<whole>{_GROUPED}|\d+|(?<![\w.])(?=\.\d))(?:\.(?P<part>\d+)|(?<!,\d+),(?P<part>\d\d?)(?!,?\d))?)
    (?:[ ]?\x00(?P<times>\d+)|(?(sign)[ ]?(?P<scale>{"|".join(_SCALES)})\b|(?!)))?
    (?:(?P<ending>st|nd|rd|th|'?s)\b|[ ]?(?P<unit>{"|".join(_UNITS.values())})(?!{_LETTER}|\d))?
    |(?P<word>{_LETTER}+(?:\+\+|[+\#](?![\w+]))?|[{_UNSPACED}])""",
    regex.VERBOSE | regex.V1,
)
_SCALE_WORD = regex.compile(r"(?<=\d)[ -]?(hundred|thousand|[mb]illion|trillion)\b")
_SPAN_OF_TIME = regex.compile(r"(?<=[a-z])-(?=(?:minute|hour|day|week|month|year)\b)")
_SAID_TWICE = regex.compile(r"(?<![\w.,])(\d++) \(\1\)")
"""As a contract's "thirty (30) days"."""
_RANGE = regex.compile(r"(?<=\d) to (?=\d)")
_CLOCK = regex.compile(r"(?<![\w:.,])(1[0-2]|0?[1-9])(?:[:.]([0-5]\d))? ?([ap])\.? ?m\b", regex.IGNORECASE)
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe"})
"""Unicode does not part these into a letter and an accent."""
_PRONOUN = regex.compile(r"\b(no|the|this|that|which|any) one\b(?![ -](?:hundred|thousand|\w+illion))")


class Word(NamedTuple):
    text: str
    is_number: bool = False
    joined: bool = False
    """It goes on from the one before, as in B12 or 3rd, so no answer starts or ends between them."""


@lru_cache(maxsize=1024)
def read_words(text: str, *, day_first: bool = False) -> tuple[Word, ...]:
    """`day_first` reads 6/9/1847 as a day in September."""
    text = _RANGE.sub("-", _DATE.sub(partial(_date, day_first=day_first), _in_digits(plain(text))))
    words: list[Word] = []
    end, in_code = -1, False
    for token in _TOKEN.finditer(text):
        word = token["word"]
        spaced = not (word and regex.match(f"[{_UNSPACED}]", word))
        # A unit may touch its number, as in 6mm. What starts with a letter is one code.
        joined = token.start() == end and in_code and spaced
        in_code, end = spaced and (joined or bool(word)), token.end()
        if not word:
            words += _number(token, joined=joined)
        elif joined or word != "the":
            words.append(Word(word, joined=joined))
    return tuple(words)


def plain(text: str) -> str:
    """Lower case, without accents, invisible characters or typographic variants. Lines stay apart."""
    text = unicodedata.normalize("NFKD", regex.sub(r"(?<=\d)\p{No}", r" \g<0>", text)).casefold()
    text = unicodedata.normalize(
        "NFC", regex.sub(r"[\u0300-\u036f\p{Cf}\x00*`]", "", text.translate(_STROKED))
    )
    for pattern, spelling in (r"[\p{Pd}\u2212]", "-"), ("[\u2018\u2019\u02bc]", "'"), ("\u2044", "/"):
        text = regex.sub(pattern, spelling, text)
    lines = (" ".join(line.split()) for line in text.replace("&", " and ").splitlines())
    return "\n".join(filter(None, lines))


def in_24_hours(text: str) -> str:
    """So 5 p.m. is 17:00. It is a second reading, as "5:00" must still be found in "5:00 p.m."."""
    return str(_CLOCK.sub(lambda at: f"{int(at[1]) % 12 + 12 * (at[3] in 'pP')}:{at[2] or '00'}", text))


def _in_digits(text: str) -> str:
    text = _SCALE_WORD.sub(lambda scale: "\0" + alpha2digit(scale[1], "en", 0), text)
    # A line break in a reply parts two numbers, as in a list.
    lines = _PRONOUN.sub(r"\1one", _SPAN_OF_TIME.sub(" ", text)).split("\n")
    return str(_SAID_TWICE.sub(r"\1", "\n".join(alpha2digit(line, "en", 0) for line in lines)))


def _date(found: regex.Match[str], *, day_first: bool) -> str:
    try:
        date = parser.parse(
            found[0].replace("the ", ""), default=_ELSEWHEN, dayfirst=day_first and not found["iso"]
        )
    except (ValueError, OverflowError):
        return str(found[0])
    numbers = regex.findall(r"\d+", found[0])
    day = f"{date.day} " if any(len(number) < 3 for number in numbers) else ""
    year = "" if date.year == _ELSEWHEN.year else f" {date.year}"
    return f" {day}{parser.parserinfo.MONTHS[date.month - 1][-1].lower()}{year}; "


def _number(token: regex.Match[str], *, joined: bool) -> list[Word]:
    if code := token["code"]:
        value = code.removeprefix("0") if ":" in code else code
    else:
        whole = "".join(str(int(digit)) for digit in token["whole"] if digit.isdecimal()) or "0"
        times = int((token["times"] or "1")[:20]) * _SCALES.get(token["scale"], 1)
        exact = Decimal(f"{whole}.{token['part'] or 0}")
        # Leading zeros make a code.
        value = f"{(exact * times).normalize():f}" if token["part"] or times > 1 else whole
    words = [Word(f"-{value}" if token["minus"] else value, is_number=True, joined=joined)]
    if ending := token["ending"]:
        words.append(Word(ending.lstrip("'"), joined=True))
    if unit := token["unit"] or token["sign"]:
        words.append(Word(next(name for name, forms in _UNITS.items() if regex.fullmatch(forms, unit))))
    return words
