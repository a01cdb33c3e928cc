"""`run --batch`, against mocks of the vendors' batch APIs."""

import json
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest
from batch_servers import VENDORS, Anthropic, Gemini, OpenAi
from loopback import Answer, serve
from making import tokenizer
from tiny_model import SMOLLM2

import longrule
from longrule import store
from longrule.backends.apis.batches.transfer import Transfer
from longrule.core.errors import LongruleError, UsageError
from longrule.core.flag_words import flag_words
from longrule.runner import identity, model, retries, session
from longrule.runner.batch import account, sending
from longrule.store.batches import StoredBatch, read_batches

each_vendor = pytest.mark.parametrize("kind", VENDORS)
KEY = "sk-test-0123456789abcdef"


@pytest.fixture
def vendor(cli, monkeypatch):
    """`vendor(kind)` starts a mock, whose `run` and `cli` ask for 4 samples. It is taken for the vendor's own."""
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(account, "ARRIVAL_SECONDS", 0)
    monkeypatch.setattr(model, "load_tokenizer", lambda name, _: tokenizer(name))
    for module in (identity, session):
        monkeypatch.setattr(module, "is_probed", lambda model: False)
    monkeypatch.setenv("TEST_KEY", KEY)
    with ExitStack() as stack:

        def start(kind=OpenAi, out="out"):
            mock = kind(lambda text: tokenizer(SMOLLM2).count(text) + 11)
            mock.server = stack.enter_context(serve(mock))
            mock.url, mock.model = mock.server.url, f"{kind.scheme}:m"
            mock.options = usual = {
                "base_url": [mock.url + kind.base],
                "api_key_env": "TEST_KEY",
                "tokenizer": SMOLLM2,
                "corpus": "builtin",
                "tasks": "niah_single_1",
                "lengths": [512],
                "samples": 4,
                "price": "2,8",
                "reply_room": 0,
                "out": out,
                "batch": True,
            }
            mock.run = lambda **own: longrule.run(mock.model, progress=False, no_report=True, **usual | own)
            mock.cli = lambda *more, command="run", **own: cli(
                f"{command} {mock.model}", *flag_words(usual | own, ()), *more
            )
            return mock

        yield start


def paid_once(mock, samples=4):
    return sorted((+mock.billed).values()) == [1] * samples and not {*mock.live} & {*+mock.billed}


@each_vendor
def test_submit_wait_and_collect(vendor, kind):
    mock = vendor(kind)
    for _ in range(2):
        sent = mock.cli()
        assert (sent.code, sent.out.startswith("Not finished: 4 samples are waiting")) == (4, True)
        assert "Effective" not in sent.out
    assert longrule.score("out").waiting == 4
    mock.end()
    done = mock.cli("--json")
    assert (done.code, done.json["avg"], done.json["waiting"]) == (0, 100, 0)
    assert paid_once(mock)
    assert not read_batches(Path("out"))
    assert all(KEY in str(call.headers) for call in mock.server.calls)

    # The records are those of a live run, at half its price.
    batched, live = (
        sorted(run.records(), key=lambda record: record.key)
        for run in (mock.run(), mock.run(out="live", batch=False))
    )
    assert [2 * record.cost for record in batched] == pytest.approx([record.cost for record in live])
    other = {"cost", "seconds", "first_token_seconds", "batch", "in_flight"}
    assert [each.model_dump(exclude=other) for each in batched] == [
        each.model_dump(exclude=other) for each in live
    ]


class Killed(BaseException):
    pass


@each_vendor
def test_a_run_killed_after_any_step_pays_for_each_sample_once(vendor, kind, monkeypatch):
    monkeypatch.setattr(sending, "MOST_SAMPLES", 2)
    left = [-1]

    def mortal(owner, name, matters=lambda *_: True):
        real = getattr(owner, name)

        def step(*arguments, **keywords):
            if left[0] == 0:
                raise Killed  # nothing cleans up after kill -9
            result = real(*arguments, **keywords)
            left[0] -= matters(*arguments)
            if left[0] == 0:
                raise Killed
            return result

        monkeypatch.setattr(owner, name, step)

    mortal(Transfer, "send", lambda _, method, *rest: method == "POST")
    mortal(StoredBatch, "save")
    mortal(StoredBatch, "forget")
    mortal(store.RunWriter, "append")
    mortal(store.RunWriter, "save", lambda *_: False)
    mock = vendor(kind)
    for steps in count(1):
        left[0], killed = steps, False
        mock.billed.clear()
        for _ in range(4):
            try:
                if (result := mock.run(samples=3, out=f"out{steps}")).complete:
                    break
                mock.end()
            except Killed:
                left[0], killed = -1, True
        assert (result.complete, result.avg, len(list(result.records()))) == (True, 100, 3), steps
        assert paid_once(mock, 3), steps
        if not killed:
            break
    assert steps > 13


@each_vendor
@pytest.mark.parametrize("answer", [Answer(None), Answer({}, 504)])
def test_a_batch_whose_answer_was_lost_is_found_among_many(vendor, kind, answer):
    mock = vendor(kind)
    mock.add_foreign(4)
    mock.after = lambda call: mock.creates(call) and answer
    with pytest.raises(LongruleError, match="may or may not have arrived"):
        mock.run()
    for size in (4, 1, 4):
        mock.add_foreign(size)
    assert mock.run().waiting == 4
    mock.end()
    assert mock.run().avg == 100
    assert paid_once(mock)


def test_a_batch_of_the_same_size_is_not_taken_for_ours(vendor):
    mock = vendor(Anthropic)
    mock.fault = lambda call: mock.creates(call) and Answer(None)
    with pytest.raises(LongruleError):
        mock.run()
    mock.fault = lambda call: None
    mock.add_foreign(4)
    assert (mock.run().waiting, len(mock.batches)) == (4, 1)
    mock.end()
    assert (mock.run().waiting, len(mock.batches)) == (4, 2)


def test_a_batch_that_is_listed_late_is_not_sent_again(vendor):
    mock = vendor()
    mock.after = lambda call: mock.creates(call) and Answer(None)
    with pytest.raises(LongruleError):
        mock.run()
    empty = iter([{"data": []}])
    mock.fault = lambda call: call.path.startswith("/v1/batches?") and next(empty, None)
    assert (mock.run().waiting, len(mock.batches)) == (4, 1)


@pytest.mark.parametrize("arrived", [True, False])
def test_where_it_cannot_be_told_the_advice_settles_it(vendor, arrived):
    mock = vendor(Anthropic)
    mock.add_foreign(1)
    setattr(mock, "after" if arrived else "fault", lambda call: mock.creates(call) and Answer(None))
    with pytest.raises(LongruleError):
        mock.run()
    mock.after = lambda call: None
    mock.fault = lambda call: "batches?" in call.path and {"data": []}  # as another workspace's key would see
    with pytest.raises(LongruleError, match="cannot be told") as error:
        mock.run()
    (path,) = Path("out/batches").iterdir()
    assert str(path) in str(error.value)
    if arrived:
        path.write_text(json.dumps(json.loads(path.read_text()) | {"id": "msgbatch_1"}))
    else:
        path.unlink()
    mock.fault = lambda call: None
    assert mock.run().waiting == 4
    assert paid_once(mock)


@each_vendor
@pytest.mark.parametrize("status", ["done", "expired", "cancelled", "failed"])
def test_what_a_batch_did_not_answer_is_unscored_and_goes_with_the_next_command(vendor, kind, status):
    mock = vendor(kind)
    mock.run()
    mock.end(status, **{"done": {"refused": 2}, "failed": {"answered": 0}}.get(status, {"answered": 2}))
    result = mock.run()
    lost = 4 if status == "failed" or (kind is Gemini and status != "done") else 2
    assert (result.complete, result.waiting, result.cells[0].unscored, len(mock.batches)) == (
        False,
        0,
        lost,
        1,
    )
    assert {each.problem.cause for each in result.records() if each.problem} == {
        "too_long" if status == "done" else "transport"
    }
    assert mock.run().waiting == lost
    mock.end()
    assert mock.run().complete
    assert paid_once(mock)


def test_a_reply_cut_off_while_thinking_is_unscored_and_goes_again_with_more_room(vendor):
    mock = vendor()
    plain = mock.reply

    def thinking(body):
        reply, room = plain(body), body.get("max_tokens") or body["max_completion_tokens"]
        needed = 5000 if mock.batches else 100
        reply["usage"]["completion_tokens_details"] = {"reasoning_tokens": min(needed, room)}
        reply["usage"]["completion_tokens"] = min(needed + 10, room)
        if room < needed:
            reply["choices"][0] |= {
                "message": {"role": "assistant", "content": ""},
                "finish_reason": "length",
            }
        return reply

    mock.reply = thinking
    del mock.options["reply_room"]
    scores = []
    for _ in range(4):
        assert mock.run().waiting == 4
        mock.end()
        scores.append((result := mock.run()).cells[0].score)
        if result.complete:
            break
    assert (scores[0], scores[-1]) == (None, 100)


def test_collected_replies_meet_the_guards_and_polling_does_not_resend_them(vendor, monkeypatch):
    monkeypatch.setattr(sending, "MOST_SAMPLES", 2)
    mock = vendor()
    mock.run()
    whole, mock.count = mock.count, lambda text: 100
    mock.end(only=1)
    for _ in range(2):
        result = mock.run()
        assert ([each.problem.cause for each in result.records()], result.waiting) == (["cut"] * 2, 2)
    mock.count, mock.snapshot = whole, "m-2026-02"
    mock.end()
    with pytest.raises(UsageError, match="m-2026-02"):
        mock.run()
    assert mock.run(same_model=True).cells[0].scored == 2
    assert paid_once(mock)


@each_vendor
def test_results_that_come_short_are_fetched_again(vendor, kind):
    mock = vendor(kind)
    mock.answer = lambda text: f"\u2028{KEY}"
    mock.run()
    mock.end()
    (batch,) = mock.batches.values()
    last = batch.results.pop()
    with pytest.raises(LongruleError, match="3 of 4 replies"):
        mock.run(retries=0)
    batch.results.append(last)
    assert mock.run().complete
    assert KEY not in Path("out/records.jsonl").read_text()


def test_max_cost_holds_over_all_the_commands_that_collect(vendor, monkeypatch):
    monkeypatch.setattr(sending, "MOST_SAMPLES", 2)
    mock = vendor()
    each = (384 * 2 + 128 * 8) / 2e6
    assert mock.cli("--json", dry_run=True).json["cost"] == pytest.approx(4 * each)
    cap = 6.9 * each
    first = mock.run(samples=10, max_cost=cap)
    assert 4 <= first.waiting <= 6
    assert "--max-cost" in first.warnings[0]
    assert sum(batch.cost for batch in read_batches(Path("out"))) <= cap
    assert f"{first.waiting} more are in batches" in mock.cli(samples=10, dry_run=True).out
    for only in (0, 1, None):
        mock.end(only=only)
        last = mock.run(samples=10, max_cost=cap)
    assert (last.waiting, last.complete, last.cost <= cap) == (0, False, True)
    assert paid_once(mock, first.waiting)
    assert mock.run(samples=10, max_cost=cap).waiting == 10 - first.waiting


def test_batches_are_cut_by_bytes_and_kept_within_the_queue(vendor, monkeypatch):
    monkeypatch.setattr(sending, "MOST_BYTES", 4000)
    mock = vendor(Gemini)
    assert mock.run(samples=8, tokens_in_flight=2600).waiting == 5
    assert [len(batch.requests) for batch in mock.batches.values()] == [2, 2, 1]
    assert max(map(len, mock.files.values())) <= 4000
    mock.end(only=1)
    mock.fault = lambda call: mock.creates(call) and Answer(mock.error(429, "The queue is full"), 429)
    assert mock.run(samples=8, tokens_in_flight=2600).waiting == 3
    mock.fault = lambda call: None
    assert mock.run(samples=8, tokens_in_flight=2600).waiting == 5
    assert paid_once(mock, 7)


def test_other_commands_do_not_pay_for_what_is_out(vendor):
    mock = vendor()
    mock.run()
    more = mock.run(batch=False, samples=5)
    assert (more.waiting, more.cells[0].scored) == (4, 1)
    assert "paid for twice" in mock.cli(command="find", batch=False).err
    mock.end()
    assert mock.run(batch=False, samples=5).complete
    assert paid_once(mock)


def test_settings_are_fixed_once_a_batch_is_out_and_other_tasks_keep_their_replies(vendor):
    mock = vendor()
    mock.run()
    with pytest.raises(UsageError, match="--seed"):
        mock.run(seed=1)
    mock.end()
    assert mock.run(lengths=600).waiting == 4
    mock.end()
    assert mock.run(lengths="512,600").complete
    assert paid_once(mock, 8)


@pytest.mark.parametrize("kind", [Anthropic, Gemini])
def test_the_key_goes_to_no_address_that_the_vendor_names(vendor, kind):
    mock, elsewhere = vendor(kind), vendor(kind)
    mock.url = elsewhere.url
    mock.run()
    mock.end()
    assert mock.run().complete
    assert not elsewhere.server.calls


def test_several_models_share_one_cap(vendor, cli):
    mocks = vendor(OpenAi), vendor(Anthropic)
    shared = {name: value for name, value in mocks[0].options.items() if name != "base_url"}
    models = [f"{mock.model} --base-url {mock.url}{mock.base}" for mock in mocks]

    def run(*more):
        return cli("run", *models, *flag_words(shared, ()), *more)

    assert run("--max-cost", 0.0065).code == 4
    sent = sum(mock.billed.total() for mock in mocks)
    assert 2 < sent < 8
    for mock, code in zip(reversed(mocks), (4, 1), strict=True):
        mock.end()
        assert run("--max-cost", 0.0065).code == code
    assert sum(mock.billed.total() for mock in mocks) == sent
    assert run().code == 4
    for mock in mocks:
        mock.end()
    assert run().code == 0
    assert all(map(paid_once, mocks))


def test_what_has_no_batches_refuses(vendor, cli):
    mock = vendor()
    for outcome in (
        mock.cli(command="find"),
        mock.cli(workers=2),
        cli("gate sim:perfect sim:decay --batch"),
        cli("gate hf:a hf:b --batch --quick"),
        cli(f"run azure:m --batch --base-url {mock.url}"),
        cli("run hf:nothing --batch --dry-run"),
    ):
        assert (outcome.code, "--batch" in outcome.err) == (2, True), outcome.err
    mock.fault = lambda call: "batches" in call.path and Answer({}, 404)
    assert "Without --batch" in mock.cli().err
    assert not mock.live
