"""Each command against a running vLLM or SGLang, whose address `make test-running` takes. `-s` prints the results."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

MODEL, URL, ADAPTER = (os.environ.get(f"LONGRULE_TEST_{name}") for name in ("MODEL", "URL", "ADAPTER"))
NEEDLE = "--tasks niah_single_1 --corpus builtin --json"
RUN = f"run {MODEL} --base-url {URL} {NEEDLE} --lengths 384"


@pytest.fixture(autouse=True)
def server():
    if not (MODEL and URL):
        pytest.fail("Name the server: make test-running MODEL=vllm:NAME URL=http://localhost:8000")


def result(outcome):
    print(outcome.err)
    assert outcome.code == 0, outcome.err
    return outcome.json


def records(folder):
    found = map(json.loads, Path(folder, "records.jsonl").read_text().splitlines())
    return sorted(found, key=lambda record: record["index"])


def test_a_run_without_the_hub_has_the_same_prompts_and_resumes_with_it(cli, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    command = [sys.executable, "-m", "longrule", *f"{RUN} --samples 2 --no-report --out alone".split()]
    done = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(Path("alone/run.json").read_text())["tokenizer"] == MODEL
    result(cli(f"{RUN} --samples 3 --out hub"))
    result(cli(f"{RUN} --samples 3 --out alone"))
    for alone, hub in zip(records("alone"), records("hub"), strict=True):
        print(hub["answers"], repr(alone["reply"]), repr(hub["reply"]))
        assert alone["prompt_sha256"] == hub["prompt_sha256"]
        assert alone["prompt_tokens"] == alone["counted_tokens"] == hub["prompt_tokens"]


def test_the_fingerprint_is_steady_and_tells_another_model(cli):
    command = f"{RUN} --samples 1 --out run"
    result(cli(command))
    result(cli(command))
    manifest = json.loads(Path("run/run.json").read_text())
    (taken,) = manifest["fingerprints"]
    for reply in (reply for replies in taken["rounds"] for reply in replies):
        assert reply["steps"]
        reply["steps"] = [
            (token, {name: value - 1 for name, value in top.items()}) for token, top in reply["steps"]
        ]
    Path("run/run.json").write_text(json.dumps(manifest))
    refused = cli(command)
    assert refused.code == 2 and "log-probabilities" in refused.err


def test_a_search_scores_what_it_asks(cli):
    outcome = cli(f"find {MODEL} --base-url {URL} {NEEDLE} --lengths 384,512 --samples 3 --out run")
    print(outcome.err, outcome.json["search"])
    assert records("run") and not any(record.get("problem") for record in records("run"))


def test_a_model_does_not_drift_from_itself_and_its_adapter_does(cli):
    models = {"base": MODEL, "again": MODEL}
    if ADAPTER:
        models["adapter"] = f"{MODEL.partition(':')[0]}:{ADAPTER}"
    entries = [f"{model} --label {label}" for label, model in models.items()]
    found = result(cli(f"gate --quick --base-url {URL} {NEEDLE} --lengths 384 --samples 2", *entries))
    drift = {variant["label"]: variant["drift"] for variant in found["variants"]}
    print(drift)
    assert drift["again"] < 0.002
    assert not ADAPTER or drift["adapter"] > max(1e-6, 2 * drift["again"])
