"""Who and what there is in the invented world, and what each is called.

Every entity has a word of its own: a five-letter stem and an ending that marks its kind. Stems are equally
long and no ending occurs in another, so no word occurs in another, and substring scoring cannot credit a
reply that names the wrong entity.
"""

from enum import IntEnum
from functools import cache
from typing import NamedTuple

from longrule.core.seeds import Rng

SEED = "builtin corpus"


class Kind(IntEnum):
    PERSON = 0
    TOWN = 1
    FIRM = 2
    RIVER = 3


PER_KIND = 12_000
ENTITY_COUNT = PER_KIND * len(Kind)


def listed(text: str) -> tuple[str, ...]:
    """The items of a comma-separated list."""
    return tuple(" ".join(item.split()) for item in text.split(","))


_HEADS = listed("""Ald, Amb, Ard, Arv, Bal, Bar, Bel, Ber, Bor, Cad, Cal, Car, Cav, Cor, Dal, Dar, Del, Dor,
    Dov, Dun, Eld, Elm, Emb, Esk, Fal, Far, Fen, Fer, Gal, Gar, Gav, Gil, Had, Hal, Har, Hel, Hov, Ind, Ilv,
    Jar, Jov, Kal, Kel, Kes, Kor, Lad, Lav, Led, Lor, Lud, Mal, Mar, Mel, Mir, Nar, Nev, Nor, Old, Orm, Ost,
    Pal, Pel, Pir, Rad, Rav, Ren, Ros, Sal, Sev, Sol, Tal, Tam, Tor, Ulv, Val, Var, Ves, Wel, Wyn, Zel""")
_MIDDLES = listed("am, an, ar, as, el, em, en, er, es, il, im, in, ol, on, or, os")
# Leaves out stammers such as "Belel".
_STEMS = tuple(head + middle for head in _HEADS for middle in _MIDDLES if head[-1] != middle[-1])
_ENDINGS = {
    Kind.PERSON: listed("ton, ky, etti, escu, quist, mann, ides, ez, ian, berg, gaard, ucci"),
    Kind.TOWN: listed("ford, wick, bury, dale, haven, gate, field, holm, thorpe, bridge, combe, by"),
    Kind.FIRM: listed("tex, ix, ium, dyne, craft, ux, ica, mark, eon, vex, ox, ax"),
    Kind.RIVER: listed("ella, una, ava, esse, oya, isa, eth, ude, awa, ique, ega, ito"),
}
_WOMEN = listed("""Ada, Agnes, Alma, Amara, Beatrix, Clara, Dorothea, Edith, Elena, Farida, Flora, Greta,
    Hanna, Ida, Ines, Judith, Leila, Lucia, Marta, Miriam, Nadia, Olga, Petra, Rosa, Selma, Thea, Vera""")
_MEN = listed("""Abel, Anton, Arthur, Bruno, Caspar, Conrad, Edmund, Elias, Emil, Felix, Gregor, Henrik,
    Hugo, Idris, Ivan, Jonas, Karim, Leopold, Lucas, Matthias, Milos, Omar, Oscar, Rafael, Silas, Tobias""")
_GIVEN_NAMES = _WOMEN + _MEN

TRADES = {
    "Bindery": listed("ledgers, atlases, notebooks"),
    "Ceramics": listed("roof tiles, teapots, dinner plates"),
    "Cordage": listed("rope, fishing nets, twine"),
    "Engineering": listed("pumps, cranes, boilers"),
    "Foundry": listed("church bells, anchors, stoves"),
    "Furniture": listed("school desks, wardrobes, folding chairs"),
    "Glassworks": listed("bottles, window panes, lamp shades"),
    "Instruments": listed("barometers, compasses, telescopes"),
    "Leather": listed("saddles, boots, gloves"),
    "Mills": listed("blankets, sailcloth, carpets"),
    "Preserves": listed("marmalade, pickles, mustard"),
    "Shipyards": listed("barges, lifeboats, ferries"),
    "Tools": listed("saws, scythes, chisels"),
}
"""The last word of a firm's name, and what such a firm makes."""
_TRADE_NAMES = tuple(TRADES)


@cache
def _word_order(kind: Kind) -> list[int]:
    return Rng(SEED, "names", kind.name).shuffled(range(len(_STEMS) * len(_ENDINGS[kind])))


class Entity(NamedTuple):
    kind: Kind
    number: int
    """Below PER_KIND."""

    @classmethod
    def at(cls, position: int) -> "Entity":
        """The subject of the article at a position in the corpus, where the kinds take turns."""
        number, kind = divmod(position, len(Kind))
        return cls(Kind(kind), number)

    @property
    def position(self) -> int:
        return self.number * len(Kind) + self.kind

    @property
    def _code(self) -> int:
        return _word_order(self.kind)[self.number]

    @property
    def word(self) -> str:
        """The part of the name that no other entity shares."""
        ending, stem = divmod(self._code, len(_STEMS))
        return _STEMS[stem] + _ENDINGS[self.kind][ending]

    @property
    def given_name(self) -> str:
        return _GIVEN_NAMES[self._code % len(_GIVEN_NAMES)]

    @property
    def is_woman(self) -> bool:
        return self.given_name in _WOMEN

    @property
    def trade(self) -> str:
        return _TRADE_NAMES[self._code % len(_TRADE_NAMES)]

    @property
    def title(self) -> str:
        match self.kind:
            case Kind.PERSON:
                return f"{self.given_name} {self.word}"
            case Kind.TOWN:
                return self.word
            case Kind.FIRM:
                return f"{self.word} {self.trade}"
            case Kind.RIVER:
                return f"{self.word} River"

    def __str__(self) -> str:
        """The name as a sentence has it."""
        return f"the {self.title}" if self.kind is Kind.RIVER else self.title
