"""A few short, fixed prompts, whose replies are a server's fingerprint."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial

from longrule import store
from longrule.core.errors import LongruleError, SampleError
from longrule.core.records import Fingerprint, ProbeReply
from longrule.core.text import printable, storable
from longrule.runner.caller import Caller
from longrule.runner.limits import LimitError
from longrule.runner.prices import Tokens

_NEEDLES = (
    "One of the special magic numbers for calm-harbour is: 4817263. "
    "One of the special magic numbers for brisk-lantern is: 9052174. "
    "What is the special magic number for {} mentioned in the provided text?"
)
# Stored fingerprints hold replies to exactly these. Two need the cache to be exact, and two leave the model a choice.
PROMPTS = (
    _NEEDLES.format("calm-harbour"),
    _NEEDLES.format("brisk-lantern"),
    "A ferry, a beekeeper, 41 copper keys and a wet Tuesday. Write one odd sentence that has them all.",
    "Go on with this list, and write nothing else: quince, 73, tundra, oboe, 508, lichen, gasket, 19,",
)
_REPLY_TOKENS = 12
_TOP = 5
"""The most that every server allows."""
_KEPT_CHARACTERS = 200
_MOST_TOKENS = 5000


class Probe:
    """Of one server."""

    def __init__(self, caller: Caller, server: int, retries: int, *, slots: int = 1) -> None:
        self._caller, self._server, self._retries, self._slots = caller, server, retries, slots
        self._top = _TOP
        self._tokens = 0

    def take(self, known: Sequence[Fingerprint]) -> Fingerprint:
        """One round if that matches a known fingerprint. Otherwise three, to tell a change from rounding."""
        if known and not any(each.has_logprobs for each in known):
            self._top = 0
        taken = Fingerprint(rounds=[[self._first(lenient=not known), *map(self._ask, PROMPTS[1:])]])
        taken.chat = self._caller.model.info.takes == "messages"
        if not known or store.behaviour_change(known, [taken]):
            # Once together, because a server rounds otherwise in a batch.
            for size in (self._slots, 1)[: max(0, _MOST_TOKENS // self._tokens - 1)]:
                taken.rounds.append(_in_batches([partial(self._ask, text) for text in PROMPTS], size))
        return taken

    def _first(self, *, lenient: bool) -> ProbeReply:
        """Servers refuse log-probabilities in many ways. A fault with another cause will come again."""
        try:
            return self._ask(PROMPTS[0])
        except LongruleError as error:
            unanswered = isinstance(error, SampleError) and error.cause == "transport"
            if isinstance(error, LimitError) or not self._top or (unanswered and not lenient):
                raise
        self._top = 0
        return self._ask(PROMPTS[0])

    def _ask(self, text: str) -> ProbeReply:
        framing = self._caller.model.framing
        prompt = framing.prompt(text, "")
        most = Tokens(len(prompt.text) // 3 + framing.overhead, _REPLY_TOKENS)
        reply = self._caller.ask(
            prompt, most, retries=self._retries, top_logprobs=self._top, server=self._server
        )
        self._tokens += (reply.prompt_tokens or most.prompt) + most.reply
        return ProbeReply(
            text=storable((reply.thinking + reply.text)[:_KEPT_CHARACTERS]),
            steps=[
                (storable(step.token), {storable(name): round(value, 4) for name, value in step.top.items()})
                for step in reply.logprobs[:_REPLY_TOKENS]
                if step.top
            ],
            system=reply.system_fingerprint and printable(reply.system_fingerprint),
        )


def _in_batches(asks: list[Callable[[], ProbeReply]], size: int) -> list[ProbeReply]:
    def settle(future: Future[ProbeReply], ask: Callable[[], ProbeReply]) -> None:
        try:
            future.set_result(ask())
        except BaseException as error:
            future.set_exception(error)

    replies = []
    for start in range(0, len(asks), size):
        batch = [(Future[ProbeReply](), ask) for ask in asks[start : start + size]]
        for work in batch:
            # Daemon threads, so that Ctrl-C need not wait for a stalled server.
            threading.Thread(target=settle, args=work, daemon=True).start()
        replies += [future.result() for future, _ in batch]
    return replies
