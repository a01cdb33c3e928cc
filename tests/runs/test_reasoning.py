import pytest
from chat_server import needle
from longrule_testing import read_needles
from tiny_model import SMOLLM2
from transformers import AutoTokenizer

from longrule.core.backend import Reply
from longrule.scoring.markers import split_thinking

RUN = "run fake:m --out out --tasks niah_single_1 --lengths 1k --samples 10 --json"
SWITCH = "U: {{ messages[0].content }} A:{% if enable_thinking is false %}<think></think>{% endif %}"
ALWAYS = "U: {{ messages[0].content }} A:<think>\n"


def with_template(folder, template):
    inner = AutoTokenizer.from_pretrained(SMOLLM2)
    inner.chat_template = template
    inner.save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("text", "opened", "answer", "unfinished"),
    [
        ("7", False, "7", False),
        ("<think>6</think>7", False, "7", False),
        ("6</think>5</think>7", True, "7", False),
        ("6", True, "", True),
        ("\n<think>6", False, "\n", True),
        ("7<think>6", False, "7", False),
        ("[THINK]6[/THINK]7", False, "7", False),
        (
            "<|channel|>analysis<|message|>6<|end|><|start|>assistant<|channel|>final<|message|>7",
            False,
            "7",
            False,
        ),
    ],
)
def test_split_thinking(text, opened, answer, unfinished):
    assert split_thinking(text, opened=opened)[1:] == (answer, unfinished)


def test_reasoning_drops_the_prefix_and_counts_replies_cut_off(cli, fake):
    def reply(request):
        value = read_needles(request).text
        return (
            Reply(f"<think>So {value}", "length") if len(requests) > 1 else Reply(f"<think>So</think>{value}")
        )

    requests = fake(reply)
    result = cli(RUN + " --reasoning 2000")
    assert (requests[0].prefix, requests[0].max_tokens, result.json["protocol"]["prefix"]) == (
        "",
        2128,
        "none",
    )
    cell = result.json["cells"][0]
    assert (cell["score"], cell["cut_thinking"], cell["empty"]) == (10, 9, 0)
    assert "9 cut off" in result.err
    assert "--reply-room 4096" in result.err
    assert "9 cut off while thinking" in cli("score out").out
    assert "--reasoning" in cli(RUN + " --reasoning 4000").err


def test_thinking_needs_room_in_the_window(cli):
    assert "--lengths 4096" in cli("run fake:m --lengths 8k --reasoning low --dry-run").err


@pytest.mark.parametrize(
    ("template", "ending"), [(SWITCH, "A:<think></think>"), (ALWAYS, "A:<think>\n</think>\n\n")]
)
def test_thinking_off(cli, fake, tmp_path, template, ending):
    requests = fake()
    result = cli(RUN + " --no-reasoning --tokenizer", with_template(tmp_path / "t", template))
    assert requests[0].text.endswith(ending + requests[0].prefix)
    assert (result.json["cells"][0]["score"], cli("show out").code) == (100, 0)


def test_a_template_that_opens_the_thinking(cli, fake, tmp_path):
    fake()
    folder = with_template(tmp_path / "t", ALWAYS)
    assert "--no-reasoning" in cli(RUN + " --tokenizer", folder).err
    assert cli(RUN + " --reasoning 100 --tokenizer", folder).json["cells"][0]["cut_thinking"] == 10


def test_untagged_thinking_that_a_server_cut_off_is_no_answer(chat):
    server = chat(lambda text: {"content": f"Let me see, {needle(text)}, but"}, finish="length")
    cell = server.run("--samples 2 --reasoning low --json").json["cells"][0]
    assert (cell["score"], cell["cut_thinking"]) == (0, 2)


def test_a_prefix_that_comes_back_earns_nothing(cli, fake):
    fake(lambda request: Reply(request.prefix))
    assert cli(RUN).json["cells"][0]["empty"] == 10
