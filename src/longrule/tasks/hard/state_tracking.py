"""Where a person or an object is or was, when later facts override earlier ones. After BABILong."""

from itertools import pairwise
from typing import NamedTuple

from pydantic import Field

from longrule.core.samples import Draft
from longrule.core.seeds import Rng
from longrule.scoring.values import PLACES
from longrule.tasks.hard.arranging import Story, in_order, needles_first
from longrule.tasks.hard.base import HardTask, ProseSettings, ask
from longrule.tasks.hard.household import HEAD, OBJECTS, Event, Household, Stay, neighbours, read, tell
from longrule.tasks.hard.names import cast
from longrule.tasks.haystacks import Fact


class _Question(NamedTuple):
    text: str
    prefix: str
    answer: Stay


def _of_people(house: Household) -> list[_Question]:
    return [
        _Question(f"Where is {person} now?", f"{person} is now in the", stays[-1])
        for person, stays in house.people.items()
        if len(stays) > 1
    ]


def _of_objects(house: Household) -> list[_Question]:
    """Another place is named between the two facts, so that the nearest one is not the answer."""
    now = {thing: house.whereabouts(thing) for thing, stays in house.objects.items() if len(stays) > 1}
    return [
        _Question(f"Where is the {thing} now?", f"The {thing} is now in the", stay)
        for thing, stay in now.items()
        if any(house.events[i].what in PLACES for i in range(stay.support[0] + 1, stay.support[1]))
    ]


def _of_the_past(house: Household) -> list[_Question]:
    """Never an object's first or last journey, whose places stand right beside its name."""
    return [
        _Question(
            f"Where was the {thing} just before it was last carried to the {stay.place}?",
            f"Just before the {stay.place}, the {thing} was in the",
            Stay(before.place, tuple(sorted(stay.support))),
        )
        for thing, stays in house.objects.items()
        for i, (before, stay) in enumerate(pairwise(stays[1:-1]), 2)
        if all(stays[later].place != stay.place for later in range(i + 1, len(stays)))
    ]


_QUESTIONS = {1: _of_people, 2: _of_objects, 3: _of_the_past}


class StateTrackingSettings(ProseSettings):
    supporting_facts: int = Field(1, ge=1, le=3)
    num_people: int = Field(3, ge=1, le=20)
    num_objects: int = Field(3, ge=1, le=40)
    num_places: int = Field(len(PLACES), ge=3, le=len(PLACES))
    events_per_person: int = Field(11, ge=6, le=200)


class StateTracking(HardTask[StateTrackingSettings]):
    settings_type = StateTrackingSettings
    category = "tracing"
    metric = "place"

    @property
    def chance(self) -> float:
        # A question about the past names one place, which is then ruled out.
        return 100 / (self.settings.num_places - (self.settings.supporting_facts == 3))

    def draft(self, seed: int, index: int) -> Draft:
        rng, s = self.rng(seed, index), self.settings
        people = cast(s.num_people, rng.child("people"))
        places, objects = rng.sample(PLACES, s.num_places), rng.shuffled(OBJECTS)
        events, question = self._story(people, places, objects[: s.num_objects], rng.child("story"))
        support = question.answer.support
        facts = _placed(tell(events, rng.child("wording")), support[-1], rng.child("depths"))
        others = neighbours(people, places, objects[s.num_objects :], rng.child("lookalikes"))
        return Draft(
            head=HEAD,
            haystack=Story(needles_first(facts, support), others, s.lookalikes, rng),
            tail=ask(question.text, "Reply with the name of one place."),
            prefix=f" Answer: {question.prefix}",
            answers=(question.answer.place,),
            needles=len(support),
        )

    def _story(
        self, people: list[str], places: list[str], objects: list[str], rng: Rng
    ) -> tuple[list[Event], _Question]:
        s = self.settings
        while True:
            house = Household()
            for person in rng.shuffled(people * s.events_per_person):
                house.step(person, places, objects, rng)
            if questions := _QUESTIONS[s.supporting_facts](house):
                break
        # So that nobody's last mention says where they are.
        for person in rng.shuffled(people * 2):
            house.add(Event(person, "muse", rng.choice(house.fresh_places(person, places))))
        return house.events, rng.choice(questions)

    def solve(self, body: str) -> list[str]:
        asked, house = body.rpartition("Question: ")[2], Household(read(body))
        return [
            each.answer.place for kind in _QUESTIONS.values() for each in kind(house) if each.text == asked
        ]


def _placed(sentences: list[str], last: int, rng: Rng) -> list[Fact]:
    """The last supporting fact goes at any depth. Evenly spread, it would nearly always be near the end."""
    depth = rng.uniform()
    before, after = in_order(sentences[:last], rng, 0, depth), in_order(sentences[last + 1 :], rng, depth, 1)
    return [*before, Fact(sentences[last], depth), *after]
