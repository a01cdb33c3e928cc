import subprocess
import sys

import pytest
from making import maker, tokenizer
from tiny_model import SMOLLM2

from longrule.core.samples import Key
from longrule.tokenizers.audited import AuditedEncoder

LONG = "".join(f"Ferry {i} leaves the harbour at noon.\n" for i in range(6000))


def encoder(misreading=lambda text: text):
    """The authority reads some text in another way than fastokens does."""
    real = tokenizer(SMOLLM2)
    return AuditedEncoder(real.inner.backend_tokenizer.to_str, lambda text: real.encode(misreading(text)))


@pytest.mark.parametrize("name", [SMOLLM2, "openai-community/gpt2"])
def test_long_prompts_have_the_tokens_of_the_models_own_tokenizer(name):
    made = maker(name, "base")
    for task in made.specs:
        sample = made.make(Key(task, 20_000, 1))
        ids = made.framing.ids(sample.prompt)
        assert 0.99 * 20_000 <= len(ids) + sample.budget <= 20_000
        assert len(ids) == sample.tokens
        assert made.framing.ids(sample.prompt, quickly=True) == ids
    assert made.framing.tokenizer._fast.ids(LONG) is not None


def test_a_long_prompt_does_not_depend_on_those_before_it():
    alone, after = maker(), maker()
    after.make(Key("qa_1", 20_000, 5))
    assert alone.make(Key("qa_1", 20_000, 3)) == after.make(Key("qa_1", 20_000, 3))


def test_depths_of_a_long_prompt_are_those_of_a_full_count():
    made = maker()
    count = made.framing.tokenizer.count
    for number in range(4):
        sample = made.make(Key("niah_single_2", 40_000, number))
        (start, end), (needle,) = sample.context, sample.needles
        before, after = count(sample.body[start : needle.span[0]]), count(sample.body[needle.span[1] : end])
        assert needle.depth == pytest.approx(before / (before + after), abs=2e-4)


def test_one_difference_anywhere_in_the_first_long_text_retires_it():
    fast = encoder(lambda text: text.replace("Ferry 4321 ", "Ferry "))
    assert fast.ids(LONG) is None
    assert fast.ids("Ferry 1 leaves. " * 20_000) is None


def test_a_new_character_is_checked_wherever_it_stands():
    fast = encoder(lambda text: text.replace("\u2009", " "))
    assert fast.ids(LONG).tolist() == tokenizer(SMOLLM2).encode(LONG)
    assert fast.ids(f"{LONG[:90_000]}\u00e9{LONG[90_000:]}") is not None
    assert fast.ids(f"{LONG[:90_000]}\u2009{LONG[90_000:]}") is None


def test_the_fast_tokenizer_is_renewed_after_many_long_numbers(monkeypatch):
    monkeypatch.setattr("longrule.tokenizers.fast._MOST_NUMBERS", 1000)
    audited = encoder()
    ids, first = audited.ids(LONG).tolist(), audited._fast._inner
    audited.ids(" ".join(map(str, range(10**6, 10**6 + 2000))))
    assert audited._fast._inner is first
    assert audited.ids(LONG).tolist() == ids and audited._fast._inner is not first


def test_a_tokenizer_that_fastokens_refuses_counts_alone():
    t5 = tokenizer("google-t5/t5-small")
    assert t5.count(LONG) == len(t5.encode(LONG))
    assert t5._fast.retired


def test_a_process_that_loads_no_model_leaves_torch_alone(monkeypatch):
    monkeypatch.setenv("LONGRULE_TOKENIZER_ONLY", "1")
    code = (
        "import sys; from longrule.tokenizers import load_tokenizer;"
        f"t = load_tokenizer({SMOLLM2!r}); print('torch' in sys.modules, t.fingerprint, repr(t.render('a')))"
    )
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    real = tokenizer(SMOLLM2)
    assert (said.stdout, said.stderr) == (f"False {real.fingerprint} {real.render('a')!r}\n", "")
