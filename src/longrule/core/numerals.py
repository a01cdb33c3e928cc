"""Numbers with separators in them. A reading is chosen only where no other makes sense."""

import re

_RUN = re.compile(r"(?<![\w.])[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![\w.])")
_SPACED = re.compile(r"(?<=[0-9])[ '\u2019\xa0\u2009\u202f](?=[0-9]{3}(?![0-9]))")


def plain(value: object, *, whole: bool = False) -> str:
    """One number, and any unit after it, as Python writes it: 1,000 is 1000, and 2,5 is 2.5."""
    if not isinstance(value, str):
        return str(value)
    text = _SPACED.sub("", value.strip())
    if match := re.fullmatch(
        r"([1-9][0-9]{0,2}([,.])[0-9]{3}(?:\2[0-9]{3})*)([,.][0-9]+)?( ?[a-z]*)", text, re.I
    ):
        grouped, mark, decimals, unit = match.groups("")
        digits = grouped.replace(mark, "")
        if mark in decimals:
            return text
        if decimals or grouped.count(mark) > 1 or (whole and not unit) or grouped.endswith(",000"):
            return digits + decimals.replace(",", ".") + unit
        if mark == ",":
            decimal = grouped.replace(",", ".").rstrip("0")
            raise ValueError(f"{value!r} can be read in two ways. Write {digits}{unit} or {decimal}{unit}")
    return re.sub(r"^([0-9]+),([0-9]+ ?[a-zA-Z]*)$", r"\1.\2", text)


def _is_one_length(groups: list[str], least: int) -> bool:
    """32,768 and 64,000 are, and 256,512 is two."""
    head, tokens = int(groups[0]), int("".join(groups))
    if len(groups) == 3:
        # 80,131,072 is a score and a length.
        usual = head <= 16 or tokens % 10**6 == 0 or tokens.bit_count() == 1
        return usual and (tokens % 1000 == 0 or tokens % 1024 == 0)
    return (
        head < least
        or groups[1].startswith("0")
        or tokens.bit_count() == 1
        or (tokens % 1024 == 0 and head % 32 != 0 and head % 50 != 0)
    )


def join_thousands(text: str, least: int) -> str:
    """In a list of lengths, take out the commas that can only stand between thousands. No item is under `least`."""

    def joined(run: re.Match[str]) -> str:
        groups, items = run[0].split(","), []
        if re.search(r":[^:,]+(,[0-9]{3})*:$", text[max(0, run.start() - 20) : run.start()]):
            items.append(groups.pop(0))  # the steps of FIRST:LAST:STEPS
        while groups:
            size = next((n for n in (3, 2) if len(groups) >= n and _is_one_length(groups[:n], least)), 1)
            items.append("".join(groups[:size]))
            del groups[:size]
        return ",".join(items)

    return _RUN.sub(joined, text)


def refuse_split(text: str, pattern: str, fix: str = "") -> None:
    """`pattern` finds a comma in a list that is likelier to stand inside one number than between two."""
    if found := re.search(rf"(?<![\w.:])(?:{pattern})(?![\w.])", text, re.I):
        raise ValueError(
            f"a comma separates values here, so {found[0]} would be two. "
            f"Write thousands as 12500 and decimals as 1.5{fix}"
        )
