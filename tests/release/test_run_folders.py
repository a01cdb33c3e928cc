"""A run folder written by a release opens whole, and resumes. The folders hold simulated replies."""

import shutil
from pathlib import Path

import pytest
from release import observing as see

import longrule

KINDS = sorted({path.stem for path in see.GOLDEN.glob("*/runs/*.json")})
PROSE = {"warnings", "notes"}


def changes(old, new, path=""):
    """Where `new` lacks or contradicts `old`. It may have more keys, and word its sentences otherwise."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key not in new:
                yield f"{path}.{key} is lost"
            elif key not in PROSE:
                yield from changes(old[key], new[key], f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for place, pair in enumerate(zip(old, new, strict=True)):
            yield from changes(*pair, f"{path}[{place}]")
    elif isinstance(old, str) and isinstance(new, str) and old.endswith("."):
        return
    elif new != (pytest.approx(old) if isinstance(old, float) else old):
        yield f"{path} was {old!r}, and is {new!r}"


@pytest.mark.parametrize("kind", KINDS)
def test_it_opens_with_the_same_numbers(golden, kind):
    old, folder = golden(f"runs/{kind}")["score"], f"runs/{kind}"
    assert list(changes(old, see.printed(f"score {folder}"))) == []
    result = longrule.load(folder)
    assert list(changes(old["json"], result.to_dict())) == []
    assert [record.reply for record in result.records()] == [row[-1] for row in see.records(folder)]


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_reported_and_shown(golden, kind):
    folder = f"runs/{kind}"
    assert see.command(f"report {folder}").code == golden(folder)["score"]["code"]
    assert "SIMULATED" in Path(folder, "report.html").read_text("utf-8")
    task, length, index, _, reply = max(see.records(folder))
    shown = see.printed(f"show {folder} --task {task} --length {length} --index {index}")
    assert (shown["code"], shown["json"]["reply"]) == (0, reply)


# A cap holds for one command, so a stopped run goes on when it is repeated. That is its extension, below.
@pytest.mark.parametrize("kind", [kind for kind in KINDS if not kind.endswith("_stopped")])
def test_it_resumes_without_paying_again(golden, kind):
    old, path = golden(f"runs/{kind}"), Path("runs", kind, "records.jsonl")
    before = path.read_bytes()
    resumed = see.printed(old["command"])
    assert (resumed["code"], path.read_bytes()) == (old["code"], before)
    expected = old["score"]["json"] | {"shard_complete": True if kind == "shard" else None}
    assert list(changes(expected, resumed["json"])) == []


@pytest.mark.parametrize("kind", KINDS)
def test_it_extends_and_pays_only_for_what_is_new(golden, kind):
    folder = f"runs/{kind}"
    old, before = golden(folder)["extended"], see.records(folder)
    result = see.printed(old["command"])
    after = see.records(folder)
    assert (result["code"], after[: len(before)]) == (old["code"], before)
    assert len({tuple(row[:3]) for row in after}) == len(after) > len(before)
    if result["json"]["search"]:  # a better search may choose other samples
        assert 1024 <= result["json"]["effective_length"] < 2048
    else:
        assert see.fingerprint(after) == old["records"]


def test_a_folder_that_holds_both_a_grid_and_a_search(cli):
    shutil.copytree(Path(__file__).with_name("grid_and_search"), "old")
    result = cli("score old --json").json
    assert [cell["score"] for cell in result["cells"]] == [100, 50, 100, 0, 50, 50]
    assert (result["simulated"], result["effective_length"], len(result["no_context"])) == (True, 1024, 1)
    assert (result["search"]["effective_length"], result["search"]["tokens"]) == (1024, 22248)
    assert (cli("report old").code, cli("show old --task vt --index 1").code) == (0, 0)
