"""One reply has one score, whichever way it comes in."""

import importlib
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from foreign_files import rows_of, write, write_rows
from making import tokenizer
from tiny_model import SMOLLM2
from transformers import AutoTokenizer

import longrule
from longrule import scoring
from longrule.core.backend import Reply
from longrule.integrations.inspect_ai.judging import judge
from longrule.scoring.answer import Asked, read_reply
from longrule.scoring.markers import KNOWN, learn_markers
from longrule.tokenizers.huggingface import HuggingFaceTokenizer

ONE = {"tasks": "niah_single_1", "lengths": 512, "samples": 1}
RUN = "run fake:m --out out --tasks niah_single_1 --lengths 512 --samples 1 --json"
OPENS = "U: {{ messages[0].content }} A:<think>\n"
PONDERS = (
    "{% for m in messages %}<|go|>{{ m.role }}"
    "{% if m.reasoning %}<|ponder|>{{ m.reasoning }}<|stop|><|go|>assistant{% endif %}"
    "<|say|>{{ m.content }}<|stop|>{% endfor %}{% if add_generation_prompt %}<|go|>assistant{% endif %}"
)


@pytest.fixture(scope="module")
def templated():
    inner = AutoTokenizer.from_pretrained(SMOLLM2)

    def with_template(template):
        inner.chat_template = template
        return inner

    return with_template


@pytest.fixture
def doors(cli, fake, monkeypatch):
    """Each door's score for a reply, or None where it gives none."""
    # lm-eval itself is not installed, and scoring needs nothing of it.
    for name in ("instance", "model", "task"):
        names = dict.fromkeys(("Instance", "LM", "CachingLM", "ConfigurableTask"), object)
        monkeypatch.setitem(sys.modules, f"lm_eval.api.{name}", SimpleNamespace(**names))
    lm_eval = importlib.import_module("longrule.integrations.lm_eval.task")

    def scores(pattern, inner=None, **options):
        (example,) = longrule.generate(inner or SMOLLM2, **ONE, **options)
        body, prompt = example.context + example.question, example.input + example.answer_prefix
        reply = pattern(example) if callable(pattern) else pattern.format(example.answers[0])
        markers = example._markers
        found = {"example": example.score(reply)}

        fake(lambda _: Reply(reply))
        if inner:
            inner.save_pretrained("t")
        flags = " --tokenizer t" * bool(inner) + "".join(f" --{k} {v}" for k, v in options.items())
        found["run"] = cli(RUN + flags).json["avg"]

        row = {"index": 0, "input": prompt, "outputs": example.answers, "pred": reply}
        write_rows(Path("nvidia/512/pred/niah_single_1.jsonl"), [row])
        found["nvidia"] = cli("score nvidia --json").json["avg"]

        doc = {"task": example.task, "max_length": 512, "index": 0, "outputs": example.answers}
        row = {"doc_id": 0, "doc": doc | {"input": prompt}, "filtered_resps": [reply]}
        write_rows(Path("logs/samples_niah_single_1_2026-01-01T10-00-00.000000.jsonl"), [row])
        found["lm-eval log"] = cli("score logs --json").json["avg"]

        problems = SimpleNamespace(
            make=lambda _: SimpleNamespace(body=body),
            metric=lambda _: example.metric,
            maker=SimpleNamespace(framing=SimpleNamespace(markers=markers)),
        )
        task, doc["answer_prefix"] = SimpleNamespace(_problems=problems, _name=""), example.answer_prefix
        try:
            found["lm-eval"] = lm_eval.LongruleTask.process_results(task, doc, [reply])["avg"]
        except longrule.UsageError:
            found["lm-eval"] = None

        answer = judge(inspect_state(reply, body), markers)
        found["inspect"] = None if answer.fault else 100 * scoring.score("all", answer.text, example.answers)
        return found

    yield scores
    del sys.modules[lm_eval.__name__]


def inspect_state(reply, body="", *, counted=0, written=0, stop="stop", api="openai", room=0):
    usage = SimpleNamespace(input_tokens=counted, output_tokens=written, reasoning_tokens=None)
    usage.input_tokens_cache_read = usage.input_tokens_cache_write = None
    output = SimpleNamespace(error=None, choices=[1], stop_reason=stop, completion=reply, usage=usage)
    output.message = SimpleNamespace(content=reply)
    about = {"prompt_tokens": 4150, "max_tokens": 128 + room, "reply_room": room}
    return SimpleNamespace(output=output, metadata=about, input_text=body, model=SimpleNamespace(api=api))


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("{}", 100),
        ("analysis: it is {}", 100),
        ("<think>Perhaps {}.</think>I cannot tell.", 0),
        ("analysisPerhaps {}, but I doubt it.assistantfinalI cannot tell.", 0),
        ("analysisperhaps {}, but", 0),
        ("Perhaps {}.assistantfinalI cannot tell.", 0),
        ("analysisLet me see.assistantfinal{}", 100),
        ("Perhaps {}.\n[BEGIN FINAL RESPONSE]\nI cannot tell.", 0),
        ("Here are my reasoning steps:\nPerhaps {}", 0),
        ("Here are my reasoning steps:\nHm.\n[BEGIN FINAL RESPONSE]\n{}\n[END FINAL RESPONSE]", 100),
        ("<|think|>Perhaps {}.<|end|><|begin|>assistant<|content|>I cannot tell.", 0),
        ("<|think|>Hm.<|end|><|begin|>assistant<|content|>{}", 100),
    ],
)
def test_thinking_earns_nothing(doors, reply, score):
    found = doors(reply)
    assert found == dict.fromkeys(found, score)


def test_a_prefix_that_comes_back_earns_nothing():
    answer = read_reply(Reply("The words are: pear"), Asked(prefix=" The words are:"))
    assert answer.text == " pear"


@pytest.mark.parametrize(
    "echo",
    [lambda e: e.input, lambda e: " ".join(e.input.split()), lambda e: (e.context + e.question)[30:-30]],
)
def test_an_echo_earns_nothing(doors, echo):
    found = doors(echo)
    assert found == dict.fromkeys(found) | {"example": 0}


def test_quoting_the_haystack_in_long_thinking_is_no_echo(doors):
    def reply(example):
        return f"<think>{example.context[200:600]}{' Let me see.' * 200}</think>{example.answers[0]}"

    assert set(doors(reply).values()) == {100}


@pytest.mark.parametrize(("reply", "score"), [("One line has {}, so let me chec", 0), ("Hm</think>{}", 100)])
def test_thinking_that_the_prompt_opens(doors, cli, templated, reply, score):
    found = doors(reply, templated(OPENS), reasoning="100")
    # The harnesses refuse --reasoning, and so any such prompt.
    assert [found[door] for door in ("example", "run", "nvidia", "lm-eval log")] == [score] * 4
    for folder in ("out", "nvidia", "logs"):
        assert cli("score --json", folder).json["cells"][0]["cut_thinking"] == (score == 0)

    # An export holds final answers, which close nothing.
    assert cli("export out --out there").code == 0
    assert cli("score there --json").json["avg"] == score
    Path("there/longrule.json").unlink()
    assert cli("score there --json").json["avg"] == score


@pytest.mark.parametrize(
    "row",
    [
        {"input": "A:<think>\n The number is"},
        {"input": "A:<think>", "answer_prefix": " The number is"},
        {"input": "<|assistant|>\nHere are my reasoning steps:\n"},
    ],
)
def test_an_answer_prefix_does_not_close_the_thinking(cli, row):
    write_rows(Path("p/512/pred/niah_single_1.jsonl"), [row | {"outputs": ["77"], "pred": "77 or"}])
    assert cli("score p --json").json["cells"][0]["cut_thinking"] == 1


def test_thinking_that_lm_eval_took_out_need_not_be_closed(cli):
    row = {"doc": {"max_length": 512, "outputs": ["77"], "input": "A:<think>\n"}, "filtered_resps": ["77"]}
    time = "2026-01-01T10-00-00.000000"
    write_rows(Path(f"logs/samples_niah_single_1_{time}.jsonl"), [row])
    about = {"config": {"model_args": "pretrained=m,think_end_token=</think>"}}
    write(Path(f"logs/results_{time}.json"), json.dumps(about))
    result = cli("score logs --json")
    assert (result.json["avg"], "think_end_token" in result.err) == (100, True)


def test_a_reply_put_into_an_export_is_read_like_any_other(cli):
    assert (cli(RUN).json["avg"], cli("export out --out there").code) == (100, 0)
    (row,) = rows_of(path := Path("there/512/pred/niah_single_1.jsonl"))
    row["input"] = next(longrule.generate(SMOLLM2, **ONE)).input
    for reply, score in ((f"<think>{row['pred']}</think>No.", 0), (row["input"], None)):
        write_rows(path, [row | {"pred": reply}])
        assert cli("score there --json").json["avg"] == score


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("<|ponder|>Perhaps {}.<|stop|><|go|>assistant<|say|>No.", 0),
        ("<|ponder|>Perhaps {}", 0),
        ("<|ponder|>Hm.<|stop|><|go|>assistant<|say|>{}<|stop|>", 100),
    ],
)
def test_markers_are_learnt_from_the_template(doors, templated, reply, score):
    found = doors(reply, templated(PONDERS))
    assert [found[door] for door in ("example", "run", "lm-eval", "inspect")] == [score] * 4


@pytest.mark.parametrize(
    ("template", "learnt"),
    [
        ("{{ messages[0].content }}<mm:think>{# </mm:think> #}", {("<mm:think>", "</mm:think>")}),
        ("{{ messages[0].content.split('</hm>')[-1] }}<hm>", {("<hm>", "</hm>")}),
        ("{% for m in messages %}<{{ m.role }}>{{ m.content }}</turn>{% endfor %}<turn>", set()),
        ("{% for m in messages %}<a>{{ m.thinking }}<end>{{ m.content }}<end>{% endfor %}", set()),
        (
            "{% for m in messages %}{% if m.reasoning %}<s>assistant to=self<m>{{ m.reasoning }}<e>{% endif %}"
            "<s>{{ m.role }}<m>{{ m.content }}<e>{% endfor %}{% if add_generation_prompt %}<s>assistant{% endif %}",
            {("<s>assistant to=self<m>", "<s>assistant<m>"), ("to=self<m>", "<s>assistant<m>")},
        ),
        ("{{ raise_exception('no') if messages[1] else messages[0].content }}", set()),
    ],
)
def test_only_markers_of_thinking_are_learnt(templated, template, learnt):
    loaded = HuggingFaceTokenizer("t", SimpleNamespace(revision=None), templated(template))
    assert set(learn_markers(loaded)) - set(KNOWN) == learnt
    assert learn_markers(tokenizer(SMOLLM2)) == KNOWN


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        (inspect_state("7", counted=4130), None),
        (inspect_state("7", counted=4096), "cut"),
        (inspect_state("7", counted=3000, api="hf"), "cut"),
        (inspect_state("7", counted=5000), "rejected"),
        (inspect_state("7", counted=5000, api="hf"), None),
        (inspect_state("7", written=5, stop="max_tokens"), "too_long"),
        (inspect_state("<think>7", stop="max_tokens"), "rejected"),
        (inspect_state("<think>7", stop="max_tokens", room=100), None),
    ],
)
def test_inspect_scores_no_fault_of_the_set_up(state, cause):
    fault = judge(state, KNOWN).fault
    assert (fault and fault.cause) == cause
