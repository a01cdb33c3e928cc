"""A server tokenizes and frames a prompt where the tokenizer's files cannot."""

import json
from datetime import date
from pathlib import Path

import pytest
from loopback import Answer
from self_hosted_server import BOS, NAME, TEMPLATE
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

from longrule.backends.servers.completions_tokenizer import CompletionsTokenizer
from longrule.backends.servers.served_tokenizer import with_fixed_date
from longrule.core.errors import UsageError
from longrule.core.tokenizer import PROBE
from longrule.runner import model

both = pytest.mark.parametrize("scheme", ["vllm", "sglang"])
PIRATE = TEMPLATE.replace("<|im_start|>user", "<|im_start|>system\nBe a pirate.<|im_end|>\n<|im_start|>user")
SMALL = "--tasks niah_single_1 --lengths 512 --samples"


@pytest.fixture
def gate(rig, monkeypatch):
    """`gate(True)` denies the tokenizer's files, as the hub does for a gated model."""
    load = model.load_tokenizer

    def deny(name, options):
        raise UsageError(f"The tokenizer {name} could not be loaded.")

    return lambda closed: monkeypatch.setattr(model, "load_tokenizer", deny if closed else load)


def learnt(served):
    return CompletionsTokenizer("served", served.backend()).learn()


def records(folder="run"):
    found = map(json.loads, Path(folder, "records.jsonl").read_text().splitlines())
    return {(each["task"], each["index"]): (each["prompt_sha256"], each["prompt_tokens"]) for each in found}


@both
def test_the_servers_tokenizer_is_that_of_the_files(rig, ours, scheme):
    served, texts = learnt(rig(scheme)), ["", PROBE, " two words", "\n"]
    assert (served.bos, served.control_tokens) == (ours.bos, ours.control_tokens)
    assert served.render(PROBE, enable_thinking=False) == ours.render(PROBE, enable_thinking=False)
    assert served.count_each(texts) == ours.count_each(texts)


@both
def test_a_gated_model_reads_the_same_prompts_in_few_round_trips(rig, cli, gate, scheme):
    served = rig(scheme)
    command = f"{served.command.replace('--out run', '')} --tasks niah_multivalue,vt --lengths 1k --samples"
    assert cli(command, 4, "--out", "files").code == 0
    read, served.mock.read = served.mock.read, []
    gate(True)
    trips = []
    for samples in (1, 4):
        served.server.calls.clear()
        served.mock.read.clear()
        assert cli(command, samples, "--out", f"run{samples}").code == 0
        trips.append(sum(call.path.endswith("tokenize") for call in served.server.calls))
    assert sorted(served.mock.read) == sorted(read)
    assert records("run4") == records("files")
    assert trips[1] - trips[0] <= 6 * 6


@pytest.mark.parametrize("first", [True, False])
def test_a_run_resumes_when_the_hub_comes_or_goes(rig, cli, gate, first):
    command = f"{rig('vllm').command} {SMALL}"
    for samples, closed in enumerate((first, not first), 1):
        gate(closed)
        outcome = cli(command, samples)
        assert outcome.code == 0, outcome.err
    assert len(records()) == 2


@pytest.mark.parametrize(("template", "more"), [(TEMPLATE, ""), (PIRATE, ""), (PIRATE, "--no-reasoning")])
def test_a_prompt_of_the_servers_tokenizer_is_shown_with_the_files(rig, cli, gate, ours, template, more):
    gate(True)
    served = rig("vllm", template=template)
    assert cli(f"{served.command} {SMALL} 1 {more}").code == 0
    command = "show run --task niah_single_1 --length 512"
    assert "--tokenizer" in cli(command).err
    assert served.mock.decode(max(served.mock.read, key=len)) in cli(command, "--tokenizer", ours.name).out


@both
def test_the_servers_own_template_is_honoured(rig, cli, scheme):
    served = rig(scheme, template=PIRATE)
    outcome = cli(f"{served.command} {SMALL} 1")
    assert all("Be a pirate." in served.mock.decode(ids) for ids in served.mock.read)
    assert outcome.json["cells"][0]["score"] == 100 and "server's chat template is used" in outcome.err
    served.mock.template = TEMPLATE
    assert "chat template" in cli(f"{served.command} {SMALL} 2").err and len(records()) == 1


@pytest.mark.parametrize(("more", "advice"), [(("--tokenizer", NAME), "drop --tokenizer"), ((), "--out")])
def test_a_template_that_was_named_or_begun_with_stays(rig, cli, more, advice):
    served = rig("vllm")
    assert "differs" not in cli(f"{served.command} {SMALL} 1", *more).err
    served.mock.template = PIRATE
    outcome = cli(f"{served.command} {SMALL} 2", *more)
    assert outcome.code == 0 and advice in outcome.err
    assert not any("pirate" in served.mock.decode(ids) for ids in served.mock.read)


def test_files_without_a_template_leave_the_framing_to_the_server(rig, cli, ours, monkeypatch):
    monkeypatch.setattr(ours, "template", None)
    outcome = cli(f"{rig('vllm').command} {SMALL} 1")
    assert outcome.json["protocol"]["template"].startswith(f"{BOS}<|im_start|>user")
    assert "differs" not in outcome.err


def test_a_base_model_is_told_what_to_pass(rig, cli, gate):
    gate(True)
    command = f"{rig('vllm', template=None).command} {SMALL} 1"
    assert "--prompt base" in cli(command).err
    assert cli(command, "--prompt", "base").json["cells"][0]["score"] == 100


def test_a_server_without_the_route_leaves_the_error_of_the_files(rig, cli, gate):
    gate(True)
    outcome = cli(f"{rig('vllm', routes={'/tokenize': Answer({}, 404)}).command} {SMALL} 1")
    assert outcome.code == 2 and "could not be loaded" in outcome.err


@pytest.mark.parametrize(
    ("change", "shown"), [("", " <a> "), ("| trim", "<a>"), ("| e", " &lt;a&gt; "), ("| upper", " <A> ")]
)
def test_a_template_may_change_the_message(rig, change, shown):
    template = "[{{ messages[0].content " + change + " }}]"
    assert learnt(rig("vllm", template=template)).render(" <a> ") == f"[{shown}]"


def test_sentencepiece_gets_the_ids_that_the_server_would_make(rig):
    letters = sorted({*PROBE, *'{prompt}"<b>&\\'} - {" "})
    pieces = Tokenizer(models.BPE({each: at for at, each in enumerate(["▁", *letters])}, []))
    pieces.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.Sequence([]), decoders.Metaspace()
    pieces.add_special_tokens(["<|user|>", "<|end|>"])
    served = rig("vllm", tokenizer=pieces, template="<|user|>{{ messages[0].content }}<|end|>\n")
    tokenizer = learnt(served)
    assert tokenizer.encode(tokenizer.render("the magic")) == served.mock.encode("<|user|>the magic<|end|>\n")


def test_a_templates_date_does_not_change_at_midnight(rig):
    template = f"Today is {date.today():%d %b %Y}. {TEMPLATE}"
    assert learnt(rig("vllm", template=template)).render("Hi").startswith("Today is 26 Jul 2024.")
    text = "Now 2027-01-01, before 2026-12-31, trained 2023-10-01"
    assert (
        with_fixed_date(text, date(2026, 12, 31)) == "Now 2024-07-26, before 2024-07-25, trained 2023-10-01"
    )


def turns(answer):
    return (
        "{% for m in messages %}<|im_start|>{{ m.role }}<|sep|>{% if m.role == 'assistant' %}"
        + answer
        + "{% else %}{{ m.content }}{% endif %}<|im_end|>{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant<|sep|>{% endif %}"
    )


@pytest.mark.parametrize("scheme", ["vllm", "llamacpp"])
def test_a_served_template_shows_where_an_answer_starts_and_what_marks_thinking(rig, cli, gate, scheme):
    gate(True)
    thought = "{% if loop.last and m.reasoning %}<|muse|>{{ m.reasoning }}<|mused|>{% endif %}"
    served = rig(scheme, template=turns(thought + "<|say|>{{ m.content }}"))
    assert cli(f"{served.command} {SMALL} 1").json["protocol"]["template"].endswith("<|sep|><|say|>")
    answer, served.mock.write = (
        served.mock.write,
        lambda *given: f"<|muse|>{answer(*given)}<|mused|><|say|>No.",
    )
    thinking = cli(f"{served.command.replace('--out run', '--out thinks')} {SMALL} 1 --reasoning 100")
    assert (thinking.json["cells"][0]["score"], "knows nothing" in thinking.err) == (0, False)


@pytest.mark.parametrize("scheme", ["vllm", "sglang", "llamacpp"])
@pytest.mark.parametrize(("drops", "code"), [("true", 2), ("loop.revindex > 2", 2), (None, 0)])
def test_no_reasoning_is_refused_where_a_template_only_drops_earlier_thinking(
    rig, cli, gate, scheme, drops, code
):
    gate(True)
    answer = f"m.content.split('</think>')[-1] if {drops} else m.content" if drops else "m.content"
    outcome = cli(f"{rig(scheme, template=turns('{{' + answer + '}}')).command} {SMALL} 1 --no-reasoning")
    assert (outcome.code, "no way to turn it off" in outcome.err) == (code, bool(drops))
