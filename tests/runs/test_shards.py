from collections import Counter
from pathlib import Path

import pytest

from longrule import store

RUN = "run sim:decay --tasks niah_single_1,niah_multikey_2 --lengths 512,1k --samples 7 --share 3 --json"


def replies(folder):
    return sorted(
        (record.key, record.prompt_sha256, record.reply) for record in store.read_records(Path(folder))
    )


@pytest.mark.parametrize("numbers", [(0, 1, 2), (1, 2, 3)])
def test_merged_shards_equal_one_process(cli, numbers):
    whole = cli(f"{RUN} --out whole").json
    for number in numbers:
        shard = cli(f"{RUN} --shard {number}/3")
        assert (shard.code, shard.json["complete"], shard.json["shard_complete"]) == (0, False, True)
    merged = cli("merge runs/sim-decay-shards --out all --json --no-report")
    assert (merged.code, merged.json["cells"]) == (0, whole["cells"])
    parts = list(Path("runs/sim-decay-shards").iterdir())
    assert sorted(reply for part in parts for reply in replies(part)) == replies("all") == replies("whole")
    haystacks = Counter(
        haystack
        for part in parts
        for haystack in {(r.length, r.haystack) for r in store.read_records(part) if r.haystack is not None}
    )
    assert set(haystacks.values()) == {1}


def test_a_missing_shard_is_incomplete_and_can_be_added_or_run(cli):
    for number in (1, 2):
        cli(f"{RUN} --shard {number}/3 --out s{number}")
    before = {path: path.read_bytes() for path in Path("s1").iterdir()}
    assert cli("merge s1 --out all --no-report").code == 1
    assert cli("merge s1 s2 s2 all --out all --no-report").code == 1
    assert replies("all") == sorted(replies("s1") + replies("s2"))
    assert len(store.read_manifest(Path("all")).sessions) == 2
    assert cli(f"{RUN} --out all").code == 0
    assert len(replies("all")) == 28
    assert before == {path: path.read_bytes() for path in Path("s1").iterdir()}


def test_a_shard_keeps_its_samples_when_the_run_grows(cli):
    cli(f"{RUN} --shard 1/3 --out small")
    cli(f"{RUN.replace('512,', '400,512,').replace('samples 7', 'samples 9')} --shard 1/3 --out large")
    assert set(replies("small")) < set(replies("large"))


def test_a_stopped_shard_is_no_success(cli):
    assert cli(f"{RUN} --shard 1/2 --max-tokens 2k").code == 1


@pytest.mark.parametrize(("change", "name"), [("--seed 1", "--seed"), ("--prompt base", "--prompt")])
def test_parts_of_other_runs_are_refused(cli, change, name):
    cli(f"{RUN} --shard 1/2 --out a")
    cli(f"{RUN} --shard 2/2 --out b {change}")
    refused = cli("merge a b --out all")
    assert (refused.code, name in refused.err, Path("all").exists()) == (2, True, False)
    before = replies("b")
    assert (cli("merge a --out b").code, replies("b")) == (2, before)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{RUN} --shard 4/3", "Write I/N"),
        (f"{RUN} --shard /3", "Write I/N"),
        (f"{RUN} --shard 1/0", "Write I/N"),
        (f"{RUN} --shard 1/3 --fail-under 80", "longrule merge"),
        (f"{RUN} --gpus-per-worker 1", "needs --workers"),
        ("find sim:decay --shard 1/3", "no shards"),
        ("merge --out all", "Name the shards"),
        ("merge nowhere --out all", "nowhere"),
    ],
)
def test_wrong_usage_is_named(cli, line, message):
    result = cli(line)
    assert (result.code, message in result.err) == (2, True)
