"""A folder that has only Mistral's own vocabulary file."""

import json
from base64 import b64encode
from pathlib import Path

import pytest

from longrule.tokenizers import huggingface

RUN = "run fake:m --tasks niah_single_1 --lengths 1k --corpus builtin --prompt base --tokenizer t --json"
SPECIAL = ["<unk>", "<s>", "</s>"]


@pytest.fixture
def requests(cli, fake):
    tekken = {
        "config": {"pattern": r"\S+|\s+", "default_vocab_size": 259, "default_num_special_tokens": 3},
        "vocab": [{"rank": byte, "token_bytes": b64encode(bytes([byte])).decode()} for byte in range(256)],
        "special_tokens": [{"rank": rank, "token_str": text} for rank, text in enumerate(SPECIAL)],
    }
    Path("t").mkdir()
    Path("t/tekken.json").write_text(json.dumps(tekken))
    return fake()


def test_a_prompt_starts_with_bos(cli, requests):
    assert cli(f"{RUN} --samples 1").code == 0
    assert (requests[-1].ids()[0], requests[-1].ids().count(1)) == (1, 1)


def test_a_folder_that_began_without_it_goes_on_so_and_says_it(cli, requests, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(huggingface, "_TEKKEN", None)
        assert cli(f"{RUN} --out out --samples 1").code == 0
    result = cli(f"{RUN} --out out --samples 2").json
    assert result["cells"][0]["scored"] == 2
    assert not any(1 in request.ids() for request in requests)
    assert any("BOS" in warning for warning in result["warnings"])
    assert cli("show out").code == 0
