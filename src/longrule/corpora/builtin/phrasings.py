"""The sentences of which articles are made.

Besides the slots of `world`, {name} is the subject's full name, {it} and {its} are a pronoun or a short
name as clarity requires, and {he}, {him} and {his} are always pronouns. A sentence gets its capital and
full stop when it is written.
"""

from string import Formatter

from longrule.corpora.builtin.names import Kind


def slots(template: str) -> frozenset[str]:
    return frozenset(slot for _, slot, _, _ in Formatter().parse(template) if slot)


class Topic:
    """Ways of saying one thing. No question asks about an optional topic."""

    def __init__(self, *phrasings: str, optional: bool = False) -> None:
        self.phrasings = phrasings
        self.optional = optional
        self.slots = frozenset().union(*map(slots, phrasings))


Outline = tuple[tuple[Topic, ...], ...]
"""Sections in a fixed order, each with its topics in any order."""

_PERSON: Outline = (
    (
        Topic(
            "{name} was {occupation} best known for a study of {study}",
            "{name} was {occupation} who wrote widely on {study}",
            "{name} was {occupation} and a leading authority on {study}",
            "{name}, {occupation} by profession, is remembered for pioneering work on {study}",
        ),
    ),
    (
        Topic(
            "{it} was born in {birthplace} in {born}",
            "{it} was born in {born} in the town of {birthplace}",
            "the child of {parent}, {it} was born in {birthplace} in {born}",
            "born in {birthplace} in {born}, {it} was brought up by a relative who was {parent}",
        ),
    ),
    (
        Topic(
            "as a student {it} was taught by {teacher}",
            "{its} most important teacher was {teacher}",
            "{it} studied for several years under {teacher}",
            "{it} owed much of {his} education to {his} teacher, {teacher}",
        ),
    ),
    (
        Topic(
            "{its} first employer was {employer}, which {he} joined in {joined}",
            "in {joined} {it} took {his} first job, as a clerk at {employer}",
            "{it} began {his} working life at {employer} in {joined}",
        ),
    ),
    (
        Topic(
            "{its} only book appeared in {published} and was soon translated",
            "in {published} {it} published {his} only book, which sold poorly at first",
            "{it} spent years revising {his} only book, which was printed in {published}",
        ),
        Topic(
            "{it} gave most of {his} spare time to {pastime}",
            "away from work {it} was fond of {pastime}",
            "{its} chief recreation was {pastime}, which {he} took up as a child",
            optional=True,
        ),
        Topic(
            "colleagues described {him} as {manner} but always fair",
            "{it} had a reputation for being {manner}",
            "those who knew {him} well found {him} unusually {manner}",
            optional=True,
        ),
    ),
    (
        Topic(
            "{it} died in {deathplace} in {died}",
            "{it} retired to {deathplace} and died there in {died}",
            "{its} last years were spent in {deathplace}, where {he} died in {died}",
            "after a short illness, {it} died at {deathplace} in {died}",
        ),
    ),
    (
        Topic(
            "{its} {papers} are now kept in the national archive",
            "a selection from {his} {papers} was later edited by a friend",
            "most of {his} {papers} have since been lost",
            optional=True,
        ),
        Topic(
            "{memorial} is named after {him}",
            "{memorial} still bears {his} name",
            "{memorial} was later named in {his} honour",
            optional=True,
        ),
    ),
)

_TOWN: Outline = (
    (
        Topic(
            "{name} is {settlement} in the {direction} of the province of {province}",
            "{name} is {settlement} of about {population} people in the province of {province}",
            "{name}, {settlement} in {province}, has some {population} inhabitants",
        ),
    ),
    (
        Topic(
            "{it} stands on {river}",
            "{it} grew up around a crossing of {river}",
            "{its} oldest streets run along the bank of {river}",
            "{it} lies on a bend of {river}, which divides it in two",
        ),
        Topic(
            "{it} received its charter in {chartered}",
            "a royal charter of {chartered} gave {it} the right to collect tolls",
            "{its} charter, granted in {chartered}, is still on public display",
        ),
    ),
    (
        Topic(
            "much of the old centre was rebuilt after {disaster} in {ruined}",
            "in {ruined} {disaster} destroyed nearly half of the houses",
            "{it} took a generation to recover from {disaster} in {ruined}",
            optional=True,
        ),
    ),
    (
        Topic(
            "the railway reached {it} in {railway}",
            "trade grew quickly after the railway arrived in {railway}",
            "{it} had no railway until {railway}, when a branch line was opened",
        ),
        Topic(
            "{its} best-known landmark is the {landmark}, designed by {designer} and finished in {built}",
            "{designer} designed the {landmark}, which has been the chief landmark since {built}",
            "the main landmark is the {landmark} of {built}, built to a design by {designer}",
        ),
    ),
    (
        Topic(
            "for centuries the local economy depended on {industry}",
            "{it} owes much of its wealth to {industry}",
            "many families still make their living from {industry}",
            optional=True,
        ),
        Topic(
            "the surrounding farms grow mostly {crop}",
            "a market is held every {weekday}, at which local growers sell {crop}",
            "the countryside nearby is famous for its {crop}",
        ),
        Topic(
            "every {season} {it} holds {festival}",
            "visitors come each {season} for {festival} that lasts all day",
            "the main event of the year is {festival}, held in the {season}",
            optional=True,
        ),
    ),
)

_FIRM: Outline = (
    (
        Topic(
            "{name} is a manufacturer of {product} and {sideline}",
            "{name} is a family business best known for its {product}",
            "{name} is one of the oldest surviving makers of {product} in the country",
            "{name} is a private company that produces {product} and, on a smaller scale, {sideline}",
        ),
    ),
    (
        Topic(
            "{it} was founded in {founded} by {founder}",
            "{founder} founded the business in {founded}, working at first from {premises}",
            "{its} history began in {founded}, when {founder} set up a workshop in {premises}",
            "{it} was established by {founder} in {founded} with borrowed money",
        ),
    ),
    (
        Topic(
            "{its} headquarters are in {seat}",
            "{it} has always had its headquarters in {seat}",
            "{it} is run from a head office in the centre of {seat}",
        ),
        Topic(
            "{it} began to export its goods in {exported}",
            "the first exports were shipped in {exported}, and foreign orders soon outgrew those from home",
            "{it} sold only to the home market until {exported}, when exports began",
        ),
        Topic(
            "in {crisis} {it} was nearly ruined by {setback}",
            "{it} came close to bankruptcy in {crisis} after {setback}",
            "{it} survived {setback} in {crisis} by selling some of its land",
            optional=True,
        ),
    ),
    (
        Topic(
            "at its peak {it} employed about {staff} people",
            "{its} workforce once numbered {staff}, though it is smaller today",
            "some {staff} people now work in its workshops and offices",
        ),
        Topic(
            "{its} trademark shows {emblem}",
            "every delivery is marked with the company emblem, {emblem}",
            "{it} has used {emblem} as its emblem from the beginning",
            optional=True,
        ),
        Topic(
            "{it} was among the first in its trade to offer workers {benefit}",
            "employees were given {benefit} long before this was usual",
            optional=True,
        ),
        Topic(
            "customers have long valued its {product} for their {virtue}",
            "{its} reputation rests on the {virtue} of its goods",
            "its advertisements have always stressed the {virtue} of its {product}",
        ),
    ),
)

_RIVER: Outline = (
    (
        Topic(
            "{name} is {stream} in the province of {province}",
            "{name} is {stream} that runs for {length} kilometres through {province}",
            "{name}, {length} kilometres long, is {stream} in the province of {province}",
        ),
    ),
    (
        Topic(
            "{it} rises in {source} and flows {direction} through {country} to {mouth}",
            "from its source in {source}, {it} runs {direction} until it empties into {mouth}",
            "{it} begins in {source}, passes through {country} and ends in {mouth}",
        ),
    ),
    (
        Topic(
            "{it} was first mapped by {mapper} in {mapped}",
            "{mapper} drew the first map of its course in {mapped}",
            "no map of {it} existed until {mapped}, when {mapper} surveyed its whole length",
            "the first map of {it}, dated {mapped}, was the work of {mapper}",
        ),
    ),
    (
        Topic(
            "a dam was built across {it} in {dammed} to supply drinking water",
            "{it} was dammed in {dammed}, despite the protests of local farmers",
            "since {dammed} a dam has held back its upper waters",
        ),
        Topic(
            "flat-bottomed boats once carried {cargo} along its lower reaches",
            "before good roads were built, {it} was the main route for {cargo}",
            "the remains of wharves for loading {cargo} can still be seen on its banks",
            optional=True,
        ),
    ),
    (
        Topic(
            "anglers come to {it} for its {fish}",
            "{its} waters are rich in {fish}, and {animal} are common along the banks",
            "the valley shelters {animal}, while the deeper pools hold {fish}",
        ),
        Topic(
            "the water is usually highest in {flood_time}",
            "{it} often overflows in {flood_time}, covering the nearby fields",
            "in {flood_time} the current can be too strong for small boats",
            optional=True,
        ),
        Topic(
            "a footpath follows {it} for much of its length",
            "part of the valley is now protected as a nature reserve",
            "{it} appears in several folk songs of the region",
            "the ruins of several water mills stand beside {it}",
            optional=True,
        ),
    ),
)

OUTLINES = {Kind.PERSON: _PERSON, Kind.TOWN: _TOWN, Kind.FIRM: _FIRM, Kind.RIVER: _RIVER}
