import re

from longrule.plugins import Draft, Fact, Lines, Task, TaskSettings


class LockerSettings(TaskSettings):
    lockers: int = 3


class Lockers(Task[LockerSettings]):
    settings_type = LockerSettings
    category = "retrieval"
    reply_budget = 16

    def draft(self, seed: int, index: int) -> Draft:
        rng, count = self.rng(seed, index), self.settings.lockers
        names, codes = rng.sample(range(100, 1000), count), rng.sample(range(100_000, 1_000_000), count)
        facts = [
            Fact(f"Locker {n} opens with {c}.", rng.uniform()) for n, c in zip(names, codes, strict=True)
        ]
        return Draft(
            head="Remember the lockers in this text.\n",
            haystack=Lines(facts),
            tail=f"\nWhat opens locker {names[0]}?",
            prefix=" The code is",
            answers=(str(codes[0]),),
            needles=1,  # the first fact holds the answer, and the others are decoys
        )

    def solve(self, body: str) -> list[str]:
        asked = re.findall(r"locker (\d+)\?", body)[-1]
        return re.findall(rf"Locker {asked} opens with (\d+)", body)
