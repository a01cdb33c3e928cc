"""`Pressed`, with a stand-in for kvpress. tests/integration has the real one."""

import sys
import types
from dataclasses import dataclass, field

import pytest
import tiny_model
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

import longrule
from longrule.integrations.kvpress import Pressed

PROBLEMS = {"tasks": "vt", "lengths": 768, "samples": 1, "corpus": "builtin"}


@dataclass
class Press:
    compression_ratio: float = 0.5
    inner: object = None
    scores: object = field(default=None, init=False)


@pytest.fixture
def calls(monkeypatch):
    """The context, question and press of each call of the pipeline."""
    made = []

    class Pipeline:
        def __init__(self, model, tokenizer, device):
            self.model = model

        @torch.no_grad()
        def forward(self, parts, press, max_new_tokens):
            context, (question,), cache = parts["context_ids"], parts["questions_ids"], DynamicCache()
            made.append((context[0].tolist(), question[0].tolist(), press))
            self.model(context, past_key_values=cache)
            self.generate_answer(question, cache, max_new_tokens)

        def generate_answer(self, ids, cache, budget):
            for _ in range(budget):
                ids = self.model(ids, past_key_values=cache).logits[:, -1:].argmax(-1)

    module = types.SimpleNamespace(BasePress=Press, KVPressTextGenerationPipeline=Pipeline)
    monkeypatch.setitem(sys.modules, "kvpress", module)
    return made


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return AutoModelForCausalLM.from_pretrained(str(tiny_model.build(tmp_path_factory.mktemp("tiny"))))


def run(model, **options):
    return longrule.run(model, progress=False, **PROBLEMS | options)


@pytest.mark.parametrize("prompt", ["chat", "base"])
def test_the_press_gets_our_tokens_and_no_question(model, calls, prompt):
    tokenizer = AutoTokenizer.from_pretrained(model.name_or_path, model_max_length=64)
    result = run(Pressed(model, Press(), tokenizer), prompt=prompt)
    (example,) = longrule.generate(tokenizer, prompt=prompt, **PROBLEMS)
    context, question, press = calls[-1]
    assert context + question == tokenizer.encode(example.input + example.answer_prefix)
    assert tokenizer.decode(context).strip().endswith(example.context.strip()[-200:]) and press == Press()
    assert tokenizer.decode(question).strip().startswith(example.question.strip())
    assert [r.reply for r in result.records()] == [r.reply for r in run(model, prompt=prompt).records()]


def test_the_press_is_recorded_as_it_was_given(model, calls, tmp_path):
    press = Press(0.25, [Press(0.1)])
    first = Pressed(model, press)
    press.compression_ratio = 0.75
    inner = {"class": "Press", "compression_ratio": 0.1, "inner": None}
    build = run(first, out=tmp_path / "run").protocol["build"]
    assert build["press"] == {"class": "Press", "compression_ratio": 0.25, "inner": [inner]}
    assert calls[-1][2].compression_ratio == 0.25
    with pytest.raises(longrule.UsageError, match="press"):
        run(Pressed(model, press), out=tmp_path / "run")


def test_each_question_of_a_shared_haystack_is_pressed(model, calls):
    result = run(Pressed(model, Press()), tasks="niah_multikey_2", samples=2, share=2)
    assert calls[-1][0] == calls[-2][0] and calls[-1][1] != calls[-2][1]
    assert any("saves it no time" in warning for warning in result.warnings)


def test_a_prompt_past_the_window_is_not_cut(model, calls):
    result = run(Pressed(model, Press()), lengths=[768, 16384])
    assert [row.note for row in result.lengths] == [None, "does not fit"]


def test_what_is_no_model_or_no_press_is_refused(model, calls):
    with pytest.raises(longrule.UsageError, match="from_pretrained"):
        Pressed("org/model", Press())
    with pytest.raises(longrule.UsageError, match="not a press"):
        Pressed(model, 0.5)


def test_a_missing_kvpress_is_named(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "kvpress", None)
    with pytest.raises(longrule.LongruleError, match="pip install kvpress"):
        Pressed(model, Press())


def test_presses_take_turns_on_one_model_in_a_gate(model, calls):
    variants = {f"ratio={ratio}": Pressed(model, Press(ratio)) for ratio in (0.25, 0.5)}
    result = longrule.gate(
        {"full": model, **variants}, Pressed(model, Press(0.75)), progress=False, **PROBLEMS
    )
    assert [variant.label for variant in result.variants] == [*variants, "Press ratio=0.75"]
    assert {press.compression_ratio for _, _, press in calls if press} == {0.25, 0.5, 0.75}
    assert {row.difference for variant in result.variants for row in variant.lengths} == {0}
