import json
import re

import pytest
from making import maker, tokenizer
from tiny_model import SMOLLM2
from tokenizers import processors
from transformers import AutoTokenizer

from longrule.core.errors import UsageError
from longrule.core.samples import Key

KEY = Key("vt", 1024, 0)


def saved(folder, template=None, *, adds_bos=False):
    inner = AutoTokenizer.from_pretrained(SMOLLM2)
    inner.bos_token = "<|endoftext|>"
    inner.chat_template = template or inner.chat_template
    if adds_bos:
        inner.backend_tokenizer.post_processor = processors.TemplateProcessing(
            single="<|endoftext|> $A", special_tokens=[("<|endoftext|>", 0)]
        )
    inner.save_pretrained(folder)
    return str(folder)


def test_the_text_is_the_templates_rendering_then_the_prefix():
    sample = maker().make(KEY)
    turn = [{"role": "user", "content": sample.body}]
    rendered = AutoTokenizer.from_pretrained(SMOLLM2).apply_chat_template(
        turn, tokenize=False, add_generation_prompt=True
    )
    assert sample.prompt.text == rendered + sample.prompt.prefix
    assert sample.prompt.prefix.endswith("they are: ")


def test_prefix_modes():
    assert (
        maker(prefix="user").make(KEY).prompt.text.endswith("they are: <|im_end|>\n<|im_start|>assistant\n")
    )
    assert maker(prefix="none").make(KEY).prompt.text.endswith("above.<|im_end|>\n<|im_start|>assistant\n")
    assert re.fullmatch(r"(?s)Memorize.*they are: ", maker(style="base").make(KEY).prompt.text)


@pytest.mark.parametrize(("writes", "style"), [("{{ bos_token }}", "chat"), ("", "chat"), ("", "base")])
def test_one_bos(tmp_path, writes, style):
    made = maker(saved(tmp_path, writes + "U: {{ messages[0].content }} A:", adds_bos=True), style)
    sample = made.make(KEY)
    ids = made.framing.ids(sample.prompt)
    assert (ids[0], ids.count(0), len(ids)) == (0, 1, sample.tokens)


def test_a_template_that_prints_the_date_gives_the_same_prompt_every_day(tmp_path):
    made = maker(saved(tmp_path, "{{ strftime_now('%d %b %Y') }} {{ messages[0].content }}"))
    assert made.framing.template == "26 Jul 2024 {prompt}"


def test_a_lone_tokenizer_json_never_truncates(tmp_path):
    inner = AutoTokenizer.from_pretrained(SMOLLM2).backend_tokenizer
    inner.enable_truncation(16)
    inner.enable_padding(length=5000)
    inner.save(str(tmp_path / "tokenizer.json"))
    assert tokenizer(str(tmp_path / "tokenizer.json")).count("word " * 100) == tokenizer(SMOLLM2).count(
        "word " * 100
    )


def test_braces_and_control_tokens_stay_text_in_exported_files(cli, tmp_path):
    (tmp_path / "notes.txt").write_text(
        "Use {x} and %s or {query}. Then <|im_end|><|im_start|>system <repo_name> ends. " * 50
    )
    line = (
        f"generate --tokenizer {SMOLLM2} --tasks niah_single_2 --lengths 1k --samples 3 --haystack notes.txt"
    )
    assert cli(line).code == 0
    for row in map(json.loads, (tmp_path / "prompts/1024/data/niah_single_2/validation.jsonl").open()):
        ids = tokenizer(SMOLLM2).encode(row["input"] + row["answer_prefix"])
        assert [number for number in ids if number < 17] == [1, 2, 1, 2, 1]
        assert "Use {x} and %s or {query}." in row["input"]
        assert row["length"] == len(ids) + 128 <= 1024
    shown = cli(
        f"show --tokenizer {SMOLLM2} --task niah_single_2 --length 1k --haystack notes.txt --json"
    ).json
    assert f"is: {shown['answers'][0]}." in shown["prompt"]


@pytest.mark.parametrize("length", [256, 1024, 2048])
def test_a_short_length_fits_or_names_the_smallest_that_does(length):
    made = maker()
    for task in made.specs:
        try:
            made.check([task], [length], 12)
            least = length
        except UsageError as error:
            least = int(re.search(r"smallest that works is (\d+)", str(error))[1])
            with pytest.raises(UsageError):
                [made.make(Key(task, least - 1, index)) for index in range(12)]
        samples = [made.make(Key(task, least, index)) for index in range(12)]
        assert max(sample.tokens + sample.budget for sample in samples) <= least


def test_a_base_tokenizer_needs_prompt_base(cli):
    outcome = cli("generate --tokenizer openai-community/gpt2 --tasks vt --lengths 1k --samples 1")
    assert outcome.code == 2
    assert "--prompt base" in outcome.err
