"""Settings that make a huge bare prompt are refused by name, without counting every sample."""

import pytest
from making import maker

from longrule import UsageError


@pytest.mark.parametrize(
    ("suite", "changes", "counts"),
    [
        ("ruler", ["cwe.freq_cw=10000", "cwe.num_cw=10"], 0),
        ("ruler", ["niah_single_1.num_needle_k=100", "niah_single_1.num_needle_v=100"], 0),
        ("ruler", ["vt.num_chains=100", "vt.num_hops=200"], 0),
        ("hard", ["ordinal.num_items=100", "ordinal.num_people=50"], 0),
        ("hard", ["arithmetic.num_decoys=1000"], 1),
    ],
)
def test_a_huge_bare_prompt_is_refused_with_its_settings(monkeypatch, suite, changes, counts):
    made, counted = maker(suite=suite, changes=changes), []
    count = type(made.framing).count
    monkeypatch.setattr(type(made.framing), "count", lambda *args: counted.append(1) or count(*args))
    with pytest.raises(UsageError, match=f"With {', '.join(changes)}, a prompt takes at least"):
        made.check([changes[0].partition(".")[0]], [4096], 500)
    assert len(counted) == counts


def test_the_same_settings_work_at_a_length_that_holds_them():
    made = maker(suite="hard", changes=["arithmetic.num_decoys=1000"])
    assert made.least_length(["arithmetic"], 2, 16_384) == 16_384
