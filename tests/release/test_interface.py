"""A program written against a release keeps working. Later releases may add names, and never lose one."""

import pytest
from release import observing as see

import longrule


def lost(old, new):
    """The names that each entry of `old` has, and that of `new` lacks."""
    missing = {name: sorted(set(names) - set(new.get(name, ()))) for name, names in old.items()}
    return {name: names for name, names in missing.items() if names}


def test_no_command_loses_a_flag_or_a_choice(golden):
    old = golden("flags")
    assert lost(old, {name: see.flags(name) for name in old}) == {}


def test_no_command_loses_a_json_key_or_changes_its_exit_code(golden):
    for line, old in golden("json_keys").items():
        new = see.printed(line)
        assert (new["code"], set(old["keys"]) - see.key_paths(new["json"])) == (old["code"], set()), line


def test_no_public_name_or_member_is_lost(golden):
    old = golden("python")
    assert lost(old["members"], see.python_surface()["members"]) == {}
    record = next(longrule.load("runs/grid").records())
    assert [name for name in old["record"] if not hasattr(record, name)] == []
    assert issubclass(longrule.UsageError, longrule.LongruleError)


def test_no_parameter_is_lost_moved_or_newly_required(golden):
    new = see.python_surface()["signatures"]
    for name, old in golden("python")["signatures"].items():
        assert set(old["accepted"]) <= set(new[name]["accepted"]), name
        assert set(new[name]["required"]) <= set(old["required"]), name


@pytest.mark.parametrize("name", ["run", "find"])
def test_every_option_of_a_measurement_is_accepted(golden, name):
    result = getattr(longrule, name)("sim:perfect", progress=False, **golden("python")["options"][name])
    assert (result.simulated, result.effective_length) == (True, 1024)


def test_every_option_of_generate_is_accepted(golden):
    examples = longrule.generate(see.TOKENIZER, **golden("python")["options"]["generate"])
    assert [(example.task, example.index) for example in examples] == [("vt", 0), ("vt", 1)]


def test_each_task_makes_the_same_examples(golden):
    """Each task is at its first version. One that gets a new version must be excepted here."""
    old = golden("prompts")
    for case in old["cases"]:
        assert see.prompts(case["options"], old["fields"]) == case["hashes"], case["options"]
