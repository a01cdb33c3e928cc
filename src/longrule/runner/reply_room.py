"""Room for a chat model that talks before it answers.

RULER's 30 to 128 reply tokens suit a model that continues the answer prefix. Where that cannot be forced, a few
short samples show whether the model needs more.
"""

from longrule import scoring
from longrule.core.samples import Sample
from longrule.prompts.source import SampleSource
from longrule.runner.caller import Caller
from longrule.runner.first_check import Probes
from longrule.runner.model import Model

_TRIED_ROOMS = (512, 2048)
MOST_ROOM = 2 * _TRIED_ROOMS[-1]
_LEAST_ROOM = 256
_AMPLE_BUDGET = 128
"""Of the needle tasks, whose replies are one value. They are tried only before a long run."""


def may_talk(model: Model, source: SampleSource) -> bool:
    ample = model.room or source.is_published
    return source.prefix != "assistant" and source.style == "chat" and not (ample or model.info.simulated)


def needed_room(caller: Caller, source: SampleSource, shortest: int, *, thorough: bool) -> int:
    """Twice what the longest reply took, as replies vary; or 0 if none was cut short of its answer."""
    families = {spec.family: spec for spec in reversed(source.specs.values())}
    probes, room = Probes(caller, source, list(families.values())), 0
    for name in sorted((spec.name for spec in families.values()), key=source.budget):
        tight = source.budget(name) < _AMPLE_BUDGET
        for number in range(int(tight) + int(thorough)):
            sample = probes.make(name, number, shortest)
            room = _room_for(sample, source.task(name).metric, room, probes, caller.model)
    return room


def _room_for(sample: Sample, metric: str, room: int, probes: Probes, model: Model) -> int:
    first = probes.ask(sample, room)
    score = scoring.score(metric, first.reply, first.answers)
    if first.finish != "length" or first.problem or first.thinking or score == 1:
        return room
    free = model.limit - sample.key.length if model.limit else MOST_ROOM
    for tried in sorted({min(each, free) for each in _TRIED_ROOMS if min(each, free) > room}):
        record = probes.ask(sample, tried)
        if record.problem or record.thinking:
            break
        if record.finish != "length" or scoring.score(metric, record.reply, record.answers) > score:
            written = record.output_tokens or model.framing.tokenizer.count(record.reply)
            # A model that answers and then rambles on needs no more than was tried.
            wanted = tried if record.finish == "length" else 1 << (2 * written - 1).bit_length()
            return max(room, min(max(_LEAST_ROOM, wanted), MOST_ROOM, free))
        if scoring.loops(record.reply):
            break
    return room
