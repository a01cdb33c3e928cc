"""A run folder of each released format opens whole. The folders hold simulated replies, and are never rewritten."""

import shutil
from pathlib import Path


def test_format_1_is_scored_reported_and_shown(cli):
    shutil.copytree(Path(__file__).with_name("format_1"), "old")
    result = cli("score old --json").json
    assert [cell["score"] for cell in result["cells"]] == [100, 50, 100, 0, 50, 50]
    assert (result["simulated"], result["effective_length"], len(result["no_context"])) == (True, 1024, 1)
    assert (result["search"]["effective_length"], result["search"]["tokens"]) == (1024, 22248)
    assert (cli("report old").code, cli("show old --task vt --index 1").code) == (0, 0)
