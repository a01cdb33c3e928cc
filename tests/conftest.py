import json
import os
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
import stand_ins
from hypothesis import settings
from longrule_testing import FakeBackend
from tiktoken.registry import ENCODINGS

from longrule.cli import main
from longrule.corpora.pins import PINS, Pin

SHARED = Path(__file__).parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    if reasons := Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped):
        terminalreporter.line("Left out: " + "; ".join(f"{n} ({why})" for why, n in reasons.most_common()))


@pytest.fixture(scope="session")
def shared(encodings):
    """For tests that are about the real files. Others take `data_dir` or `encodings`, and run anywhere."""
    if not SHARED.is_dir():
        pytest.skip(
            "needs the official corpora and published results in ../shared, which are not ours to ship"
        )
    return SHARED


@pytest.fixture(scope="session")
def invented_dir(tmp_path_factory):
    return stand_ins.write_corpora(tmp_path_factory.mktemp("corpora"))


@pytest.fixture(scope="session")
def data_dir(request):
    """The official corpora where they are at hand, and otherwise invented ones of the same shape."""
    return SHARED / "data" if SHARED.is_dir() else request.getfixturevalue("invented_dir")


@pytest.fixture(scope="session")
def encodings(tmp_path_factory):
    """tiktoken's cl100k_base and o200k_base without a download: the real ones if at hand, or a stand-in."""
    if SHARED.is_dir():
        cache = tmp_path_factory.mktemp("tiktoken")
        for path in (SHARED / "data" / "tiktoken").iterdir():
            shutil.copyfile(path, cache / path.name)
        os.environ["TIKTOKEN_CACHE_DIR"] = str(cache)
    else:
        ENCODINGS.update({name: stand_ins.encoding(name) for name in ("cl100k_base", "o200k_base")})


@pytest.fixture(autouse=True)
def no_real_urls(monkeypatch, tmp_path):
    """Keep the checksums but blank the URLs, so that no test can fall through to a real download."""
    for name, pins in list(PINS.items()):
        blank = (Pin(pin.path, tuple(replace(mirror, url="") for mirror in pin.mirrors)) for pin in pins)
        monkeypatch.setitem(PINS, name, tuple(blank))
    monkeypatch.delenv("LONGRULE_DATA", raising=False)
    monkeypatch.setenv("LONGRULE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Call the command in an empty folder. The first argument is split at spaces; the others are not."""
    monkeypatch.chdir(tmp_path)

    def call(line, *more, report=False, verbose=True):
        capsys.readouterr()
        words = [*line.split(), *map(str, more)]
        if verbose and words[0] in ("run", "niah", "find", "sweep", "gate", "score", "merge"):
            words.insert(1, "--verbose")
        # Drawing the report takes longer than most tests.
        code = main(
            words + ["--no-report"] * (words[0] in ("run", "niah", "find", "sweep", "gate") and not report)
        )
        return Outcome(code, *capsys.readouterr())

    return call


@pytest.fixture
def fake(monkeypatch):
    """Set how `fake:` behaves, and get the list of its requests."""

    def configure(reply=None, **attributes):
        if reply:
            attributes["reply"] = staticmethod(reply)
        for name, value in {"requests": [], **attributes}.items():
            monkeypatch.setattr(FakeBackend, name, value)
        return FakeBackend.requests

    return configure
