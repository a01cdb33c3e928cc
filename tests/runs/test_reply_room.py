"""A chat model that talks before it answers."""

import csv
import json
import random
import re

import pytest
from making import maker, tokenizer
from tiny_model import SMOLLM2

from longrule.analysis.diagnosis import diagnose
from longrule.api import running
from longrule.core.errors import UsageError
from longrule.core.records import Record
from longrule.plugins import Reply

RUN = "run fake:m --prefix user --tasks vt,niah_single_1 --corpus builtin --samples 3 --out out --json"
TALK = "To find what is asked for, we have to go through the text one line after another, noting each assignment that \
matters and leaving out all that does not. Having done so with care, and checked it twice, here is the result: "


def talker(talk=lambda request: TALK):
    def reply(request):
        words = f"{talk(request)}{', '.join(request.solve())}".split()
        count = min(len(words), request.max_tokens)
        return Reply(
            " ".join(words[:count]), "stop" if count == len(words) else "length", output_tokens=count
        )

    return reply


def scores(outcome):
    return [cell["score"] for cell in outcome.json["cells"]]


def test_a_faultless_talker_gets_100_and_keeps_its_room(cli, fake):
    requests = fake(talker())
    ran = cli(f"{RUN} --lengths 1k")
    assert (ran.code, scores(ran), ran.json["protocol"]["reply_room"]) == (0, [100, 100], 256)
    assert "talks before it answers" in ran.err
    assert len(requests) == 2 + 6
    assert scores(cli(f"{RUN} --lengths 1k,2k")) == [100] * 4
    assert [request.max_tokens for request in requests[-2:]] == [128 + 256, 30 + 256]


def test_the_default_lengths_leave_the_room_in_the_window(cli, fake):
    fake(talker(), window=1536)
    ran = cli(RUN)
    assert (ran.code, [(row["length"], row["score"]) for row in ran.json["lengths"]]) == (0, [(1280, 100)])


def test_a_search_makes_room_too(cli, fake):
    fake(talker())
    found = cli("find fake:m --prefix user --tasks vt --lengths 1k --threshold 50 --json").json
    assert (found["effective_length"], found["protocol"]["reply_room"]) == (1024, 256)


@pytest.mark.parametrize("between", [False, True])
def test_more_room_reopens_a_finished_search_also_if_a_run_raised_it(cli, fake, between):
    fake(talker(lambda request: TALK if request.sample.key.number else ""))
    line = "fake:m --prefix user --tasks vt --lengths 1k --threshold 50 --json"
    found = cli(f"find {line} --reply-room 0").json["search"]
    assert (found["finished"], found["effective_length"]) == (True, 0)
    if between:
        assert cli(f"run {line} --reply-room 256 --samples {found['samples']['vt']['1024']}").code == 0
    assert cli(f"find {line} --reply-room 256").json["effective_length"] == 1024


def test_declining_the_price_of_the_room_leaves_a_search_its_folder(cli, fake, monkeypatch):
    def confirm(*arguments, **settings):
        asked.append(arguments)
        if len(asked) == 2:
            raise UsageError("Declined.")

    asked, line = [], "find fake:m --prefix user --tasks vt --lengths 1k --threshold 50 --json"
    fake(talker())
    monkeypatch.setattr(running, "confirm_cost", confirm)
    assert "Declined" in cli(line).err
    assert cli(line).json["effective_length"] == 1024


def test_a_chat_server_that_talks_on_a_needle_passes_the_first_check(chat):
    count = tokenizer(SMOLLM2).count

    def talk(call):
        needle = re.findall(r"is: (\d+)\.", call.body["messages"][-1]["content"])
        whole = (
            " ".join([*random.Random(0).choices(TALK.split(), k=200), *needle]).split() if needle else ["OK"]
        )
        said = whole[: call.body.get("max_tokens") or call.body["max_completion_tokens"]]
        choice = {
            "message": {"content": " ".join(said)},
            "finish_reason": "stop" if said == whole else "length",
        }
        usage = {
            "prompt_tokens": count(call.body["messages"][-1]["content"]) + 11,
            "completion_tokens": len(said),
        }
        return {"model": "m", "choices": [choice], "usage": usage}

    ran = chat(fault=talk).run("--samples 20 --json")
    assert (scores(ran), ran.json["protocol"]["reply_room"]) == ([100], 512)


@pytest.mark.parametrize("talk", ["", "again and again " * 3000])
def test_no_room_for_a_terse_model_or_one_that_loops(cli, fake, talk):
    fake(talker(lambda request: talk))
    assert cli(f"{RUN} --lengths 1k").json["protocol"]["reply_room"] == 0


def test_the_advice_works_on_the_folder_and_pays_only_for_what_was_cut_off(cli, fake, tmp_path):
    requests = fake(talker(lambda request: TALK if request.sample.key.length == 2048 else ""))
    first = cli(f"{RUN} --lengths 1k,2k")
    assert scores(first) == [100, 100, 100, 0]
    assert first.json["failures"][1]["modes"] == {"cut_off": 3}
    advice = re.search(r"--reply-room \d+", " ".join(first.json["warnings"]))[0]
    before = len(requests)
    stopped = cli(f"{RUN} --lengths 1k,2k {advice} --max-tokens 3000")
    assert (stopped.code, stopped.json["cells"][-1]["unscored"]) == (1, 2)
    again = cli(f"{RUN} --lengths 1k,2k")
    assert (again.code, scores(again), len(requests) - before) == (0, [100] * 4, 3)
    assert scores(cli("score out --json")) == [100] * 4
    assert json.loads((tmp_path / "out/run.json").read_text())["protocol"]["reply_room"] == 512
    assert "--reply-room (512, now 0)" in cli(f"{RUN} --lengths 1k,2k --reply-room 0").err


def test_the_real_replies_of_llama_on_vt_were_cut_off(shared):
    with (shared / "reference/llama-3.1-8b-4096/submission.csv").open(encoding="utf-8") as file:
        replies = [row["Prediction"] for row in csv.DictReader(file) if row["Task"] == "vt"]
    talk, entry = [reply for reply in replies if reply.startswith("To ")], maker().task_entries()["vt"]
    records = (
        Record(task="vt", length=4096, index=0, answers=("QQQQQ",), reply=r, finish="length") for r in talk
    )
    assert len(talk) > 400
    assert {diagnose(record, entry) for record in records} == {"cut_off"}


def test_shards_that_found_different_rooms_can_be_merged_as_advised(cli, fake):
    shard = RUN.replace("--out out", "--lengths 1k --shard {0}/2 --out parts/{0}")
    for number, talk in enumerate(["", TALK]):
        fake(talker(lambda request, talk=talk: talk))
        cli(shard.format(number))
    advice = re.search(r"repeat each shard with (--reply-room \d+)", cli("merge parts --out all").err)[1]
    assert cli(f"{shard.format(0)} {advice}").code == 0
    assert scores(cli("merge parts --out all --no-report --json")) == [100, 100]
