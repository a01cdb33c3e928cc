import json
import shutil
from functools import cache

import pytest
from release.observing import GOLDEN, HERE, relocate
from transformers import AutoTokenizer

load_once = cache(AutoTokenizer.from_pretrained)


@pytest.fixture(autouse=True)
def one_tokenizer(monkeypatch):
    """Loading it for each command would take longer than the commands."""
    monkeypatch.setattr(AutoTokenizer, "from_pretrained", load_once)


@pytest.fixture(params=sorted(path.name for path in GOLDEN.iterdir()))
def golden(request, tmp_path, monkeypatch):
    """Work in a copy of a release's folders. `golden(name)` reads what the release did."""
    shutil.copytree(GOLDEN / request.param, tmp_path / "work")
    monkeypatch.chdir(tmp_path / "work")
    relocate(HERE, tmp_path / "work")
    return lambda name: json.loads((GOLDEN / request.param / f"{name}.json").read_text())
