"""Real presses on a small random Llama. `kvpress.sh` installs kvpress."""

import kvpress
import pytest
import tiny_model
from transformers import AutoModelForCausalLM, pipeline

import longrule
from longrule.integrations.kvpress import Pressed

# kvpress encodes context and question apart. In this task, that gives the tokens of the whole prompt.
PROBLEMS = {"tasks": "niah_single_1", "lengths": 512, "samples": 1, "corpus": "builtin"}
PRESSES = {
    "knorm": lambda: kvpress.KnormPress(0.5),
    "snapkv": lambda: kvpress.SnapKVPress(0.5),
    "adakv": lambda: kvpress.AdaKVPress(kvpress.ExpectedAttentionPress(0.5)),
    "rerotated": lambda: kvpress.KeyRerotationPress(kvpress.StreamingLLMPress(0.5)),
    "composed": lambda: kvpress.ComposedPress([kvpress.KnormPress(0.2), kvpress.TOVAPress(0.3)]),
    "decoding": lambda: kvpress.DecodingPress(kvpress.KnormPress(), compression_interval=4, target_size=64),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    # AdaKV masks a key by one that all queries miss. That needs wide heads, and no token whose embedding is 0.
    settings = {"num_hidden_layers": 2, "hidden_size": 128, "pad_token_id": 0}
    return str(tiny_model.build(tmp_path_factory.mktemp("tiny"), **settings))


@pytest.fixture(scope="module")
def model(folder):
    return AutoModelForCausalLM.from_pretrained(folder)


def replies(model):
    return {r.task: r.reply.strip() for r in longrule.run(model, progress=False, **PROBLEMS).records()}


def test_without_a_press_the_replies_are_the_plain_models(model):
    assert replies(Pressed(model)) == replies(model) != replies(Pressed(model, PRESSES["knorm"]()))


@pytest.mark.parametrize("name", PRESSES)
def test_the_replies_are_those_of_kvpress_itself(folder, name):
    pipe = pipeline("kv-press-text-generation", model=folder, device="cpu")
    theirs = {}
    for each in longrule.generate(folder, **PROBLEMS):
        asked = {"question": each.question, "answer_prefix": each.answer_prefix}
        found = pipe(each.context, press=PRESSES[name](), max_new_tokens=each.max_new_tokens, **asked)
        theirs[each.task] = found["answer"].strip()
    assert replies(Pressed(pipe, PRESSES[name]())) == theirs


def test_a_press_leaves_the_model_as_it_was(model):
    before = replies(model)
    replies(Pressed(model, PRESSES["adakv"]()))
    assert replies(model) == before
