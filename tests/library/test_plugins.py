"""A plugin's slips are refused with their cause."""

import pytest
from making import corpora

from longrule import UsageError
from longrule.core import registry
from longrule.plugins import Draft, Lines, SampleError
from longrule.tasks.suites import select


@pytest.mark.parametrize("answers", ["123", ("",), ("1", " "), (), (123,), None])
def test_a_draft_needs_answers_that_can_be_scored(answers):
    with pytest.raises(UsageError, match="tuple of one or more strings"):
        Draft("", Lines([]), "", "", answers)


def test_an_unknown_cause_lists_the_known_ones():
    assert SampleError("cut", "why").cause == "cut"
    with pytest.raises(UsageError, match="Choose from: too_long"):
        SampleError("timeout", "why")


def test_a_plugin_cannot_take_a_built_in_name(monkeypatch, tmp_path, request):
    (info := tmp_path / "other-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: other\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[longrule.tasks]\nniah = other:Niah\n")
    monkeypatch.syspath_prepend(tmp_path)
    request.addfinalizer(registry._entries.cache_clear)
    registry._entries.cache_clear()
    with pytest.raises(UsageError, match="other names a task family 'niah', and so does longrule"):
        registry.load("tasks", "niah")
    assert registry.load("tasks", "qa")


def test_a_plugin_named_like_a_built_in_task_is_refused_when_that_is_used(monkeypatch, tmp_path, request):
    (info := tmp_path / "other-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: other\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[longrule.tasks]\nvt = other:Vt\n")
    monkeypatch.syspath_prepend(tmp_path)
    request.addfinalizer(registry._entries.cache_clear)
    registry._entries.cache_clear()
    vt, cwe = select("ruler", ["vt", "cwe"])
    assert cwe.task(corpora()).name == "cwe"
    with pytest.raises(UsageError, match="other names a task 'vt', and so does longrule"):
        vt.task(corpora())
