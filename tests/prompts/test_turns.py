"""Templates of each shape, written for these tests."""

import json
from pathlib import Path

import pytest
from longrule_testing import read_needles
from tiny_model import SMOLLM2
from transformers import AutoTokenizer

import longrule
from longrule.core.backend import Reply
from longrule.core.errors import RetryError, UsageError
from longrule.core.options import HubOptions
from longrule.core.thinking import Thinking
from longrule.core.tokenizer import Tokenizer
from longrule.prompts import framing
from longrule.prompts.turn import Turn
from longrule.tokenizers.huggingface import HuggingFaceTokenizer

RUN = "run fake:m --out out --tasks niah_single_1 --lengths 512 --json --tokenizer t --samples"


def template(answer="", opening="", before=""):
    """`answer` stands before a finished answer, and `opening` at the end of a prompt."""
    return (
        before + "{% for m in messages %}<|go|>{{ m.role }}<|sep|>"
        "{% if m.role == 'assistant' %}" + answer + "{% endif %}{{ m.content }}<|stop|>{% endfor %}"
        "{% if add_generation_prompt %}<|go|>assistant<|sep|>" + opening + "{% endif %}"
    )


def thought(opening, closing):
    return "{% if m.reasoning %}" + opening + "{{ m.reasoning }}" + closing + "{% endif %}"


CHANNELS = template(thought("<|muse|>", "<|stop|><|go|>assistant<|sep|>") + "<|say|>")
BUDGET = template(opening="{% if thinking_budget == 0 %}<seed:think></seed:think>{% endif %}")
NO_SWITCH = template(before="Draft between [THINK] and [/THINK].")
OFF = {"no_reasoning": True}


@pytest.fixture(scope="module")
def inner():
    return AutoTokenizer.from_pretrained(SMOLLM2)


def generate(inner, source, **options):
    inner.chat_template = source
    (example,) = longrule.generate(inner, tasks="niah_single_1", lengths=512, samples=1, **options)
    return example


@pytest.mark.parametrize(
    ("source", "options", "ending"),
    [
        (CHANNELS, {}, "<|say|>"),
        (CHANNELS, OFF, "<|say|>"),
        (CHANNELS, {"prefix": "none"}, ""),
        (CHANNELS, {"reasoning": "low"}, ""),
        (template("<|go|>response<|sep|>"), {}, "<|go|>response<|sep|>"),
        (BUDGET, {}, ""),
        (BUDGET, OFF, "<seed:think></seed:think>"),
        (
            template(opening="{% if thinking_budget == 0 %}<seed:think><spent>{% endif %}"),
            OFF,
            "<seed:think><spent></spent></seed:think>",
        ),
        (template("<think></think>"), OFF, "<think></think>"),
        (
            template(thought("", "\n[BEGIN FINAL RESPONSE]\n"), "Here are my reasoning steps:"),
            OFF,
            "Here are my reasoning steps:\n[BEGIN FINAL RESPONSE]\n",
        ),
        (template(thought("<|muse|>", "<|stop|>") + "<|say|>", "<|muse|>"), OFF, "<|muse|><|stop|><|say|>"),
    ],
)
def test_how_the_turn_starts(inner, source, options, ending):
    assert generate(inner, source, **options).input.endswith("<|stop|><|go|>assistant<|sep|>" + ending)


@pytest.mark.parametrize(
    ("source", "options", "cause", "fix"),
    [
        (NO_SWITCH, OFF, "no way to turn it off", {}),
        (template(opening="<think></think>"), {"reasoning": "100"}, "ends the thinking", {}),
        (template(thought("<|muse|>", "<|mused|>"), "<|muse|>"), {}, "think first", OFF),
    ],
)
def test_what_a_template_cannot_do_is_refused(inner, source, options, cause, fix):
    with pytest.raises(UsageError, match=cause):
        generate(inner, source, **options)
    assert generate(inner, source, **fix).answer_prefix


class Served(HuggingFaceTokenizer):
    """As a server's may be: it shows no finished turn, and a template's refusal is a fault of the server."""

    render_answered = Tokenizer.render_answered

    def render(self, message, **variables):
        try:
            return super().render(message, **variables)
        except UsageError as error:
            raise RetryError("500") from error


def served(inner, source, thinking):
    inner.chat_template = source
    return framing.Framing(Served("m", HubOptions(), inner), "chat", "assistant", thinking)


def test_a_header_is_refused_where_no_finished_answer_can_be_seen(inner):
    with pytest.raises(UsageError, match=r"inside the header.*--tokenizer"):
        served(inner, CHANNELS.replace("<|sep|>", ""), Thinking())
    assert served(inner, template(), Thinking()).template.endswith("assistant<|sep|>")


def test_a_served_template_may_reject_the_efforts_that_are_tried(inner):
    strict = (
        "{{ raise_exception('no') if reasoning_effort not in [undefined, 'high'] else reasoning_effort }}"
    )
    assert served(inner, template(before=strict), Thinking.parse("high")).template.startswith("high")
    with pytest.raises(UsageError, match="one of its own: high"):
        served(inner, template(before=strict), Thinking.parse("low"))


def save(inner, source):
    inner.chat_template = source
    inner.save_pretrained("t")


def run_as_the_release_did(cli, monkeypatch, line):
    with monkeypatch.context() as patch:
        patch.setattr(
            framing, "start_turn", lambda _, thinking, *__, **___: Turn(thinking.template_variables)
        )
        patch.setattr(framing, "learn_markers", lambda _: ())
        assert cli(line).code == 0
    manifest = json.loads(Path("out/run.json").read_text())
    del manifest["markers"]
    Path("out/run.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("source", "flag", "said"),
    [
        (CHANNELS, "", "choose another --out"),
        (BUDGET, "--no-reasoning", "choose another --out"),
        (NO_SWITCH, "--no-reasoning", "would be refused"),
    ],
)
def test_a_folder_goes_on_as_it_was_framed_and_says_so(cli, fake, monkeypatch, inner, source, flag, said):
    save(inner, source)
    requests = fake()
    run_as_the_release_did(cli, monkeypatch, f"{RUN} 1 {flag}")
    requests.clear()
    result = cli(f"{RUN} 2 {flag}").json
    assert result["cells"][0]["scored"] == 2
    assert requests[-1].text.endswith("assistant<|sep|>" + requests[-1].prefix)
    assert any(said in warning for warning in result["warnings"])
    assert cli("show out").code == 0


def test_thinking_in_an_older_folder_earns_nothing_once_its_markers_are_learnt(cli, fake, monkeypatch, inner):
    save(inner, CHANNELS)
    fake(
        lambda request: Reply(f"<|muse|>{read_needles(request).text}<|stop|><|go|>assistant<|sep|><|say|>No.")
    )
    run_as_the_release_did(cli, monkeypatch, f"{RUN} 1 --reasoning 100")
    result = cli(f"{RUN} 2 --reasoning 100").json
    assert (result["cells"][0]["score"], cli("score out --json").json["cells"][0]["score"]) == (0, 0)
    assert not any("framed" in warning for warning in result["warnings"])


def test_an_older_folder_with_the_prefix_in_the_header_is_scored_with_a_warning(
    cli, fake, monkeypatch, inner
):
    save(inner, CHANNELS.replace("<|sep|>", ""))
    fake()
    run_as_the_release_did(cli, monkeypatch, f"{RUN} 1")
    assert any("in the header" in warning for warning in cli("score out --json").json["warnings"])
    cli(f"{RUN} 1".replace("--out out", "--out new"))
    assert not any("in the header" in warning for warning in cli("score new --json").json["warnings"])
    assert "assistant<|say|> in B" in " ".join(cli("compare out new").out.split())
