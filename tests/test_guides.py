"""Each guide's commands, as written, with simulated or tiny models in place of the reader's."""

import re
import shlex
from pathlib import Path

import tiny_model
from generated_docs import DOCS

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def blocks(guide, language):
    page = (DOCS / "guides" / f"{guide}.md").read_text(encoding="utf-8")
    return re.findall(rf"(?s)```{language}\n(.*?)```", page)


def commands(cli, guide, **models):
    lines = (line for block in blocks(guide, "sh") for line in block.splitlines())
    words = ([models.get(word, word) for word in shlex.split(line)[1:]] for line in lines)
    return [cli(*each, report=True, verbose=False) for each in words]


def script(guide, folder):
    model = tiny_model.build(folder / "tiny")
    code = "\n".join(blocks(guide, "python")).replace(SMOLLM2, str(model)).replace("samples=4", "samples=1")
    exec(code.replace("512,1k", "256,300"), {})


def test_choosing_a_model_for_my_documents(cli):
    Path("questions.csv").write_text(blocks("my-documents", "csv")[0])
    Path("documents").mkdir()
    filler = " ".join(f"Item {number} of the agenda was noted without debate." for number in range(300))
    Path("documents/Maintenance report.txt").write_text(f"{filler} The roof repair cost $12,500.")
    Path("documents/minutes.md").write_text(f"Ines Okafor chairs the safety board. {filler}")
    dry, run = commands(cli, "my-documents", MODEL="sim:perfect", OTHER_MODEL="sim:2k=100,8k=0")
    assert (dry.code, run.code) == (0, 0)
    assert "sim:perfect for prompts up to 8K" in run.out.splitlines()[-1]
    assert Path("choice/report.html").exists()


def test_checking_a_variant(cli):
    gate, baseline, stored = commands(
        cli, "check-a-variant", BASELINE="sim:perfect", VARIANT="sim:1k=100,2k=20"
    )
    assert (gate.code, baseline.code, stored.code) == (3, 0, 3)
    assert "is safe up to 1K. At 2K it is" in gate.out
    assert Path("quant/report.html").exists()


def test_a_method_for_a_paper(cli, tmp_path):
    script("kv-cache-paper", tmp_path)
    names = {path.name for path in Path("paper/methods-files").iterdir()}
    assert names >= {"methods-by-length.tex", "methods-by-task-256.tex", "score-by-setting.pdf"}


def test_watching_training(cli, tmp_path, capsys):
    script("training", tmp_path)
    assert "1000 {256: " in capsys.readouterr().out
    assert [each.code for each in commands(cli, "training")] == [0]
    assert Path("watch.html").exists()
