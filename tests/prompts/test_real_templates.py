"""Every chat template that trl ships, read from its install. The judge renders them with transformers alone."""

import re
from collections import Counter
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pytest
from jinja2 import UndefinedError
from tiny_model import SMOLLM2
from transformers import AutoTokenizer

from longrule.core.errors import UsageError
from longrule.core.options import HubOptions
from longrule.core.thinking import Thinking
from longrule.prompts.framing import Framing, choose_prefix
from longrule.scoring.markers import split_thinking
from longrule.tokenizers.huggingface import HuggingFaceTokenizer

TRL = find_spec("trl")
pytestmark = pytest.mark.skipif(TRL is None, reason="needs trl, for its chat templates")
MODES = {"default": Thinking(), "off": Thinking("off"), "on": Thinking.parse("4096")}
THOUGHT = dict.fromkeys(("reasoning_content", "thinking"), "WHY")


@pytest.fixture(scope="module")
def sources():
    files = Path(TRL.origin).with_name("chat_templates").glob("*.jinja")
    return {file.stem: file.read_text(encoding="utf-8") for file in files}


@pytest.fixture(scope="module")
def tokenizer():
    return HuggingFaceTokenizer("the model", HubOptions(), AutoTokenizer.from_pretrained(SMOLLM2))


def frame(tokenizer, source, thinking):
    tokenizer.template = source
    vars(tokenizer).pop("_takes_parts", None)
    try:
        return Framing(tokenizer, "chat", choose_prefix(None, thinking), thinking)
    except UsageError as error:
        return str(error)


def after_the_question(tokenizer, *turns, **variables):
    messages = [{"role": "user", "content": "ASK"}, *turns]
    parts = [each | {"content": [{"type": "text", "text": each["content"]}]} for each in messages]
    for chat in (messages, parts):
        with suppress(UndefinedError):
            text = tokenizer.inner.apply_chat_template(
                chat, tokenize=False, chat_template=tokenizer.template, **variables
            )
            if "ASK" in text:
                return text.partition("ASK")[2]
    raise AssertionError("the template drops the question")


def squeezed(text):
    """Without white space or an empty thought, which templates write in some turns only."""
    return re.sub(r"(<think>)?</think>|<\|channel>thought<channel\|>", "", "".join(text.split()))


def check_an_answer_comes_next(tokenizer, framing):
    ending = framing.prompt("ASK", "SAY").text.partition("ASK")[2]
    variables = framing.thinking.template_variables
    finished = after_the_question(tokenizer, {"role": "assistant", "content": "SAY"}, **variables)
    assert squeezed(finished).startswith(squeezed(ending))
    assert not framing.opens_thinking


def check_thinking_comes_next(tokenizer, framing):
    ending = framing.prompt("ASK", "SAY").text.partition("ASK")[2]
    assert ending == after_the_question(
        tokenizer, add_generation_prompt=True, **MODES["on"].template_variables
    )
    assert not re.search(r"(</think>|<channel\|>)\s*\Z", ending)
    turn = {"role": "assistant", "content": "SAY", **THOUGHT}
    finished = after_the_question(tokenizer, turn, **MODES["on"].template_variables)
    if "WHY" in finished:
        parts = split_thinking(finished.removeprefix(ending), framing.markers, opened=framing.opens_thinking)
        assert ("WHY" in parts.thinking, parts.answer.split("SAY")[0].strip()) == (True, "")


def test_each_is_framed_rightly_or_refused_with_a_fix_that_works(sources, tokenizer, subtests):
    counts = Counter()
    for name, source in sources.items():
        with subtests.test(name):
            made = {mode: frame(tokenizer, source, thinking) for mode, thinking in MODES.items()}
            default, off, on = made.values()
            for mode, framing in made.items():
                refused = isinstance(framing, str)
                counts[mode, "refused" if refused else "warned" if framing.warnings else "framed"] += 1
                if not refused:
                    (check_thinking_comes_next if mode == "on" else check_an_answer_comes_next)(
                        tokenizer, framing
                    )
            if isinstance(default, str):
                assert "--no-reasoning" in default
                assert on.opens_thinking and not off.opens_thinking
            if isinstance(off, str):
                assert "Drop it" in off and default.template
            else:
                # No flag is taken in silence and then changes nothing.
                assert (off.template != on.template) != bool(on.warnings)
    assert counts == {
        ("default", "framed"): 149,
        ("default", "refused"): 53,
        ("off", "framed"): 188,
        ("off", "refused"): 14,
        ("on", "framed"): 123,
        ("on", "warned"): 79,
    }


@pytest.mark.parametrize(
    ("name", "reasoning", "expected"),
    [
        ("gptoss", None, "<|start|>assistant<|channel|>final<|message|>"),
        ("gptoss", "low", "<|start|>assistant"),
        ("qwen3", None, "<|im_start|>assistant\n"),
        ("qwen3", "off", "<|im_start|>assistant\n<think>\n\n</think>\n\n"),
        ("glm5_3", "off", "<|assistant|><think></think>"),
        ("deepseek_r1_distill", "off", "<think>\n\n</think>\n\n"),
        ("muse_spark", None, "<|start|>assistant to=user<|message|>"),
    ],
)
def test_endings(sources, tokenizer, name, reasoning, expected):
    thinking = MODES.get(reasoning) or Thinking.parse(reasoning)
    assert frame(tokenizer, sources[name], thinking).template.endswith(expected)


@pytest.mark.parametrize(
    ("name", "reasoning", "expected"),
    [
        ("gptoss", "low", "Reasoning: low"),
        ("muse_glimmer", "low", "Reasoning strength: low"),
        ("mistral_medium_3_5", "4096", '"reasoning_effort": "high"'),
    ],
)
def test_the_effort_reaches_the_prompt(sources, tokenizer, name, reasoning, expected):
    assert expected in frame(tokenizer, sources[name], Thinking.parse(reasoning)).template


@pytest.mark.parametrize(("name", "own"), [("mistral_medium_3_5", "high"), ("glm5_2", "high, max")])
def test_an_effort_that_the_template_rejects_or_replaces_is_refused(sources, tokenizer, name, own):
    assert frame(tokenizer, sources[name], Thinking.parse("low")).endswith(f"one of its own: {own}.")
    assert "high" in frame(tokenizer, sources[name], Thinking.parse("high")).template.lower()
