"""How many objects a person holds, after picking up and putting down several. After BABILong."""

import re

from pydantic import Field

from longrule.core.samples import Draft, Sample
from longrule.core.seeds import Rng
from longrule.scoring.values import PLACES
from longrule.tasks.hard.arranging import Story, in_order, needles_first
from longrule.tasks.hard.base import HardTask, ProseSettings, ask
from longrule.tasks.hard.household import HEAD, OBJECTS, Action, Event, neighbours, read, tell
from longrule.tasks.hard.names import PERSON, cast

_QUESTION = re.compile(rf"How many objects is ({PERSON}) holding now\?")
_SPARE = 2
"""A person picks up to so many more than the most that they keep, so neither kind of event tells the count."""


class StateCountingSettings(ProseSettings):
    max_count: int = Field(5, ge=1, le=12)
    num_people: int = Field(3, ge=1, le=6)


class StateCounting(HardTask[StateCountingSettings]):
    settings_type = StateCountingSettings
    category = "aggregation"
    metric = "number"

    @property
    def chance(self) -> float:
        return 100 / (self.settings.max_count + 1)

    def draft(self, seed: int, index: int) -> Draft:
        rng, s = self.rng(seed, index), self.settings
        people, objects = cast(s.num_people, rng.child("people")), rng.shuffled(OBJECTS)
        counts, most = [rng.between(0, s.max_count) for _ in people], s.max_count + _SPARE
        tracks = [
            self._track(person, objects[i * most :][:most], counts[i], rng.child("track", i))
            for i, person in enumerate(people)
        ]
        depths, wording = rng.child("depths"), rng.child("wording")
        facts = [fact for track in tracks for fact in in_order(tell(track, wording), depths)]
        needles = range(1, len(tracks[0]))
        others = neighbours(people, PLACES, objects[len(people) * most :], rng.child("lookalikes"))
        return Draft(
            head=HEAD,
            haystack=Story(needles_first(facts, needles), others, s.lookalikes, rng),
            tail=ask(
                f"How many objects is {people[0]} holding now?",
                "Everyone starts with no objects. Reply with one number.",
            ),
            prefix=f" Answer: The number of objects that {people[0]} is holding now is",
            answers=(str(counts[0]),),
            needles=len(needles),
        )

    def _track(self, person: str, objects: list[str], count: int, rng: Rng) -> list[Event]:
        """An arrival, then objects picked up and put down in any possible order."""
        taken = objects[: self.settings.max_count + rng.between(0, _SPARE)]
        events = [Event(person, "move", rng.choice(PLACES))]
        for thing in rng.shuffled([*taken, *taken[count:]]):
            action: Action = "drop" if Event(person, "take", thing) in events else "take"
            events.append(Event(person, action, thing))
        return events

    def solve(self, body: str) -> list[str]:
        person = _QUESTION.findall(body)[-1]
        actions = [event.action for event in read(body) if event.person == person]
        return [str(actions.count("take") - actions.count("drop"))]

    def decoys(self, sample: Sample, reply: str) -> list[str]:
        # A count stands nowhere in the text.
        return []
