"""People who move between places and carry objects: the events, their wording, and what follows from them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product
from typing import Literal, NamedTuple

from longrule.core.seeds import Rng
from longrule.scoring.values import PLACES
from longrule.tasks.hard.names import PERSON, strangers

Action = Literal["move", "muse", "take", "drop"]
HEAD = (
    "In the following text, people move between places, and pick up and put down objects. The events are told "
    "in the order of time. An object goes with the person who holds it, and stays where it is put down.\n\n"
)
_COLOURS = ("red", "blue", "green", "black", "white", "yellow", "brown", "grey")
_THINGS = ("key", "cup", "book", "hat", "lamp", "ball", "box", "coin", "pen", "scarf", "spoon", "brush")
OBJECTS = tuple(map(" ".join, product(_COLOURS, _THINGS)))
_VERBS: dict[Action, tuple[str, ...]] = {
    "move": ("went to", "walked to", "moved to", "hurried to"),
    # These name a person and a place and change nothing, so that the last such pair is not the answer.
    "muse": ("thought about", "asked about", "talked about", "refused to go to"),
    "take": ("picked up", "took", "grabbed"),
    "drop": ("put down", "dropped", "let go of"),
}
_ACTIONS = {verb: action for action, verbs in _VERBS.items() for verb in verbs}
_EVENT = re.compile(rf"({PERSON}) ({'|'.join(_ACTIONS)}) the ({'|'.join((*PLACES, *OBJECTS))})\.")
_MIX: tuple[Action, ...] = ("move", "move", "move", "move", "muse", "take", "take", "drop")
_EPISODE = 12


class Event(NamedTuple):
    person: str
    action: Action
    what: str
    """A place or an object."""


class Stay(NamedTuple):
    place: str
    support: tuple[int, ...]
    """The numbers of the events that show it."""


class Household:
    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.events: list[Event] = []
        self.people: dict[str, list[Stay]] = {}
        """Where each has been, in order."""
        self.objects: dict[str, list[Stay]] = {}
        self.held: dict[str, tuple[str, int]] = {}
        """By whom, and since which event."""
        self.lying: dict[str, Stay] = {}
        self._named: Counter[tuple[str, str]] = Counter()
        for event in events:
            self.add(event)

    def add(self, event: Event) -> None:
        number, (person, action, what) = len(self.events), event
        self.events.append(event)
        self._named[person, what] += 1
        if action == "move":
            stays = self.people.setdefault(person, [])
            for thing in self.holdings(person):
                self.objects[thing].append(Stay(what, (self.held[thing][1], *stays[-1].support, number)))
            stays.append(Stay(what, (number,)))
        elif action == "take":
            self.held[what] = (person, number)
            self.lying.pop(what, None)
            self.objects.setdefault(what, [self.people[person][-1]])
        elif action == "drop":
            here = self.people[person][-1]
            self.lying[what] = Stay(here.place, (*here.support, number))
            del self.held[what]

    def holdings(self, person: str) -> list[str]:
        return [thing for thing, (holder, _) in self.held.items() if holder == person]

    def whereabouts(self, thing: str) -> Stay:
        if thing in self.lying:
            return self.lying[thing]
        holder, taken = self.held[thing]
        here = self.people[holder][-1]
        return Stay(here.place, tuple(sorted((taken, *here.support))))

    def fresh_places(self, person: str, places: Sequence[str]) -> list[str]:
        """Those least often named with this person. Unless all come up alike, any that does is a good guess."""
        others = [p for p in places if person not in self.people or p != self.people[person][-1].place]
        least = min(self._named[person, place] for place in others)
        return [place for place in others if self._named[person, place] == least]

    def step(self, person: str, places: Sequence[str], objects: Sequence[str], rng: Rng) -> None:
        """Add something that this person can do now."""
        here = self.people[person][-1].place if person in self.people else None
        free = [thing for thing in objects if thing not in self.held]
        fresh = self.fresh_places(person, places)
        options: dict[Action, Sequence[str]] = {
            "move": fresh,
            "muse": fresh,
            "take": [thing for thing in free if thing not in self.lying or self.lying[thing].place == here],
            "drop": self.holdings(person),
        }
        action = rng.choice([each for each in _MIX if options[each]]) if here else "move"
        self.add(Event(person, action, rng.choice(options[action])))


def tell(events: Iterable[Event], rng: Rng) -> list[str]:
    return [f"{person} {rng.choice(_VERBS[action])} the {what}." for person, action, what in events]


def read(text: str) -> list[Event]:
    return [Event(person, _ACTIONS[verb], what) for person, verb, what in _EVENT.findall(text)]


def neighbours(
    people: Sequence[str], places: Sequence[str], objects: Sequence[str], rng: Rng
) -> Iterator[str]:
    """Endless doings of other people with the given objects, in the same places."""
    names = strangers(people, rng.child("people"))
    while True:
        house, pair, things = Household(), list(islice(names, 2)), rng.sample(objects, 2)
        for _ in range(_EPISODE):
            house.step(rng.choice(pair), places, things, rng)
        for thing, (holder, _) in list(house.held.items()):
            house.add(Event(holder, "drop", thing))
        yield from tell(house.events, rng)
