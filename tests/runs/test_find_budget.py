"""What `find` tells on a small budget, and its two narrower questions."""

from pathlib import Path

import pytest

import longrule
from longrule.analysis.search.curves import Seen
from longrule.analysis.search.estimate import Goal, best_guess
from longrule.analysis.search.words import guessed
from longrule.core.records import Estimate

K = 1024
MODEL = "sim:512=100,1k=97,2k=50,4k=30"
LINE = "--tasks niah_single_1,niah_multikey_2 --lengths 512,1k,2k,4k --threshold 80 --no-first-check"
FIND = f"find {MODEL} {LINE} --out out"


def test_a_capped_search_guesses_apart_from_what_it_certifies(cli):
    capped = cli(f"{FIND} --max-tokens 20k --price 100,100 --json")
    found, guess = capped.json["search"], capped.json["search"]["estimate"]
    assert (capped.code, found["effective_length"], capped.json["effective_length"]) == (1, None, None)
    assert guess["low"] <= guess["length"] <= (guess["high"] or 4 * K)
    shown = " ".join(cli("score out").out.split())
    assert "Effective length, best guess: " in shown
    assert "not certified: its range is about 80% likely" in shown
    assert "more tokens ($" in shown
    assert cli("report out").code == 1
    assert "Effective length, best guess" in Path("out/report.html").read_text()
    assert cli("score out --fail-under 512").code == 1

    settled = cli(f"{FIND} --price 100,100 --yes --json").json["search"]
    assert (settled["effective_length"], settled["estimate"]["tokens_to_settle"]) == (K, None)
    assert K <= settled["estimate"]["low"] <= settled["estimate"]["high"] <= 2 * K
    assert 0.2 < (settled["tokens"] - found["tokens"]) / guess["tokens_to_settle"] < 5


def test_a_guess_holds_a_cliff_that_leaves_nothing_to_luck(cli):
    guess = cli(f"find sim:1k=100,2k=0 {LINE} --max-tokens 20k --json").json["search"]["estimate"]
    assert guess["low"] <= 1200 <= guess["high"] <= 2 * K


def test_capped_models_are_ranked_by_their_guesses(cli):
    shown = cli(f"find sim:512=40,4k=5 sim:100 {LINE} --max-tokens 12k")
    assert shown.code == 1
    assert "By the best guesses, sim:100 reaches furthest" in " ".join(shown.out.split())


def test_monotone_leaves_the_longer_lengths_alone(cli):
    found = cli(f"find sim:512=100,1k=10,2k=10,4k=100 {LINE} --monotone --concurrency 1 --json").json[
        "search"
    ]
    assert (found["effective_length"], found["effective_range"]) == (512, [512, 512])
    assert 4 * K not in [row["length"] for row in found["lengths"]]
    assert "do not recover" in found["guarantee"]
    # The same folder does not pass the assumed answer off as a proven one.
    assert cli(f"find sim:512=100,1k=10,2k=10,4k=100 {LINE} --json").json["effective_length"] == 4 * K


@pytest.mark.parametrize(("length", "holds", "code"), [(K, True, 0), (3 * K, False, 3)])
def test_up_to_asks_about_one_length(cli, length, holds, code):
    result = cli(f"{FIND} --up-to {length} --fail-under {length} --json")
    found = result.json["search"]
    assert (result.code, found["holds"], result.json["complete"]) == (code, holds, True)
    assert [row["length"] for row in found["lengths"]] == [length]
    assert f"Holds at {length // K}K: {'yes' if holds else 'no'}" in cli("score out").out


def test_up_to_from_python_and_for_several_models(cli):
    options = {"tasks": ["niah_single_1"], "threshold": 80, "progress": False}
    assert longrule.find("sim:100", up_to="1k", monotone=True, **options).search.holds is True
    shown = cli(f"find sim:10 sim:20 {LINE} --up-to 1k")
    assert (shown.code, "none holds at 1K" in shown.out) == (0, True)


def test_up_to_names_a_length_that_fits(cli, fake):
    fake(lambda _: "", window=700)
    line = "find fake:m --tasks niah_single_1 --threshold 80 --dry-run --up-to"
    refused = cli(f"{line} 1k")
    assert (refused.code, "Pass --up-to 700" in refused.err) == (2, True)
    assert cli(f"{line} 700").code == 0
    assert "Drop --refine" in cli(f"{line} 700 --refine 1").err


def test_a_dry_run_shows_what_budgets_buy(cli):
    line = "find sim:90 --dry-run --threshold 85.6 --price 2.5,10 --max-cost 20"
    budgets = cli(f"{line} --json").json["budgets"]
    assert 20 in [round(offer["cost"]) for offer in budgets]
    chances = [list(offer["settles"].values()) for offer in budgets]
    assert all(list(each) == sorted(each) for each in (*chances, *zip(*chances, strict=True)))
    assert chances[0][0] < 0.1 < 0.9 < chances[-1][-1]
    assert "--tolerance 3" in cli(line).out


def test_a_guess_narrows_with_evidence_and_allows_for_lost_samples():
    def guess(worth, doubt=0.0):
        seen = {
            n * K: Seen(p - doubt, p + doubt, worth) for n, p in ((4, 0.95), (8, 0.9), (16, 0.8), (32, 0.6))
        }
        return best_guess(list(seen), seen, Goal(0.85, 0.01))[0]

    few, many, lossy = guess(20), guess(2000), guess(2000, 0.05)
    assert few.low < many.low < 8 * K * 2**0.5 < many.high < few.high
    assert lossy.high / lossy.low > many.high / many.low


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        ((41000, 26500, 62100), "about 40K (26K to 61K)"),
        ((5000, 0, None), "about 4.9K (under 4K to over 128K)"),
        ((128 * K, 110 * K, None), "128K or more (110K to over 128K)"),
        ((128 * K, 128 * K, None), "128K or more"),
        ((0, 0, 0), "under 4K"),
    ],
)
def test_a_guess_in_words(figures, words):
    estimate = Estimate(**dict(zip(("length", "low", "high"), figures, strict=True)), model="")
    assert guessed(estimate, [4 * K, 128 * K]) == words
