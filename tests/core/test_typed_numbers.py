"""Numbers as people type them: read in the one way that makes sense, or refused with the fix."""

import itertools
import re

import pytest

from longrule.core import options as o
from longrule.core.errors import UsageError
from longrule.core.values import read_margin

KINDS = (o.RunOptions, o.NeedleOptions, o.SweepOptions, o.SearchOptions)
SIM = "sim:perfect --corpus builtin --lengths 1k"


def read(name, value):
    kind = next(kind for kind in KINDS if name in kind.model_fields)
    # The command line checks its options twice.
    return getattr(kind.parse(**kind.parse(**{name: value}).model_dump(exclude_unset=True)), name)


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("fail_under", "32,768", (32768,)),
        ("fail_under", ["32", "768"], (32768,)),
        ("fail_under", "64,000", (64000,)),
        ("fail_under", "8,500", (8500,)),
        ("fail_under", "80,131,072", (80, 131072)),
        ("fail_under", "16,384,80", (16384, 80)),
        ("fail_under", "80,512", (80, 512)),
        ("fail_under", "80,4k", (80, 4096)),
        ("fail_under", "500,80", (500, 80)),
        ("fail_under", "85,5", (85.5,)),
        ("fail_under", "85.125", (85.125,)),
        ("fail_under", "85%", (85,)),
        ("lengths", "4,096", (4096,)),
        ("lengths", "4.096", (4096,)),
        ("lengths", "32 768", (32768,)),
        ("lengths", "12,500", (12500,)),
        ("lengths", "512,4,096,32,768,262,144,1,048,576", (512, 4096, 32768, 262144, 1048576)),
        ("lengths", "64,000,128,000,1,000,000", (64000, 128000, 1000000)),
        ("lengths", "1,000:3,000:3,512", (512, 1000, 2000, 3000)),
        ("lengths", "1.5k,8k", (1536, 8192)),
        ("lengths", ["4k", 512], (512, 4096)),
        ("window", "131,072", 131072),
        ("window", "1,5k", 1536),
        ("max_tokens", "1,000,000", 10**6),
        ("max_tokens", "500.000", 500_000),
        ("max_tokens", "1,5m", 1_500_000),
        ("max_tokens", "1.500m", 1_500_000),
        ("samples", "1,000", 1000),
        ("samples", "1.000", 1000),
        ("reply_room", "2,048", 2048),
        ("max_cost", "2,50", 2.5),
        ("max_cost", "0,125", 0.125),
        ("max_cost", "1.250", 1.25),
        ("max_cost", "$1,000", 1000),
        ("max_cost", "1.234,5", 1234.5),
        ("max_time", "1,5h", 5400),
        ("threshold", "85,6", 85.6),
        ("tolerance", "0,5", 0.5),
        ("price", "2.5,10,1.25", (2.5, 10, 1.25)),
        ("price", "1000,0", (1000, 0)),
        ("depths", "0,0.5,1,50", (0, 0.5, 1, 50)),
        ("depths", "0%,0.5%,1%", (0, 0.5, 1)),
        ("depths", "50,0,100", (50, 0, 100)),
        ("depths", "25,5,0", (25, 5, 0)),
        ("depths", 0, (0,)),
        ("vary", "cwe.num_cw=10,100,500", ("cwe.num_cw=10,100,500",)),
        ("set", "vt.num_hops=2,vt.num_chains=3", ("vt.num_hops=2", "vt.num_chains=3")),
    ],
)
def test_the_one_sensible_reading(name, typed, meant):
    assert read(name, typed) == meant


def test_lists_of_short_lengths_stay_lists():
    for lengths in itertools.combinations(sorted({*range(128, 1000, 64), *range(200, 1000, 100)}), 2):
        assert read("lengths", "{},{}".format(*lengths)) == lengths


@pytest.mark.parametrize(
    ("name", "typed", "fix"),
    [
        ("fail_under", "0.85", "pass 85"),
        ("fail_under", "0,85", "pass 85"),
        ("fail_under", "32.768", "write 32768"),
        ("fail_under", "12,500", "thousands as 12500"),
        ("fail_under", "200,500", "thousands as 12500"),
        ("fail_under", "85,25", "decimals as 1.5"),
        ("fail_under", "1,5k", "decimals as 1.5"),
        ("lengths", "1,5k", "decimals as 1.5"),
        ("lengths", "4,8,16k", "its unit"),
        ("depths", "0,0.25,0.5,0.75,1", "Pass 0,25,50,75,100"),
        ("depths", [0.1, 0.9], "Pass 10,90"),
        ("depths", "0,0,25,0,5,0,75,1", "decimals as 1.5"),
        ("depths", "0,12,5,25", "decimals as 1.5"),
        ("depths", "0;12,5", "point for decimals"),
        ("threshold", "0,85", "pass 85"),
        ("tolerance", 0.02, "pass 2"),
        ("max_cost", "1,500", "Write 1500 or 1.5"),
        ("price", "2,5,10", "decimals with a point"),
        ("price", "0,15,0,60", "decimals with a point"),
        ("price", "1,000", "thousands as 12500"),
        ("vary", "cwe.freq_cw=500,1,000", "thousands as 12500"),
        ("vary", "fwe.alpha=1,5,2,5", "decimals as 1.5"),
        ("set", "fwe.alpha=1,5", "decimals as 1.5"),
    ],
)
def test_a_doubtful_number_is_refused_with_the_fix(name, typed, fix):
    with pytest.raises(UsageError, match=f"^{o.flag(name)}: .*{re.escape(fix)}"):
        read(name, typed)


def test_a_margin_is_in_points(cli, tmp_path):
    assert [read_margin(typed) for typed in (0, 0.5, "2,5", "2%")] == [0, 0.5, 2.5, 2]
    cli("run sim:perfect --tasks niah_single_1 --lengths 512 --samples 2 --out a")
    compared = cli("compare a a --margin 0.05 --json")
    assert (compared.json["margin"], "pass 5." in " ".join(compared.json["warnings"])) == (0.05, True)
    assert cli("report a a --margin 0.1 --out page.html").code == 0
    assert "pass 10." in (tmp_path / "page.html").read_text(encoding="utf-8")
    refused = cli("gate sim:perfect sim:decay --margin 0.02")
    assert (refused.code, "pass 2." in refused.err) == (2, True)


def test_flags_and_config_keys_are_read_alike(cli, tmp_path):
    (tmp_path / "c.yaml").write_text("fail-under: [32,768]\nmax-tokens: 1,000,000\n")
    for more in ("--fail-under 32,768 --max-tokens 1,000,000", "--config c.yaml"):
        result = cli(f"run {SIM} --tasks vt --samples 1 {more}")
        assert (result.code, "asks for 32K" in result.err) == (3, True)
    assert cli(f"niah {SIM} --dry-run --depths 0,0.25,0.5,0.75,1").code == 2
    assert cli(f"niah {SIM} --dry-run --depths 0,0.5% --repeats 1,000").code == 0
