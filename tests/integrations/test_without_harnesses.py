"""What needs no harness. `make test-harnesses` runs the real ones."""

import json
import math
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from making import tokenizer
from tiny_model import SMOLLM2

import longrule
from longrule.core.options import GenerateOptions
from longrule.integrations.inspect_ai.judging import table
from longrule.integrations.lm_eval import checks
from longrule.integrations.lm_eval.settings import read_options
from longrule.prompts.framing import Framing
from longrule.tasks.suites import SUITES

EXPORT = f"harness opencompass --tokenizer {SMOLLM2} --corpus builtin --samples 2 --lengths 1k,2k"


def test_the_include_path_has_every_suite_and_task(cli):
    folder = Path(cli("harness lm-eval").out.strip())
    files = [yaml.load(path.read_text(), yaml.BaseLoader) for path in folder.glob("*.yaml")]
    suites = {
        f"longrule_{suite}".removesuffix("_ruler"): [f"longrule_{spec.name}" for spec in specs]
        for suite, specs in SUITES.items()
        if suite != "ruler2"
    }
    assert {file["group"]: file["task"] for file in files if "group" in file} == suites
    assert {file["task"] for file in files if "class" in file} == set().union(*suites.values())


def test_lm_eval_options_come_from_the_metadata():
    metadata = {"seed": 1234, "max_seq_lengths": [8192], "longrule": {"set": "vt.num_hops=8"}}
    vt, cwe = read_options("vt", metadata), read_options("cwe", metadata)
    assert (vt.seed, vt.lengths, vt.set, cwe.set) == (0, (8192,), ("vt.num_hops=8",), None)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({"lengths": "4k"}, 'under "longrule"'),
        ({"longrule": "4k"}, "an object"),
        ({"longrule": {"suite": "hard"}}, "choose with --tasks"),
        ({"longrule": {"set": "vtt.num_hops=8"}}, "Did you mean 'vt'"),
        ({"longrule": {"reasoning": "low"}}, "thinking budget"),
    ],
)
def test_lm_eval_options_that_would_be_ignored_are_refused(metadata, message):
    with pytest.raises(longrule.UsageError, match=message):
        read_options("vt", metadata)


def test_lm_evals_window_must_hold_the_length_and_the_extra_reply():
    options = GenerateOptions(lengths="1k,4k", reply_room=10)
    checks.check_window(SimpleNamespace(max_length=4106), options)
    checks.check_window(SimpleNamespace(max_length=2047, tokenized_requests=False), options)
    with pytest.raises(checks.Refusal, match="max_length=4106"):
        checks.check_window(SimpleNamespace(max_length=4105), options)


@pytest.mark.parametrize(("copies", "fix"), [(0, "add_bos_token=True"), (2, "add_bos_token=False")])
def test_lm_eval_must_send_one_bos(monkeypatch, copies, fix):
    smol = tokenizer(SMOLLM2)
    monkeypatch.setattr(smol, "bos", ("<s>", 1))
    model = SimpleNamespace(tok_encode=lambda text: [1] * copies + smol.encode(text))
    with pytest.raises(checks.Refusal, match=fix):
        checks.check_tokens(model, Framing(smol, "base", "assistant"))


def test_lm_eval_must_have_our_chat_template():
    model = SimpleNamespace(apply_chat_template=lambda messages: "[INST] {prompt} [/INST]")
    with pytest.raises(checks.Refusal, match="one tokenizer for both"):
        checks.check_template(model, Framing(tokenizer(SMOLLM2), "chat", "assistant"))


def test_a_mean_that_lacks_a_task_has_no_number():
    scores = table([("a", 1, 100), ("a", 1, 0), ("b", 1, 100), ("a", 2, 100)], ["a", "b"], [1, 2])
    assert {name: score for name, score in scores.items() if not math.isnan(score)} == {
        "1": 75,
        "a@1": 50,
        "b@1": 100,
        "a@2": 100,
    }


def test_opencompass_gets_our_prompts_budgets_and_metrics(cli):
    outcome = cli(f"{EXPORT} --tasks vt,qa_1 --out there")
    assert outcome.code == 0 and "max_seq_len" in outcome.err
    datasets = runpy.run_path("there/datasets/longrule_gen.py")["longrule_datasets"]
    exported = [
        (
            *json.loads(line).values(),
            dataset["infer_cfg"]["inferencer"]["max_out_len"],
            "Qa" in str(dataset["eval_cfg"]),
        )
        for dataset in datasets
        for line in Path(dataset["path"]).read_text().splitlines()
    ]
    made = longrule.generate(
        SMOLLM2, corpus="builtin", samples=2, lengths="1k,2k", tasks="vt,qa_1", prefix="user"
    )
    assert exported == [
        (e.context + e.question, list(e.answers), e.max_new_tokens, e.metric == "any") for e in made
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{EXPORT} --out there --tasks graph", "no metric for graph"),
        (f"{EXPORT} --out there --prefix assistant", "--prefix user"),
        (EXPORT, "--out"),
        ("harness lm-eval --lengths 4k", "--metadata"),
    ],
)
def test_wrong_usage_writes_nothing(cli, line, message):
    outcome = cli(line)
    assert (outcome.code, message in outcome.err, Path("there").exists()) == (2, True, False)
