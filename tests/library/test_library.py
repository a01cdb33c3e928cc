import asyncio
import re
import threading
from itertools import islice

import numpy as np
import pytest
import tiny_model
from foreign_files import predictions, write, write_rows
from generated_docs import DOCS
from tiny_model import SMOLLM2

import longrule
from longrule import plugins
from longrule.core.options import RunOptions

SMALL = {"tasks": "niah_single_1", "lengths": [256, 512], "samples": 3, "progress": False}


@pytest.fixture(autouse=True)
def empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(SMOLLM2)


@pytest.fixture
def model(tmp_path):
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(tiny_model.build(tmp_path / "tiny"))


def short_sighted(prompt, max_tokens):
    return " ".join(re.findall(r"\d{7}", prompt)) if len(prompt) < 1200 else "no idea"


def replies(result):
    return {record.key: record.reply for record in result.records()}


def test_a_model_string_gives_what_the_command_prints(cli):
    printed = cli(
        f"run sim:decay --tasks niah_single_1 --lengths 256,512 --samples 3 --tokenizer {SMOLLM2} --json"
    )
    result = longrule.run("sim:decay", SMOLLM2, **SMALL)
    assert result.to_dict()["cells"] == printed.json["cells"]
    assert result.to_dict().keys() == printed.json.keys()
    assert longrule.load(result.folder).cells == result.cells
    assert longrule.score(result.folder, threshold=5).threshold == 5


def test_a_function_is_measured_and_leaves_no_files(tokenizer, tmp_path):
    result = longrule.run(short_sighted, tokenizer, **SMALL)
    assert [length.score for length in result.lengths] == [100, 0]
    assert (result.effective_length, result.complete, result.folder) == (256, True, None)
    assert len(replies(result)) == 6
    assert not list(tmp_path.iterdir())


def test_a_changed_function_is_not_given_the_old_replies(tokenizer):
    functions = (lambda prompt: short_sighted(prompt, 0), lambda _: "")
    assert [longrule.run(function, tokenizer, **SMALL).avg for function in functions] == [50, 0]


def test_a_function_without_a_budget_is_warned_of(tokenizer):
    assert "takes no max_tokens" in " ".join(longrule.run(lambda _: "", tokenizer, **SMALL).warnings)


def test_an_async_function_works_inside_a_running_loop(tokenizer):
    async def ask(prompt, max_new_tokens):
        await asyncio.sleep(0)
        return short_sighted(prompt, max_new_tokens)

    async def cell():
        return longrule.run(ask, tokenizer, **SMALL)

    assert asyncio.run(cell()).avg == 50


def test_async_calls_share_one_loop_across_runs(tokenizer):
    loops = set()

    async def ask(prompt, max_tokens):
        loops.add(asyncio.get_running_loop())
        return ""

    async def interrupted(prompt, max_tokens):
        raise KeyboardInterrupt

    assert longrule.run(ask, tokenizer, concurrency=3, **SMALL).complete
    assert not longrule.run(interrupted, tokenizer, **SMALL).complete
    assert longrule.run(ask, tokenizer, **SMALL).complete and len(loops) == 1


@pytest.mark.parametrize(
    ("ask", "cause"), [(lambda prompt: prompt[600:], "echo"), (lambda _: "so " * 400, "rejected")]
)
def test_a_reply_far_over_the_budget_is_not_scored(tokenizer, ask, cause):
    settings = SMALL | {"lengths": 512}
    result = longrule.run(ask, tokenizer, **settings)
    assert (result.avg, {record.problem.cause for record in result.records()}) == (None, {cause})
    assert "--reply-room" in " ".join(result.warnings)
    assert longrule.run(ask, tokenizer, reply_room=300, **settings).complete


def test_options_take_pythons_own_values():
    for lengths in (range(256, 513, 256), np.array([512, 256])):
        assert RunOptions.parse(lengths=lengths).lengths == (256, 512)
    assert RunOptions.parse(set={"vt": {"num_hops": 2}}).set == ("vt.num_hops=2",)


def test_imported_results_have_their_records():
    write_rows("m/4096/pred/mine.jsonl", rows := predictions(3))
    tasks = write("tasks.yaml", "mine:\n  task: qa\n  args: {dataset: squad}\n")
    result = longrule.score("m", tasks_file=tasks)
    assert [record.reply.strip() for record in result.records()] == [row["pred"].strip() for row in rows]


def test_a_function_stays_on_the_callers_thread_unless_asked(tokenizer):
    threads = set()

    def ask(prompt):
        threads.add(threading.current_thread())
        return ""

    longrule.run(ask, tokenizer, **SMALL)
    assert threads == {threading.current_thread()}
    longrule.run(ask, tokenizer, concurrency=3, **SMALL)
    assert len(threads) > 1


def test_a_functions_error_passes_through_and_its_replies_are_kept(tokenizer):
    calls = []

    def ask(prompt, max_tokens):
        calls.append(prompt)
        return "" if len(calls) != 3 else 1 / 0

    with pytest.raises(ZeroDivisionError):
        longrule.run(ask, tokenizer, out="out", no_report=True, **SMALL)
    assert longrule.run(ask, tokenizer, out="out", no_report=True, **SMALL).complete
    assert len(calls) == 7


def test_find_takes_a_function(tokenizer):
    result = longrule.find(short_sighted, tokenizer, threshold=50, **{**SMALL, "samples": 100})
    assert (result.effective_length, result.adaptive) == (256, True)
    assert len(result.to_dataframe()) == 2


def test_a_loaded_model_gives_the_replies_of_its_folder(model, tokenizer, tmp_path):
    settings = SMALL | {"samples": 1, "no_report": True}
    saved = longrule.run(tmp_path / "tiny", **settings)
    assert replies(longrule.run(model, tokenizer, **settings)) == replies(saved)
    assert len(set(replies(saved).values())) == 2


def test_a_patch_on_a_loaded_model_is_measured(model):
    settings = SMALL | {"samples": 1, "lengths": 256}
    plain = longrule.run(model, **settings)
    model.model.layers[0].self_attn.register_forward_hook(lambda _, __, out: (0 * out[0], *out[1:]))
    assert replies(longrule.run(model, **settings)) != replies(plain)


def test_a_training_callback_does_not_disturb_the_training(model, tokenizer, tmp_path):
    import copy

    import torch
    from transformers import Trainer, TrainerCallback, TrainingArguments

    results = []

    class Measure(TrainerCallback):
        def on_step_end(self, args, state, control, model, **_):
            results.append(longrule.run(model, tokenizer, **SMALL | {"samples": 1, "lengths": 256}))

    def train(model, callbacks):
        model.model.layers[0].self_attn.attention_dropout = 0.5
        rows = [{"input_ids": [5, 6, 7, n], "labels": [5, 6, 7, n]} for n in range(16)]
        settings = TrainingArguments(tmp_path, max_steps=2, use_cpu=True, save_strategy="no", report_to=[])
        Trainer(model, settings, train_dataset=rows, callbacks=callbacks).train()
        return model

    plain, measured = train(copy.deepcopy(model), []), train(model, [Measure()])
    assert [result.complete for result in results] == [True, True]
    assert all(map(torch.equal, plain.parameters(), measured.parameters()))
    assert measured.generation_config == plain.generation_config


def test_a_trained_model_does_not_resume_its_old_folder(model, tokenizer):
    settings = SMALL | {"samples": 1, "lengths": 256, "out": "out", "no_report": True}
    longrule.run(model, tokenizer, **settings)
    model.lm_head.weight.data += 0.01
    with pytest.raises(longrule.UsageError, match="other settings"):
        longrule.run(model, tokenizer, **settings)


def test_generate_is_lazy_and_gives_the_prompts_that_run_sends(tokenizer):
    sent = []
    longrule.run(lambda prompt: sent.append(prompt) or "", tokenizer, **SMALL | {"lengths": 512})
    examples = longrule.generate(tokenizer, tasks="niah_single_1", lengths=512, samples=1_000_000)
    for example, prompt in zip(islice(examples, 3), sent, strict=True):
        assert example.input + example.answer_prefix == prompt
        assert example.context + example.question in example.input
        assert example.answers[0] in example.context and "?" in example.question
        assert example.prompt_tokens == len(tokenizer.encode(prompt, add_special_tokens=False))
        assert (example.score(example.answers[0]), example.score("no")) == (100, 0)


def test_a_result_shows_itself(tokenizer, tmp_path):
    result = longrule.run(lambda _: "<script>x</script>", tokenizer, **SMALL)
    frame = result.to_dataframe()
    assert frame[["length", "score", "scored"]].values.tolist() == [[256, 0, 3], [512, 0, 3]]
    assert "niah_single_1" in str(result) and "effective length" in repr(result)
    assert "niah_single_1" in result._repr_html_() and "<script" not in result._repr_html_()
    result.write_report("page.html")
    assert "niah_single_1" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((short_sighted,), {}, "Pass its tokenizer"),
        ((3, SMOLLM2), {}, "not int"),
        ((short_sighted, 3), {}, "tokenizer= takes"),
        ((lambda _: None, SMOLLM2), {}, "returned NoneType"),
        ((short_sighted, SMOLLM2), {"lenghts": "4k"}, "Did you mean 'lengths'"),
        ((short_sighted, SMOLLM2), {"samples": 0}, "samples"),
        ((short_sighted, SMOLLM2), {"dtype": "float16"}, "no effect"),
        ((short_sighted, SMOLLM2), {"extra_body": {"top_k": 1}}, "inside your function"),
        ((short_sighted, SMOLLM2), {"set": [{"vt": 2}]}, "plain list"),
        ((short_sighted, SMOLLM2), {"dry_run": True}, "command line"),
    ],
)
def test_a_wrong_call_names_its_cause(arguments, options, message):
    with pytest.raises(longrule.UsageError, match=message):
        longrule.run(*arguments, **SMALL | options)


def test_the_docs_list_every_public_name():
    page = (DOCS / "python.md").read_text()
    members = [*longrule.Example.__annotations__, *(n for n in vars(longrule.Result) if n.startswith("to_"))]
    public = [name for name in (*longrule.__all__, *members) if not name.startswith("_")]
    assert not [name for name in public if f"`{name}" not in page]
    assert not [name for name in plugins.__all__ if name not in (DOCS / "plugins.md").read_text()]
