"""The facts that questions ask about, and the words in which they ask."""

from dataclasses import dataclass

from longrule.corpora.builtin.names import Kind


@dataclass(frozen=True)
class Relation:
    subject: Kind
    slot: str
    questions: tuple[str, ...]
    """{x} is the subject."""
    target: Kind | None = None
    """None where the answer is a year."""
    description: str | None = None
    """Points to the target without naming it, for the first of two hops."""


RELATIONS = (
    Relation(Kind.PERSON, "born", ("In what year was {x} born?", "What is the year of birth of {x}?")),
    Relation(Kind.PERSON, "died", ("In what year did {x} die?", "What is the year of death of {x}?")),
    Relation(Kind.PERSON, "published", ("In what year did {x} publish a book?",)),
    Relation(
        Kind.PERSON,
        "birthplace",
        ("In which town was {x} born?", "Which town is the birthplace of {x}?"),
        Kind.TOWN,
        "the town where {x} was born",
    ),
    Relation(
        Kind.PERSON, "deathplace", ("In which town did {x} die?",), Kind.TOWN, "the town where {x} died"
    ),
    Relation(
        Kind.PERSON,
        "teacher",
        ("Who taught {x}?", "Under whom did {x} study?"),
        Kind.PERSON,
        "the teacher of {x}",
    ),
    Relation(
        Kind.PERSON,
        "employer",
        ("Which firm first employed {x}?", "At which company did {x} first work?"),
        Kind.FIRM,
        "the firm that first employed {x}",
    ),
    Relation(Kind.TOWN, "chartered", ("In what year was a charter granted to {x}?",)),
    Relation(Kind.TOWN, "railway", ("In what year did the railway reach {x}?",)),
    Relation(
        Kind.TOWN,
        "river",
        ("On which river is {x}?", "Which river flows through {x}?"),
        Kind.RIVER,
        "the river that flows through {x}",
    ),
    Relation(
        Kind.TOWN,
        "designer",
        ("Who designed the main landmark of {x}?",),
        Kind.PERSON,
        "the designer of the main landmark of {x}",
    ),
    Relation(Kind.FIRM, "founded", ("In what year was {x} founded?", "In what year was {x} established?")),
    Relation(Kind.FIRM, "exported", ("In what year did {x} begin to export?",)),
    Relation(
        Kind.FIRM,
        "founder",
        ("Who founded {x}?", "Who was the founder of {x}?"),
        Kind.PERSON,
        "the founder of {x}",
    ),
    Relation(
        Kind.FIRM,
        "seat",
        ("In which town are the headquarters of {x}?", "In which town is the head office of {x}?"),
        Kind.TOWN,
        "the town where {x} has its headquarters",
    ),
    Relation(Kind.RIVER, "mapped", ("In what year was the first map made of {x}?",)),
    Relation(Kind.RIVER, "dammed", ("In what year was a dam built on {x}?",)),
    Relation(
        Kind.RIVER,
        "mapper",
        ("Who first mapped {x}?", "Who made the first map of {x}?"),
        Kind.PERSON,
        "the person who first mapped {x}",
    ),
)
