"""The real lm-eval, Inspect and OpenCompass. `harnesses.sh` installs them."""

import csv
import json
import math
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from integration.harness_replies import scripted
from tiny_model import SMOLLM2

import longrule
from longrule.integrations.lm_eval import INCLUDE_PATH

if "LONGRULE_HARNESSES" not in os.environ:
    pytest.skip("run by `make test-harnesses`", allow_module_level=True)

BIN = Path(sys.executable).parent
OPENCOMPASS = Path(os.environ["LONGRULE_HARNESSES"], "opencompass", "bin", "opencompass")
GRID = {"lengths": "2k,4k", "samples": 3, "seed": 7}
ONE = {"lengths": "1k", "samples": 2}
REAL = {"corpus": "builtin", "lengths": "768", "samples": 2}


def call(*words, code=0):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=900)
    assert done.returncode == code, (done.stdout + done.stderr)[-3000:]
    return done.stdout + done.stderr if code else done.stdout


def expected(result):
    """longrule's scores, by task and length. The task None is the mean."""
    cells = {(cell.task, cell.length): cell.score for cell in result.cells}
    assert len(set(cells.values())) > 1, "the replies must earn different scores"
    return cells | {(None, row.length): row.score for row in result.lengths} | {(None, "avg"): result.avg}


@cache
def real_replies(prefix):
    result = longrule.run(
        SMOLLM2, tasks="niah_single_1,vt", prefix=prefix, reply_room=0, progress=False, **REAL
    )
    return result, {(record.task, record.index): record.reply.strip() for record in result.records()}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOCAL_API_KEY", "none")
    monkeypatch.setenv("INSPECT_DISPLAY", "plain")


def lm_eval_command(model, arguments, tasks, options, *more, code=0):
    path = call(BIN / "longrule", "harness", "lm-eval").strip()
    flags = ["--include_path", path, "--tasks", tasks, "--metadata", json.dumps({"longrule": options})]
    flags += ["--output_path", "out", "--log_samples", "--device", "cpu", *more]
    output = call(BIN / "lm-eval", "--model", model, "--model_args", arguments, *flags, code=code)
    return output if code else json.loads(next(Path("out").rglob("results_*.json")).read_text())


def lm_eval_scores(results, group="longrule"):
    scores = {}
    for name, row in results["results"].items():
        task = None if name == group else name.removeprefix("longrule_")
        for key, score in row.items():
            if (length := key.removesuffix(",none")).isdigit() or (length == "avg" and not task):
                scores[task, length if length == "avg" else int(length)] = score
    return scores


def evaluate(script, task="longrule_vt", model="local-completions", arguments=(), options=(), **flags):
    from lm_eval import simple_evaluate
    from lm_eval.tasks import TaskManager

    arguments = {"model": SMOLLM2, "base_url": script.url, "max_length": 8192, **dict(arguments)}
    ours = {name: value for name, value in script.options.items() if name not in ("tasks", "suite")}
    metadata = {**arguments, "longrule": ours | dict(options)}
    manager = TaskManager(include_path=str(INCLUDE_PATH), include_defaults=False, metadata=metadata)
    flags = {"apply_chat_template": True, **flags}
    return simple_evaluate(model, arguments, tasks=[task], task_manager=manager, **flags)


def test_lm_eval_gives_our_scores():
    with scripted(**GRID) as script:
        arguments = f"model={SMOLLM2},base_url={script.url},max_length=4097"
        results = lm_eval_command(
            "local-completions", arguments, "longrule", script.options, "--apply_chat_template"
        )
    assert lm_eval_scores(results) == pytest.approx(expected(script.result()), abs=0.01)
    assert results["configs"]["longrule_vt"]["metadata"]["longrule"]["options"]["seed"] == 7


@pytest.mark.parametrize(
    ("suite", "options", "how"),
    [
        ("hard", {}, {}),
        ("recall", {"prompt": "base"}, {"apply_chat_template": False, "use_cache": "replies"}),
        ("quick", {"prefix": "user"}, {"model": "local-chat-completions", "options": {"tokenizer": SMOLLM2}}),
    ],
)
def test_lm_eval_gives_our_scores_in_other_suites_and_styles(suite, options, how):
    with scripted(suite=suite, lengths="2k", samples=3, **options) as script:
        results = evaluate(script, f"longrule_{suite}", **how)
    assert lm_eval_scores(results, f"longrule_{suite}") == pytest.approx(expected(script.result()), abs=0.01)


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"arguments": {"max_length": 1024}}, "max_length=1025"),
        ({"apply_chat_template": False}, "Pass --apply_chat_template"),
        ({"options": {"prompt": "base"}}, "contradict"),
        ({"system_instruction": "Be brief."}, "--system_instruction"),
        ({"gen_kwargs": {"until": ["."]}}, "sets until"),
        ({"gen_kwargs": {"max_gen_toks": 5}}, "sets max_gen_toks"),
        ({"options": {"lengths": "1k,2k"}, "limit": 3}, "unevenly"),
        (
            {
                "options": {"tokenizer": "openai-community/gpt2", "prompt": "base"},
                "apply_chat_template": False,
            },
            "split",
        ),
        ({"options": {"sample": 3}}, "Did you mean 'samples'"),
        ({"model": "local-chat-completions"}, "has no tokenizer"),
        ({"model": "local-chat-completions", "options": {"prefix": "assistant"}}, "cannot continue"),
    ],
)
def test_lm_eval_refuses_before_any_request(how, message):
    with scripted(tasks="vt", **ONE) as script, pytest.raises(longrule.UsageError, match=message):
        evaluate(script, **how)
    assert not [call for call in script.calls if call.method == "POST"]


def test_lm_eval_refuses_an_echo():
    with scripted(tasks="vt", **ONE) as script, pytest.raises(longrule.UsageError, match="echo"):
        script.echo = True
        evaluate(script)


def test_lm_eval_prints_a_refusal_without_a_traceback():
    output = lm_eval_command(
        "hf", f"pretrained={SMOLLM2}", "longrule_vt", {}, "--apply_chat_template", code=1
    )
    assert "would cut the prompts of 128K to 8,192 tokens" in output and "Traceback" not in output


def test_lm_eval_gets_our_replies_from_a_real_model():
    tasks = "longrule_niah_single_1,longrule_vt"
    results = lm_eval_command(
        "hf", f"pretrained={SMOLLM2},dtype=float32", tasks, REAL, "--apply_chat_template"
    )
    rows = [json.loads(line) for path in Path("out").rglob("samples_*") for line in path.open()]
    result, replies = real_replies("assistant")
    assert {(row["doc"]["task"], row["doc"]["index"]): row["resps"][0][0].strip() for row in rows} == replies
    assert lm_eval_scores(results) == pytest.approx(
        {(c.task, c.length): c.score for c in result.cells}, abs=0.01
    )


def inspect_command(model, options, *more, code=0):
    from inspect_ai.log import read_eval_log

    given = [
        word
        for name, value in {"tokenizer": SMOLLM2, **options}.items()
        for word in ("-T", f"{name}={value}")
    ]
    output = call(BIN / "inspect", "eval", "longrule/ruler", "--model", model, *given, *more, code=code)
    return output if code else read_eval_log(next(Path("logs").glob("*.eval")))


def inspect_scores(log):
    assert log.status == "success", log.error
    scores = {}
    for name, metric in log.results.scores[0].metrics.items():
        task, _, length = name.rpartition("@")
        scores[task or None, length if length == "avg" else int(length)] = metric.value
    return scores


@pytest.mark.parametrize("options", [GRID, {"suite": "hard", "lengths": "2k", "samples": 3}])
def test_inspect_gives_our_scores(options):
    with scripted(prefix="user", **options) as script:
        log = inspect_command("openai-api/local/m", script.options, "--model-base-url", script.url)
    assert inspect_scores(log) == pytest.approx(expected(script.result()), abs=0.01)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"miscount": -300}, "was cut"),
        ({"miscount": 300}, "more tokens"),
        ({"echo": True}, "echo"),
        ({"finish": "content_filter"}, "filter"),
        ({"finish": "length"}, "ended the reply after"),
    ],
)
def test_inspect_gives_no_number_for_a_fault_of_the_set_up(fault, message):
    import inspect_ai

    with scripted(tasks="vt", prefix="user", **ONE) as script:
        vars(script).update(fault)
        arguments = {"tokenizer": SMOLLM2, **script.options}
        (log,) = inspect_ai.eval("longrule/ruler", "openai-api/local/m", script.url, task_args=arguments)
    assert [math.isnan(score) for score in inspect_scores(log).values()] == [True] * 3
    assert [message in sample.scores["ruler_score"].explanation for sample in log.samples] == [True] * 2


def test_inspect_prints_a_refusal_without_a_traceback():
    output = inspect_command(f"hf/{SMOLLM2}", {"tasks": "vt", **REAL}, code=1)
    assert "-M do_sample=false" in output and "Traceback" not in output


def test_inspect_gets_our_replies_from_a_real_model():
    flags = ["-M", "do_sample=false", "-M", "dtype=float32"]
    log = inspect_command(f"hf/{SMOLLM2}", {"tasks": "niah_single_1,vt", **REAL}, *flags)
    result, replies = real_replies("user")
    assert {
        (s.metadata["task"], s.metadata["index"]): s.output.completion.strip() for s in log.samples
    } == replies
    assert inspect_scores(log)[None, 768] == pytest.approx(result.lengths[0].score, abs=0.01)
    logged = [event.message.message for s in log.samples for event in s.events if event.event == "logger"]
    assert any("-T reply_room=256" in message for message in logged)


def opencompass(options, *model):
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    call(BIN / "longrule", "harness", "opencompass", "--tokenizer", SMOLLM2, "--out", "export", *flags)
    ours = ["--config-dir", "export", "--datasets", "longrule_gen", "--summarizer", "longrule_gen"]
    call(OPENCOMPASS, *ours, *model, "--debug")
    with next(Path("outputs").rglob("summary_*.csv")).open() as file:
        return {row[0]: float(row[-1]) for row in list(csv.reader(file))[1:]}


def test_opencompass_gives_our_scores():
    with scripted(prefix="user", **GRID) as script:
        model = {
            "type": "opencompass.models.OpenAI",
            "abbr": "scripted",
            "path": "m",
            "key": "none",
            "openai_api_base": f"{script.url}/chat/completions",
            "tokenizer_path": SMOLLM2,
            "temperature": 0,
            "query_per_second": 100,
        }
        Path("export/models").mkdir(parents=True)
        Path("export/models/scripted.py").write_text(f"models = [{model!r}]")
        scores = opencompass(script.options, "--models", "scripted")
    named = {
        "_".join(filter(None, ["longrule", task, length if length == "avg" else f"{length // 1024}k"])): score
        for (task, length), score in expected(script.result()).items()
    }
    assert scores == pytest.approx(named, abs=0.02)


def test_opencompass_gives_a_real_model_our_prompts_and_a_line_break():
    model = [
        "--hf-path",
        SMOLLM2,
        "--hf-num-gpus",
        0,
        "--model-kwargs",
        "torch_dtype=torch.float",
        "--batch-size",
        1,
    ]
    scores = opencompass({"tasks": "niah_single_1,vt", **REAL}, *model)
    theirs = {
        row["origin_prompt"][0]["prompt"]: row["prediction"]
        for path in Path("outputs").rglob("predictions/*/*.json")
        for row in json.loads(path.read_text()).values()
    }
    options = {"tasks": "niah_single_1,vt", "prefix": "user", **REAL}
    replies = {
        each.input: theirs[each.context + each.question + "\n"]
        for each in longrule.generate(SMOLLM2, **options)
    }
    result = longrule.run(
        lambda prompt, max_tokens: replies[prompt], SMOLLM2, reply_room=0, progress=False, **options
    )
    assert scores["longrule_768"] == pytest.approx(result.lengths[0].score, abs=0.02) != 0
