"""A result belongs to one model."""

import json
import random
import shutil
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest
from chat_server import ChatServer, needle
from loopback import Answer, serve
from making import tokenizer
from tiny_model import SMOLLM2

from longrule.core.records import Fingerprint, ProbeReply
from longrule.core.secrets import public_url
from longrule.runner import identity, model, retries
from longrule.runner.probe import PROMPTS
from longrule.store import address_change, behaviour_change, read_manifest, read_records

RUN = "run --tasks niah_single_1 --lengths 512"
FIND = "find --tasks niah_single_1 --lengths 512,1k --threshold 50"


class Served(ChatServer):
    """`shift` moves its log-probabilities, None offers none, and `jitter` is its rounding."""

    def __init__(self, **settings):
        super().__init__(lambda text: {"content": needle(text) if self.able else "No idea."})
        self.root, self.shift, self.jitter, self.system, self.able = "acme/fp16", 0, 0, None, True
        self.events, self.calls = {}, 0
        """What happens when the sample with this number arrives. It may return an answer."""
        self._random, self._turn = random.Random(0), threading.Lock()
        self.set(**settings)

    def set(self, answer=None, **settings):
        vars(self).update(settings)
        return answer

    def __call__(self, call):
        if call.path == "/v1/models":
            return {"data": [{"id": "m", "root": self.root}]}
        if call.path == "/v1/chat/completions" and "hidden within" in str(call.body):
            with self._turn:
                self.calls += 1
                if answer := self.events.get(self.calls, lambda: None)():
                    return answer
        answer = super().__call__(call)
        if isinstance(answer, Answer):
            return answer
        if call.body.get("logprobs") and self.shift is not None:
            values = [-n - self.shift + self._random.uniform(0, self.jitter) for n in range(1, 6)]
            top = [{"token": str(n), "logprob": value} for n, value in enumerate(values)]
            answer["choices"][0]["logprobs"] = {"content": [top[0] | {"top_logprobs": top}]}
        return answer | {"system_fingerprint": self.system() if callable(self.system) else self.system}


@pytest.fixture
def served(cli, monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(model, "load_tokenizer", lambda name, _: tokenizer(name))
    with ExitStack() as stack:

        def start(**settings):
            server = Served(**settings)
            server.url = stack.enter_context(serve(server)).url + "/v1"

            def run(flags="", command=f"{RUN} --samples 2", out="r"):
                name, rest = command.split(" ", 1)
                usual = f"--tokenizer {SMOLLM2} --corpus builtin --no-first-check --json --out {out}"
                return cli(f"{name} openai:m --base-url {server.url} {usual} {rest} {flags}")

            server.run = run
            return server

        yield start


def files(folder="r"):
    return [Path(folder, name).read_bytes() for name in ("run.json", "records.jsonl")]


def scored(folder="r"):
    return [record for record in read_records(Path(folder)) if not record.problem]


@pytest.mark.parametrize(
    "command",
    [
        f"{RUN} --samples 2",
        FIND,
        "niah --lengths 512 --depths 0,100 --repeats 1",
        "sweep --vary vt.num_hops=1,2 --lengths 1k --samples 1",
    ],
)
def test_a_finished_run_notices_another_model(served, command):
    server = served()
    assert server.run(command=command).code == 0
    asked = len(server.prompts)
    assert (server.run(command=command).code, len(server.prompts)) == (0, asked)
    before, server.shift = files(), 0.3
    server.probes.clear()
    result = server.run(command=command)
    assert (result.code, result.out, files()) == (2, "", before)
    assert "log-probabilities" in result.err and "Nothing to run" not in result.err
    assert sum(server.count(text) + 12 for text in server.probes) < 5000


@pytest.mark.parametrize(
    ("first", "then", "named"),
    [
        ({}, {"shift": 0.3}, "log-probabilities"),
        ({}, {"root": "acme/int4"}, "acme/int4"),
        ({}, {"snapshot": "m-2027"}, "m-2027"),
        ({"system": "fp_1"}, {"system": "fp_2"}, "fp_2"),
        ({"shift": None}, {"able": False}, "replies to fixed prompts"),
    ],
)
def test_each_sign_of_a_change_refuses_until_the_user_vouches(served, cli, first, then, named):
    server = served(**first)
    server.run()
    server.set(**then)
    refused = server.run()
    assert (refused.code, named in refused.err, "--same-model" in refused.err) == (2, True, True)
    assert server.run("--same-model").code == 0
    result = cli("score r --json").json
    assert named in result["protocol"]["same_model"][0]
    assert any("--same-model" in warning for warning in result["warnings"])
    assert server.run(command=f"{RUN} --samples 3").code == 0


def test_rounding_is_no_alarm_and_hides_no_change(served):
    server = served(jitter=0.3, system=iter(map(str, range(10**4))).__next__)
    assert [server.run().code for _ in range(6)] == [0] * 6
    server.shift = 1
    assert server.run().code == 2


def test_a_model_that_rounds_more_in_a_batch_does_not_hide_behind_that():
    def rounds(*values):
        return Fingerprint(rounds=[[ProbeReply(text="", steps=[("a", {"a": -value})])] for value in values])

    plain, coarse = rounds(1, 1.05, 1), rounds(1.35, 1.5, 1.35)
    assert behaviour_change([plain], [coarse]) and behaviour_change([coarse], [plain])


def test_a_server_that_refuses_log_probabilities_is_known_by_its_replies(served):
    refusal = Answer({"error": {"message": "logprobs are not allowed"}}, 403)
    server = served(fault=lambda call: call.body.get("logprobs") and refusal)
    assert [server.run().code, server.run().code] == [0, 0]
    server.able = False
    assert server.run().code == 2


def test_a_server_that_cannot_be_checked_prints_no_old_scores(served):
    server = served()
    server.run()
    server.fault = lambda call: Answer({"error": "down"}, 503)
    result = server.run()
    assert (result.code, result.out, "could not be checked" in result.err) == (1, "", True)
    assert server.run("--same-model").json["protocol"]["same_model"] == ["a check that got no answer"]


def test_the_same_model_at_a_new_address_resumes_and_another_does_not(served):
    first, moved, other = served(), served(), served(shift=1)
    first.run()
    refused = other.run()
    assert (refused.code, first.url in refused.err, other.url in refused.err) == (2, True, True)
    result = moved.run(command=f"{RUN} --samples 3")
    assert (result.code, "answers as before" in result.err, first.url in result.err) == (0, True, True)
    assert result.json["protocol"]["addresses"] == [first.url, moved.url]


def test_a_folder_without_a_fingerprint_resumes_and_gets_one_with_its_next_sample(served):
    server = served()
    server.run()
    manifest = json.loads(Path("r/run.json").read_text())
    del manifest["fingerprints"], manifest["addresses"], manifest["same_model"]
    Path("r/run.json").write_text(json.dumps(manifest))
    result = server.run()
    assert (result.code, "no fingerprint" in result.err, "address" in result.err) == (0, True, False)
    assert not read_manifest(Path("r")).fingerprints
    assert server.run(command=f"{RUN} --samples 3").code == 0
    assert read_manifest(Path("r")).fingerprints


def test_an_address_is_the_same_without_what_an_early_folder_left_out(served):
    def at(url, addresses):
        return whole.model_copy(update={"options": {"base_url": [url]}, "addresses": addresses})

    served().run()
    whole, url = read_manifest(Path("r")), public_url("http://ann:secret@127.0.0.1:8/v1/?tenant=abcdef")
    assert address_change(at("http://127.0.0.1:8/v1", []), at(url, [url])) is None
    assert address_change(at("http://127.0.0.1:9/v1", []), at(url, [url]))


def test_servers_that_share_a_run_must_answer_alike(served):
    one, other = served(), served(shift=0.3)
    result = one.run(f"--base-url {other.url}")
    assert (result.code, "do not serve one model" in result.err, scored()) == (2, True, [])
    assert one.run(f"--base-url {other.url} --same-model").code == 0


@pytest.mark.parametrize("slots", [1, 4])
@pytest.mark.parametrize("change", [{"root": "acme/int4"}, {"shift": 1}])
@pytest.mark.parametrize("outage", [Answer(None), None])
def test_a_server_that_comes_back_as_another_model_stops_the_run(served, cli, outage, change, slots):
    server, command = served(), f"{RUN} --samples 12 --concurrency {slots}"
    server.events[7] = lambda: server.set(outage, able=False, **change)
    result = server.run(command=command)
    assert (result.code, "changed during the run" in result.err) == (2, True)
    assert all(record.answers[0] in record.reply for record in scored())
    if slots == 1:
        # Without an outage, nothing tells when it happened.
        assert len(scored()) == (6 if outage else 0)
    assert "changed during the run" in cli("score r").err
    server.set(able=True, root="acme/fp16", shift=0)
    cell = server.run(command=command).json["cells"][0]
    assert (cell["score"], cell["scored"]) == (100, 12)


def test_a_search_forgets_what_it_learnt_from_samples_in_doubt(served):
    server = served()
    server.events[3] = lambda: server.set(able=False, shift=1)
    assert server.run(command=FIND).code == 2
    finding = read_manifest(Path("r")).finding
    assert (finding.finished, finding.tokens, scored()) == (False, 0, [])


def test_a_long_run_is_checked_on_the_way(served, monkeypatch):
    monkeypatch.setattr(identity, "CHECK_SECONDS", -1)
    server = served()
    server.events[3] = lambda: server.set(shift=1)
    assert server.run(command=f"{RUN} --samples 9 --concurrency 1").code == 2
    assert (server.calls, [record.index for record in scored()]) == (3, [0])


@pytest.mark.parametrize(("status", "checks"), [(503, 3), (429, 0)])
def test_a_flaky_server_loses_nothing_and_is_checked_only_so_often(served, status, checks):
    server = served(events=dict.fromkeys(range(1, 20, 2), lambda: Answer({"error": "busy"}, status)))
    cell = server.run(command=f"{RUN} --samples 10 --concurrency 1").json["cells"][0]
    assert (cell["score"], cell["scored"]) == (100, 10)
    assert len(server.probes) == len(PROMPTS) * (3 + checks + 1)


SIM = "run sim:perfect --tasks vt --lengths 1k --samples 2"


@pytest.mark.parametrize("first", ["--label fp16", ""])
def test_a_folder_keeps_its_label(cli, first):
    cli(f"{SIM} --out r {first}")
    before, result = files(), cli(f"{SIM} --out r --label int4")
    assert (result.code, "int4" in result.err, result.out, files()) == (2, True, "", before)
    assert cli(f"{SIM} --out r --label int4 --same-model --json").json["label"] == "int4"
    assert cli(f"{SIM} --out r --json").json["label"] == "int4"


def test_the_flag_overrules_no_setting(cli):
    cli(f"{SIM} --out r")
    assert cli(f"{SIM} --out r --seed 1 --same-model").code == 2
    assert cli(f"{SIM.replace('perfect', 'decay')} --out r --same-model").code == 2


@pytest.mark.parametrize("shard", ["", "--shard 1/1"])
def test_labels_that_are_spelled_alike_get_a_folder_each(cli, shard):
    for label in ["bias=+1", "bias=-1"] * 2:
        assert cli(f"{SIM} {shard} --label {label}").code == 0
    first, second = sorted(Path("runs").rglob("run.json"), key=lambda path: len(str(path)))
    assert [read_manifest(path.parent).label for path in (first, second)] == ["bias=+1", "bias=-1"]
    # The name that release 1bc4391 gave it.
    assert first.parts[1].removesuffix("-shards") == "sim-perfect-bias-1"
    shutil.rmtree(Path(*first.parts[:2]))
    assert "Nothing to run" in cli(f"{SIM} {shard} --label bias=-1").err


def test_two_labels_are_neither_merged_nor_a_noise_floor(cli):
    for label in ("fp16", "int4"):
        cli(f"{SIM} --out {label} --label {label}")
    result = cli("merge fp16 int4 --out both --no-report")
    assert (result.code, "int4" in result.err, Path("both").exists()) == (2, True, False)
    assert cli("merge fp16 int4 --out both --no-report --same-model --json").json["protocol"]["same_model"]
    compared = cli("compare fp16 int4 --json").json
    assert (compared["noise_floor"], compared["settings"]) == (
        False,
        [{"name": "label", "a": "fp16", "b": "int4"}],
    )


def test_merge_and_compare_go_by_address_and_behaviour(served, cli):
    servers = {"a": served(), "twin": served(), "other": served(shift=0.3)}
    for name, server in servers.items():
        server.run(out=name)
    assert cli("merge a twin --out both --no-report").code == 0
    assert "log-probabilities" in cli("merge a other --out mixed --no-report").err
    names = [[each["name"] for each in cli(f"compare a {b} --json").json["settings"]] for b in servers]
    assert names == [[], ["address"], ["log-probabilities on fixed prompts", "address"]]


@pytest.mark.parametrize("shift", [0, 0.01])
def test_a_gate_notices_that_the_baselines_server_was_not_restarted(cli, served, shift):
    server = served()
    server.run()
    server.set(shift=shift)
    ran = cli(f"gate r openai:m --base-url {server.url} --tokenizer {SMOLLM2} --samples 2 --json")
    assert any("Was the server restarted?" in each for each in ran.json["warnings"]) == (not shift)


def test_a_replaced_key_in_the_extra_body_can_be_vouched_for(cli):
    line = "run sim:perfect --tasks niah_single_1 --lengths 256 --samples 1 --extra-body"
    assert cli(line, '{"auth": "the-old-key"}').code == 0
    assert "pass --same-model" in cli(line, '{"auth": "the-new-key"}').err
    assert cli(line, '{"auth": "the-new-key"}', "--same-model").code == 0
