"""The facts about each entity, drawn without drawing those about any other.

A year of birth or founding follows from the entity's number, so a founder or teacher of the right age
can be picked by arithmetic.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from longrule.core.seeds import Rng
from longrule.corpora.builtin.names import PER_KIND, SEED, TRADES, Entity, Kind, listed

Attributes = Mapping[str, Entity | int | str | None]
"""By slot name: another entity, a year, a phrase, or None where there is nothing to tell."""

_SPAN = 150
_STRIDE = 67  # Coprime to the span: neighbours get distant years, and a year leads back to its numbers.
_INVERSE_STRIDE = pow(_STRIDE, -1, _SPAN)


@dataclass(frozen=True)
class _Timeline:
    kind: Kind
    first: int

    def year(self, entity: Entity) -> int:
        return self.first + entity.number * _STRIDE % _SPAN

    def pick(self, rng: Rng, earliest: int, latest: int) -> Entity | None:
        """An entity that dates from these years, if any does."""
        low, high = max(earliest - self.first, 0), min(latest - self.first, _SPAN - 1)
        if low > high:
            return None
        residue = rng.between(low, high) * _INVERSE_STRIDE % _SPAN
        return Entity(self.kind, residue + _SPAN * rng.below(PER_KIND // _SPAN))


_BIRTHS = _Timeline(Kind.PERSON, 1760)
_FOUNDINGS = _Timeline(Kind.FIRM, 1790)

_PROVINCES = listed("""Ashmoor, Brevia, Caddock, Drumlea, Essary, Frayland, Glenmarch, Hythia, Ivrenne,
    Kestria, Lowmere, Myrrow, Northwold, Oswelt, Prydane, Rookland, Stennia, Thrale, Umbrey, Wendmark""")
_DIRECTIONS = listed("north, south, east, west, north-east, north-west, south-east, south-west")
_STUDIES = {
    "an astronomer": listed("comets, double stars, the moons of the outer planets"),
    "a botanist": listed("alpine mosses, marsh orchids, the diseases of wheat"),
    "a chemist": listed("vegetable dyes, mineral waters, the tanning of hides"),
    "an economist": listed("grain prices, savings banks, harbour tolls"),
    "an engineer": listed("canal locks, iron bridges, the draining of mines"),
    "a geologist": listed("limestone caves, glaciers, coal seams"),
    "a historian": listed("medieval guilds, the salt trade, parish records"),
    "an inventor": listed("water clocks, mechanical looms, signal lamps"),
    "a linguist": listed("coastal dialects, place names, the slang of sailors"),
    "a mathematician": listed("prime numbers, games of chance, map projections"),
    "a physician": listed("marsh fever, diseases of the eye, the diet of miners"),
    "a surveyor": listed("tides, mountain passes, ancient field boundaries"),
    "a zoologist": listed("wading birds, freshwater snails, the migration of eels"),
}
_OCCUPATIONS = tuple(_STUDIES)

# Details that depend on nothing else.
_DETAILS = {
    Kind.PERSON: {
        "parent": listed("""a baker, an innkeeper, a ferryman, a schoolteacher, a judge, an apothecary,
            a weaver, a customs officer, a printer, an organist, a shepherd, a grain merchant"""),
        "pastime": listed("""chess, beekeeping, watercolour painting, hill walking, choral singing, sailing,
            gardening, wood carving, archery, skating, amateur theatre"""),
        "manner": listed("""patient, quarrelsome, generous, shy, exacting, absent-minded, cheerful, stubborn,
            witty, frugal, restless"""),
        "papers": listed("letters, notebooks, diaries, drawings, lecture notes, unfinished memoirs"),
        "memorial": listed("a school, a quiet street, a scholarship, an annual lecture, a public garden"),
    },
    Kind.TOWN: {
        "settlement": listed("""a market town, a small town, an old walled town, an industrial town,
            a spa town, a quiet country town, a garrison town, a university town"""),
        "landmark": listed("""clock tower, corn exchange, public library, opera house, covered market,
            observatory, stone bridge, guildhall, bathhouse, courthouse"""),
        "crop": listed("barley, apples, hops, flax, plums, oats, walnuts, sugar beet, cherries, onions"),
        "industry": listed("""quarrying, brewing, lace making, the wool trade, printing, horse breeding,
            brick making, the timber trade, basket weaving"""),
        "disaster": listed("a fire, a flood, an earthquake, a violent storm, a landslide, a long siege"),
        "festival": listed("""a lantern parade, a cheese fair, a rowing race, a kite festival, a book fair,
            a puppet festival, a flower show, an open-air concert"""),
        "season": listed("spring, summer, autumn"),
        "weekday": listed("Monday, Tuesday, Wednesday, Thursday, Friday, Saturday"),
    },
    Kind.FIRM: {
        "premises": listed("""a rented barn, a disused chapel, an old granary, a former brewery,
            a wooden shed, an empty warehouse, a converted stable"""),
        "emblem": listed("""a heron, an acorn, a blue star, an owl, a pair of keys, a running hare,
            a lighthouse, an oak leaf, a red lion, a beehive"""),
        "setback": listed("""a long strike, a warehouse fire, the failure of its bank, a costly lawsuit,
            a sudden fall in prices, the loss of its largest customer"""),
        "benefit": listed("""free evening classes, a pension fund, low-rent cottages, paid holidays,
            a lending library, a share of the profits"""),
        "virtue": listed("durability, low price, plain design, careful finish, consistent quality"),
    },
    Kind.RIVER: {
        "stream": listed("""a slow lowland river, a winding river, a shallow river, a swift river,
            a broad river, a narrow river, an upland river"""),
        "source": listed("""a peat bog, a mountain lake, a limestone cave, a cluster of springs,
            an alder wood, a high snowfield, a chalk ridge"""),
        "country": listed("""pine forest, open moorland, water meadows, vineyards, wheat fields,
            sheep pasture, beech woods, orchards"""),
        "mouth": listed("a salt lagoon, a wide estuary, an inland sea, a sheltered bay, a deep lake"),
        "fish": listed("trout, pike, salmon, perch, grayling, eels, carp, bream"),
        "animal": listed("otters, kingfishers, beavers, herons, wild geese, water voles, storks"),
        "cargo": listed("timber, salt, slate, grain, coal, wool, iron ore, wine"),
        "flood_time": listed("early spring, late spring, late autumn, midwinter, early summer"),
    },
}


def facts_about(entity: Entity) -> Attributes:
    """All that the entity's article may say. No other article states these facts."""
    rng = Rng(SEED, "facts", entity.position)
    details = {slot: rng.choice(options) for slot, options in _DETAILS[entity.kind].items()}
    return {**details, **_DRAW[entity.kind](entity, rng)}


def _any(kind: Kind, rng: Rng) -> Entity:
    return Entity(kind, rng.below(PER_KIND))


def _province(river: Entity) -> str:
    return _PROVINCES[river.number % len(_PROVINCES)]


def _person(person: Entity, rng: Rng) -> Attributes:
    born = _BIRTHS.year(person)
    joined = born + rng.between(21, 27)
    occupation = rng.choice(_OCCUPATIONS)
    return {
        "occupation": occupation,
        "study": rng.choice(_STUDIES[occupation]),
        "born": born,
        "birthplace": _any(Kind.TOWN, rng),
        "teacher": _BIRTHS.pick(rng, born - 35, born - 18),
        "employer": _FOUNDINGS.pick(rng, joined - 40, joined - 2),
        "joined": joined,
        "published": born + rng.between(30, 55),
        # Nobody dies before 60, so other articles can rely on anyone younger being alive.
        "died": born + rng.between(60, 90),
        "deathplace": _any(Kind.TOWN, rng),
    }


def _town(_: Entity, rng: Rng) -> Attributes:
    river, designer = _any(Kind.RIVER, rng), _any(Kind.PERSON, rng)
    chartered = rng.between(1150, 1560)
    return {
        "river": river,
        "province": _province(river),
        "direction": rng.choice(_DIRECTIONS),
        "population": f"{rng.between(20, 300) * 100:,}",
        "chartered": chartered,
        "ruined": chartered + rng.between(20, 180),
        "railway": rng.between(1840, 1925),
        "designer": designer,
        "built": _BIRTHS.year(designer) + rng.between(30, 55),
    }


def _firm(firm: Entity, rng: Rng) -> Attributes:
    founded = _FOUNDINGS.year(firm)
    product, sideline = rng.sample(TRADES[firm.trade], 2)
    return {
        "product": product,
        "sideline": sideline,
        "founded": founded,
        "founder": _BIRTHS.pick(rng, founded - 48, founded - 28),
        "seat": _any(Kind.TOWN, rng),
        "exported": founded + rng.between(4, 35),
        "crisis": founded + rng.between(10, 55),
        "staff": f"{rng.between(6, 240) * 10:,}",
    }


def _river(river: Entity, rng: Rng) -> Attributes:
    mapper = _any(Kind.PERSON, rng)
    mapped = _BIRTHS.year(mapper) + rng.between(28, 50)
    return {
        "province": _province(river),
        "direction": rng.choice(_DIRECTIONS),
        "length": str(rng.between(35, 640)),
        "mapper": mapper,
        "mapped": mapped,
        "dammed": mapped + rng.between(8, 50),
    }


_DRAW = {Kind.PERSON: _person, Kind.TOWN: _town, Kind.FIRM: _firm, Kind.RIVER: _river}
