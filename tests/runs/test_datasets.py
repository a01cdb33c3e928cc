"""MRCR and GraphWalks through every command, on invented files of the hub's shape."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from dataset_files import graph_row, mrcr_row, recall, walk, write, write_mrcr
from loopback import Answer, serve
from making import tokenizer
from tiny_model import SMOLLM2

import longrule
from longrule.core.backend import Reply, Request
from longrule.core.options import RunOptions
from longrule.core.samples import Message
from longrule.corpora.datasets.files import PARTS, Part
from longrule.runner.model import named_model
from longrule.scoring.datasets import final_line
from longrule.tasks.datasets.graphwalks import GraphWalks

O200K = "--tokenizer tiktoken:o200k_base"
SHORT = "graphwalks/graphwalks_128k_and_shorter.parquet"


@pytest.fixture(scope="module")
def rows(encodings):
    sizes = [4096, 4500, 5000, 8192, 8193, 8300, 8400, 4095]
    return [mrcr_row(seed, size) for seed, size in enumerate(sizes)]


@pytest.fixture(scope="module")
def files(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("hub")
    write_mrcr(folder, rows)
    write_mrcr(folder, [mrcr_row(seed, 4200, 2) for seed in range(2)], 2)
    graphs = [
        graph_row(seed, kind, characters, empty=seed == 0)
        for kind in ("bfs", "parents")
        for characters, count in ((2700, 4), (4400, 10))
        for seed in range(count)
    ]
    write(folder / SHORT, graphs)
    return folder


@pytest.fixture(autouse=True)
def data(files, monkeypatch, no_real_urls):
    monkeypatch.setenv("LONGRULE_DATA", str(files))


def chat(reply=recall, window=None, kept=slice(None)):
    """A chat server. Its template adds 4 tokens a turn, and it reads only the `kept` turns."""

    def handle(call):
        if call.path == "/v1/models":
            return {"data": [{"id": "m", "max_model_len": window}]}
        if call.path != "/v1/chat/completions":
            return Answer({"error": {"message": "no such route"}}, 404)
        turns = call.body["messages"]
        is_row = len(turns) > 1 or "Operation:" in turns[0]["content"]
        if isinstance(text := reply(turns) if is_row else "OK", Answer):
            return text
        read = sum(tokenizer("tiktoken:o200k_base").count(turn["content"]) + 4 for turn in turns[kept])
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        return {"choices": [choice], "usage": {"prompt_tokens": read, "completion_tokens": 20}}

    return serve(handle)


def served(server):
    return f"openai:m --base-url {server.url}/v1 {O200K} --no-first-check"


def conversations(server):
    return [call.body for call in server.calls if call.body and len(call.body.get("messages", ())) > 1]


def cells(result, field):
    return [cell[field] for cell in result.json["cells"]]


def test_mrcr_goes_as_real_turns_in_the_makers_bins(cli, rows):
    with chat() as server:
        result = cli(f"run {served(server)} --suite mrcr --out r --json", report=True)
        sent = conversations(server)
        assert cli(f"run {served(server)} --suite mrcr --out r").code == 0
        assert conversations(server) == sent
    assert result.code == 0
    assert sorted(json.dumps(body["messages"]) for body in sent) == sorted(row["prompt"] for row in rows[:-1])
    assert {body.get("max_tokens") or body["max_completion_tokens"] for body in sent} == {2048}
    assert (cells(result, "length"), cells(result, "scored")) == ([8192, 16384], [4, 3])
    assert cells(result, "score") == [100, 100]
    assert (result.json["rule"], result.json["comparable"]) == ("relative", False)
    assert result.json["protocol"]["corpora"]["mrcr_8"]["origin"] == "copy"
    assert "1 of the 8 rows of mrcr_8 are in no bin" in " ".join(result.json["warnings"])
    page = Path("r/report.html").read_text()
    assert "the files are a copy" in page
    assert "RULER" not in page
    shown = cli("show r --length 16k --index 2 --json").json
    assert shown["score"] == 100
    assert shown["prompt"].startswith("user: Examples")
    assert shown["reply"] == shown["answers"][0]


@pytest.mark.parametrize(
    ("reply", "score", "quirk", "mode"),
    [
        (lambda turns: "\n" + recall(turns), (0, 0), 100, "unreadable"),
        (lambda turns: "<think>Count.</think>\n\n" + recall(turns), (100, 100), 0, None),
        (lambda turns: recall(turns, shift=1), (0.01, 50), 0, "decoy"),
        (lambda turns: recall(turns)[:-100], (85, 99), 0, "partial_value"),
    ],
)
def test_scores_are_fractions_and_a_quirk_has_its_cost(cli, reply, score, quirk, mode):
    with chat(reply) as server:
        result = cli(f"run {served(server)} --tasks mrcr_2 --json").json
    assert result["protocol"]["suite"] == "mrcr"
    assert score[0] <= result["cells"][0]["score"] <= score[1]
    assert result["cells"][0]["quirk_cost"] == quirk
    assert result["failures"][0]["modes"] == ({mode: 2} if mode else {})


def test_a_bin_that_does_not_fit_is_named_and_never_cut(cli):
    with chat(window=10_500) as server:
        usual = cli(f"run {served(server)} --suite mrcr --out a --json --set mrcr_8.reply_tokens=2000")
        asked = cli(f"run {served(server)} --suite mrcr --out b --json --lengths 16k")
    assert "does not fit the window of 10,500. Rows are never cut" in usual.err + usual.out
    assert asked.code == 2
    assert not conversations(server)
    with chat(window=11_000) as server:
        result = cli(f"run {served(server)} --suite mrcr --lengths 16k --json")
    assert cells(result, "scored") == [3]


def test_only_the_bins_that_fit_are_run(cli):
    line = f"run sim:perfect {O200K} --suite graphwalks --lengths 1k,2k --window 6100 --json"
    assert [row["note"] for row in cli(line).json["lengths"]] == [None, "does not fit"]


def test_a_server_that_drops_old_turns_earns_no_score(cli):
    with chat(kept=slice(-30, None)) as server:
        result = cli(f"run {served(server)} --tasks mrcr_2 --json")
    assert cells(result, "scored") == [0]
    assert "The prompt was cut" in " ".join(result.json["warnings"])


def test_a_server_that_wants_alternating_turns(cli):
    def strict(turns):
        refusal = Answer({"error": {"message": "Conversation roles must alternate"}}, 400)
        return refusal if turns[1]["role"] == "user" else recall(turns)

    with chat(strict) as server:
        refused = cli(f"run {served(server)} --tasks mrcr_2 --out a")
        joined = cli(f"run {served(server)} --tasks mrcr_2 --out b --json --set mrcr_2.join_turns=true")
    assert "--set mrcr_2.join_turns=true" in refused.err + refused.out
    assert cells(joined, "score") == [100]


def test_our_own_template_writes_every_turn(cli, fake, tmp_path):
    requests = fake(lambda request: Reply("no"))
    cli(f"run fake:m --tokenizer {SMOLLM2} --tasks mrcr_2 --samples 1 --beyond-window --no-first-check")
    (request,) = requests
    turns = [*request.earlier_turns(), {"role": "user", "content": request.message}]
    inner = tokenizer(SMOLLM2).inner
    assert request.text == inner.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
    assert [turn["role"] for turn in turns[:3]] == ["user", "user", "assistant"]

    inner.save_pretrained(tmp_path / "strict")
    (tmp_path / "strict/chat_template.jinja").write_text(
        "{% for m in messages %}{% if (m.role == 'user') != (loop.index0 % 2 == 0) %}{{ raise_exception('no') }}"
        "{% endif %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}<|im_start|>"
    )
    result = cli("run sim:perfect --tokenizer ./strict --tasks mrcr_2 --json")
    assert cells(result, "score") == [100]
    assert "first two were sent as one" in " ".join(result.json["warnings"])


@pytest.mark.parametrize(("scheme", "speaker"), [("anthropic", "assistant"), ("gemini", "model")])
def test_vendors_get_the_turns_in_their_own_form(scheme, speaker, monkeypatch):
    with serve(lambda call: Answer({"error": {"message": "no such model"}}, 404)) as server:
        backend = named_model(f"{scheme}:m", RunOptions.parse(base_url=server.url)).backend
        assert backend.describe().takes_history
        history = Message("user", "a"), Message("assistant", "b")
        body = backend._encode(Request("c", "", "", list, 9, history=history))[1]
    turns = body.get("messages") or body["contents"]
    texts = [turn.get("content") or turn["parts"][0]["text"] for turn in turns]
    assert ([turn["role"] for turn in turns], texts) == (["user", speaker, "user"], ["a", "b", "c"])


def test_a_function_without_a_template_cannot_take_turns():
    with pytest.raises(longrule.UsageError, match="MRCR is a conversation"):
        longrule.run(lambda prompt: "", tokenizer="tiktoken:o200k_base", tasks="mrcr_2")


def test_graphwalks_shows_what_an_empty_list_earns(cli):
    def walker(turns):
        return "Let me see.\n" + final_line(walk(turns[0]["content"]))

    with chat(walker) as right, chat(lambda turns: "Final Answer: []") as idle:
        good = cli(f"run {served(right)} --suite graphwalks --out a --json")
        lazy = cli(f"run {served(idle)} --suite graphwalks --out b --json")
    assert cells(good, "task") == ["bfs", "bfs", "parents", "parents"]
    assert cells(good, "score") == [100] * 4
    assert cells(lazy, "score") == cells(lazy, "chance") == cells(good, "chance") == [25, 10, 25, 10]
    assert lazy.json["effective_length"] is None
    assert "with an empty list scores: bfs 25.0 at 1K, 10.0 at 2K" in " ".join(cli("score a").out.split())
    assert cli("compare a b --json").json["lengths"][1]["difference"] == -90


@pytest.mark.parametrize(
    ("characters", "tier"),
    [(2650, 1024), (14_700, 8192), (110_000, 65536), (219_451, 131072), (437_000, 2**18), (1_750_000, 2**20)],
)
def test_a_tier_is_told_by_characters(characters, tier):
    row = {"prompt": "a", "answer": [], "prompt_chars": characters, "problem_type": "bfs"}
    assert GraphWalks("bfs", GraphWalks.settings_type(), None).parse(row).length == tier


def records(folder):
    return [json.loads(line) for path in Path(folder).rglob("records.jsonl") for line in path.open()]


def test_find_draws_each_row_once_and_says_when_they_ran_out(cli):
    result = cli(f"find sim:1k=100,2k=80 {O200K} --suite graphwalks --threshold 80 --out r --json")
    drawn = records("r")
    assert len({record["prompt_sha256"] for record in drawn}) == len(drawn)
    assert max(record["index"] for record in drawn) == 9
    assert result.json["search"]["lengths"][-1]["ran_out"]
    assert cli("report r").code == 0
    assert cli(f"find sim:perfect {O200K} --suite mrcr --up-to 16k --json").json["search"]["candidates"] == [
        8192,
        16384,
    ]


def test_gate_decides_on_the_whole_bin_when_its_rows_run_out(cli):
    line = f"gate sim:perfect sim:1k=100,2k=70 {O200K} --suite graphwalks --out g --json"
    result = cli(line, report=True)
    rows = result.json["variants"][0]["lengths"]
    assert (result.code, result.json["margin"]) == (3, 10)
    assert [(row["verdict"], row["pairs"], row["whole_bin"]) for row in rows] == [
        ("no worse", 8, True),
        ("worse", 20, True),
    ]
    whole = cli(f"run sim:1k=100,2k=70 {O200K} --suite graphwalks --json").json["lengths"][1]["score"]
    assert rows[1]["difference"] == pytest.approx(whole - 100)
    assert "up to 10 points counts as no worse" in result.json["warnings"][0]
    assert "RULER" not in Path("g/report.html").read_text()
    passed = cli(f"{line.removesuffix(' --json')} --margin {100 - whole:g}")
    assert passed.code == 0
    assert f"At 2K it fell by {100 - whole:.1f}." in " ".join(passed.out.split())
    assert cli(f"{line} --margin 2").json["margin"] == 2
    assert cli(f"{line} --samples 3").code == 1


def test_gate_asks_no_bin_that_overflows_the_variants_window(cli):
    result = cli(f"gate {O200K} --suite graphwalks --json sim:perfect", "sim:1k=100 --window 6100")
    (variant,) = result.json["variants"]
    assert (result.code, variant["safe_up_to"], variant["lengths"][1]["pairs"]) == (1, 1024, 0)


@pytest.mark.parametrize("command", ["run", "find"])
def test_several_models(cli, command):
    result = cli(f"{command} sim:8k=100,16k=0 sim:perfect {O200K} --suite mrcr --json")
    assert [place["effective_length"] for place in result.json["ranking"]] == [16384, 8192]


def test_generate_writes_the_turns(cli, rows):
    assert cli(f"generate --tokenizer {SMOLLM2} --suite mrcr --out p").code == 0
    written = [
        json.loads(line) for line in Path("p/16384/data/mrcr_8/validation.jsonl").read_text().splitlines()
    ]
    assert {json.dumps(row["messages"]) for row in written} == {row["prompt"] for row in rows[4:7]}
    assert "Use --suite mrcr" in cli(f"run sim:perfect --from p {O200K}").err
    example = next(longrule.generate(SMOLLM2, suite="mrcr", seed=3))
    turns = [*(turn._asdict() for turn in example.history), {"content": example.question}]
    assert example.score(recall(turns)) == 100
    assert cli(f"show {O200K} --task parents --json").json["answers"][0].startswith("Final Answer: [")


def test_rows_saved_another_way_resume_the_run(cli, rows, tmp_path):
    line = f"run sim:perfect {O200K} --suite mrcr --out r --json"
    assert cli(f"{line} --samples 2").code == 0
    write_mrcr(tmp_path / "again", rows[::-1], compression="gzip", row_group_size=1)
    assert cells(cli(f"{line} --data-dir again --samples 50"), "scored") == [4, 3]
    assert len({record["prompt_sha256"] for record in records("r")}) == len(records("r")) == 7
    write_mrcr(tmp_path / "other", rows[1:])
    assert "the mrcr_8 corpus" in cli(f"{line} --data-dir other").err


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ("run --suite mrcr --lengths 4k", "Choose --lengths among 8k,16k,32k"),
        ("run --suite mrcr --lengths 8k,32k", "at 32k. Choose --lengths among 8k,16k."),
        (
            "run --suite graphwalks --lengths 1m",
            "hf download openai/graphwalks graphwalks_256k_to_1mil.parquet",
        ),
        ("run --tasks mrcr_8,vt", "vt cannot share its run"),
        ("run --suite mrcr --prefix user", "--prefix has no effect"),
        ("run --suite mrcr --share 2", "--share has no effect"),
        ("run --suite mrcr --prompt base", "Drop --prompt base"),
        ("find --suite mrcr --refine 1", "Drop --refine"),
        ("niah --suite mrcr", "--suite"),
    ],
)
def test_refusals(cli, flags, error):
    command, *rest = flags.split()
    result = cli(f"{command} sim:perfect {O200K}", *rest)
    assert result.code == 2
    assert error in " ".join(result.err.split())


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"prompt": "[{"}, "row 1, prompt: Invalid JSON"),
        ({"prompt": "[]"}, "does not end with the user's turn"),
        ({"answer": None}, "row 1, answer"),
        ({"answer": "No marker."}, "does not start with"),
        (None, "cannot be read as Parquet"),
    ],
)
def test_a_broken_copy_is_named(cli, rows, tmp_path, change, error):
    path = write(tmp_path / "bad/mrcr/8needle/8needle_0.parquet", [rows[0] | (change or {})])
    if change is None:
        path.write_bytes(path.read_bytes()[:-100])
    result = cli(f"run sim:perfect {O200K} --suite mrcr --data-dir bad")
    assert result.code == 2
    assert error in " ".join(result.err.split())


def test_downloads_are_pinned_checked_and_made_once(cli, files, monkeypatch, tmp_path):
    from huggingface_hub import constants

    served_files = {
        f"8needle/{path.name}": path.read_bytes() for path in sorted(files.glob("mrcr/8needle/*"))
    }
    pins = {name: hashlib.sha256(content).hexdigest() for name, content in served_files.items()}

    def hub(call):
        content = served_files.get("/".join(call.path.split("/")[-2:]), b"")
        return Answer(content, 200 if content else 404, {"ETag": "e", "X-Repo-Commit": "f" * 40})

    monkeypatch.delenv("LONGRULE_DATA")
    monkeypatch.setitem(PARTS, "mrcr_8", Part("mrcr", pins))
    with serve(hub) as server, chat() as model:
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        line = f"run {served(model)} --suite mrcr --out r --json"
        assert cli(f"{line} --dry-run").json["samples"] == 500
        assert not server.calls
        assert cli(line, report=True).json["comparable"]
        fetched = [call.path for call in server.calls if call.method == "GET"]
        revision = "f4c69fae7cf81f7ca26b9fee34b392a50f6b8a1d"
        assert fetched == [f"/datasets/openai/mrcr/resolve/{revision}/{name}" for name in pins]
        server.calls.clear()
        assert cli(line).code == 0
        assert not server.calls
        shutil.rmtree(tmp_path / "cache/mrcr")
        served_files["8needle/8needle_0.parquet"] = b"other"
        assert "wrong checksum" in cli(line).err
        served_files.clear()
        assert "Could not download 8needle/8needle_0.parquet" in cli(line).err
    assert all(
        text in Path("r/report.html").read_text() for text in ("GPT-5.5", "98.1", "93.0", "release posts")
    )
