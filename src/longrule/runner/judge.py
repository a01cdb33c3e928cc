"""`--judge`: a second model that grades the replies to the user's own questions."""

import json
import shlex
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from longrule.core.backend import Reply, Request
from longrule.core.errors import LongruleError, RefusedError, SampleError, UsageError
from longrule.core.events import Events
from longrule.core.flag_words import flag_values
from longrule.core.options import PER_MODEL, RunOptions
from longrule.core.records import JudgeEntry, Judgement, Manifest, Record
from longrule.core.samples import Key, Prompt
from longrule.core.seeds import digest
from longrule.core.text import storable
from longrule.runner.attempt import Outcome, Try, make_request
from longrule.runner.caller import Caller
from longrule.runner.choices import Choices, ChooseAgain
from longrule.runner.executors.base import Executor
from longrule.runner.limits import LimitError, Limits
from longrule.runner.model import Model, choose, connect, named_model, with_choices
from longrule.runner.plan import Load
from longrule.runner.prices import Tokens
from longrule.runner.retries import with_retries
from longrule.scoring.answer import Asked, read_reply
from longrule.scoring.judging import KNOWN_CASES, RUBRIC, Case, read_verdict
from longrule.store.judgements import add_judgement, case_of, judged, needs_judge, read_judgements

_VERDICT_TOKENS = 16
_LONGEST_PROMPT = 8192
_MOST_FAILURES = 10
"""In a row. A judge that is down would otherwise be waited for on every reply."""
_OWN_OPTIONS = [
    name
    for name in PER_MODEL
    if name not in ("workers", "ray", "gpus_per_worker", "label", "same_model", "batch")
]


class Judge:
    """Connected, and asked nothing yet. `stack` closes its back ends."""

    def __init__(self, name: str, options: RunOptions, stack: ExitStack) -> None:
        self.options, self._stack = options, stack
        spec = named_model(name, options)
        stack.enter_context(closing(spec.backend))
        self.model = connect(spec, options)
        info = self.model.info
        settings = [RUBRIC, spec.name, info.build, info.decoding, options.reasoning, options.no_reasoning]
        self.entry = JudgeEntry(model=spec.name, id=digest(json.dumps(settings, sort_keys=True))[:16])
        if choices := choose(spec, options, None):
            self.reconnect(choices)

    def reconnect(self, choices: Choices) -> None:
        """A chat API's model gets its thinking and room chosen, as one that is measured does."""
        spec = named_model(self.model.name, choices.options)._replace(tokenizer=self.model.framing.tokenizer)
        self._stack.enter_context(closing(spec.backend))
        self.model = with_choices(connect(spec, choices.options), choices)

    def prompt(self, case: Case) -> Prompt:
        return self.model.framing.prompt(self.model.framing.as_text(case.message), "")

    def most(self, case: Case) -> Tokens:
        """A stand-in tokenizer may count fewer tokens than the judge's own."""
        counted = self.model.framing.count(self.prompt(case))
        return Tokens(round(1.25 * counted), _VERDICT_TOKENS + self.model.room)


@contextmanager
def _blaming_the_judge() -> Iterator[None]:
    try:
        yield
    except LimitError:
        raise
    except LongruleError as error:
        hint = (
            ' Its own options go inside quotes, as --judge "MODEL --base-url URL".'
            if "--" in str(error)
            else ""
        )
        error.args = (f"The judge: {error}{hint}",)
        raise


@contextmanager
def connected(given: str) -> Iterator[Judge]:
    """`given` is a model with any options of its own. It takes none from the model that is measured."""
    name, dashes, rest = given.partition(" --")
    with ExitStack() as stack:
        with _blaming_the_judge():
            try:
                words = shlex.split(dashes + rest)
            except ValueError as error:
                raise UsageError(f"its options cannot be read: {error}. Check their quotes.") from None
            options = RunOptions.parse(**{"prefix": "none"} | flag_values(words, _OWN_OPTIONS))
            judge = Judge(name.strip(), options, stack)
        if judge.model.info.simulated:
            raise UsageError("A simulated model cannot grade replies. Give --judge a real one.")
        yield judge


class _Direct(Executor):
    """A judge runs in this process, and has no samples."""

    def __init__(self, model: Model) -> None:
        self._backend = model.backend

    def start(self, length: int) -> None:
        self._backend.start(length)

    def prepare(self, key: Key, scale: float | None, reply_room: int) -> Try:
        raise NotImplementedError

    def complete(self, request: Request) -> Reply:
        return self._backend.complete(request)

    def count(self, request: Request) -> int | None:
        return self._backend.count(request)


class Grader:
    """A judge at work on one run folder. Any thread may call it."""

    def __init__(self, judge: Judge, folder: Path, limits: Limits) -> None:
        self.judge, self._folder = judge, folder
        model, options = judge.model, judge.options
        if limits.budget.dollars and model.pricer is None and model.info.paid:
            raise UsageError(
                '--max-cost needs a price, and none is known for the judge. Give one as --judge "MODEL --price 3,15".'
            )
        slots = model.info.capacity(options)[0] * model.info.replicas
        pace = options.requests_per_minute, options.tokens_per_minute
        load = Load(slots, None, options.retries, options.timeout, *pace)
        self._caller = Caller(model, _Direct(model), load, limits)
        stored = read_judgements(folder, judge.entry.id)
        # What failed in an earlier command is tried again.
        self.known = {name: each for name, each in stored.items() if each.right is not None}
        self._slots = threading.Semaphore(slots)
        self._lock, self._starting = threading.Lock(), threading.Lock()
        self._turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._started, self._failures = False, 0

    def start(self) -> None:
        """Refuse a judge that cannot tell right from wrong, before the measured model is paid for."""
        with self._starting:
            while not self._started:
                model, load, limits = self.judge.model, self._caller.load, self._caller.limits
                self._caller = Caller(model, _Direct(model), load, limits)
                longest = min(_LONGEST_PROMPT + model.room, model.limit or _LONGEST_PROMPT + model.room)
                with _blaming_the_judge():
                    with_retries(partial(self._caller.executor.start, longest), load.retries)
                try:
                    if not self.judge.options.no_first_check:
                        self._check()
                    self._started = True
                except ChooseAgain as again:
                    self.judge.reconnect(again.choices)

    def _check(self) -> None:
        model = self.judge.model
        free = model.limit and model.limit // 2
        for case, right in KNOWN_CASES.items():
            try:
                with _blaming_the_judge():
                    judgement, outcome = self._ask("", case)
            except RefusedError as error:
                if model.choices and (other := model.choices.after_refusal(error)):
                    raise ChooseAgain(other) from None
                raise
            if model.choices and (other := model.choices.after_reply(outcome, self._caller.tier, free)):
                raise ChooseAgain(other)
            if judgement.right is None:
                raise LongruleError(judgement.failure)
            if judgement.right != right:
                raise LongruleError(
                    f"The judge {self.judge.model.name} graded {case.reply!r} as {'wrong' if right else 'right'}, "
                    f"where the answer is {case.answers[0]!r}. Give --judge a stronger model."
                )

    def grade(self, record: Record, manifest: Manifest) -> Record:
        if not (needs_judge(record, manifest) and record.question):
            return record
        case = Case(record.question.text, record.answers, record.reply)
        return judged(record, self._judgement(case_of(record), case))

    def grade_all(self, cases: Mapping[str, Case], events: Events) -> None:
        self.start()
        threads = self.judge.model.info.threads
        pool = ThreadPoolExecutor(self._caller.load.slots)
        try:
            for count, _ in enumerate(
                (pool.map if threads else map)(self._judgement, cases, cases.values()), 1
            ):
                events.status(f"Graded {count:,} of {len(cases):,} replies")
        except BaseException:
            self._caller.stopping.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def _judgement(self, name: str, case: Case) -> Judgement:
        with self._lock:
            turn = self._turns[name]
        with turn:
            if name not in self.known:
                self.start()
                self.known[name] = judgement = self._ask(name, case)[0]
                self._failures = self._failures + 1 if judgement.right is None else 0
                if self._failures >= _MOST_FAILURES:
                    raise LongruleError(
                        f"Stopped after {_MOST_FAILURES} failures in a row. {judgement.failure} "
                        "The replies are kept, so repeat the command to go on."
                    )
        return self.known[name]

    def _ask(self, name: str, case: Case) -> tuple[Judgement, Record]:
        most = self.judge.most(case)
        with self._slots:
            one_try = partial(self._try, self.judge.prompt(case), most)
            outcome = self._caller.answer(Key("judge", 0, 0), one_try, most, aside=True)
        right, failure = None if outcome.problem else read_verdict(outcome.reply), ""
        if outcome.problem:
            failure = f"The judge failed: {outcome.problem.message}"
        elif right is None and outcome.finish == "length" and not outcome.reply.strip():
            failure = (
                'The judge was cut off while thinking. Give it room, as --judge "MODEL --reasoning 2048".'
            )
        elif right is None:
            failure = f"The judge wrote {outcome.reply[:60]!r}, and neither CORRECT nor INCORRECT."
        tokens = (
            (outcome.counted_tokens or most.prompt) + (outcome.output_tokens or 0) if outcome.finish else 0
        )
        judgement = Judgement(
            judge=self.judge.entry.id,
            case=name,
            right=right,
            failure=storable(failure),
            tokens=tokens,
            cost=outcome.cost,
        )
        with self._lock:
            add_judgement(self._folder, judgement)
        return judgement, outcome

    def _try(self, prompt: Prompt, most: Tokens, timeout: float) -> Outcome:
        model, record = self.judge.model, Record(task="judge", length=0, index=0)
        try:
            if model.limit and model.framing.count(prompt) + most.reply > model.limit:
                raise SampleError("too_long", f"The reply does not fit its window of {model.limit:,} tokens.")
            reply = self._caller.executor.complete(make_request(model, prompt, most.reply, timeout))
        except SampleError as error:
            return record, error
        record.finish, record.counted_tokens = reply.finish, reply.prompt_tokens
        record.output_tokens, record.thinking_tokens = reply.output_tokens, reply.thinking_tokens
        asked = Asked(
            body=prompt.message,
            prompt="" if model.info.takes == "messages" else prompt.text,
            markers=model.framing.markers,
            thinks=model.framing.thinking.mode == "on",
        )
        read_reply(reply, asked).write_to(record)
        return record, reply.with_known_count()
