import json
import os
import subprocess
import sys
import tomllib

import nbformat
from generated_docs import DOCS
from nbclient import NotebookClient

EXAMPLES = DOCS.parent / "examples"
PLUGIN = EXAMPLES / "plugin"


def test_the_notebook_runs_on_the_real_model(tmp_path):
    notebook = nbformat.read(EXAMPLES / "tour.ipynb", 4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [
        out.data
        for cell in notebook.cells
        for out in cell.get("outputs", ())
        if out.output_type == "execute_result"
    ]
    assert "<iframe" in shown[0]["text/html"] and "at least 512" in shown[0]["text/plain"]
    assert "niah_single_1" in shown[1]["text/html"]
    assert shown[2]["text/plain"].endswith("100.0)")


def test_the_page_shows_the_example_plugin_as_it_is():
    page = (DOCS / "plugins.md").read_text()
    for name in ("task.py", "backend.py"):
        assert (PLUGIN / "longrule_lockers" / name).read_text() in page


def test_the_example_plugin_runs_as_the_page_says(tmp_path):
    # What pip would write, without the need for a build.
    groups = tomllib.loads((PLUGIN / "pyproject.toml").read_text())["project"]["entry-points"]
    (info := tmp_path / "longrule_lockers-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: longrule-lockers\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n{name} = {to}\n" for group, entries in groups.items() for name, to in entries.items()
        )
    )
    line = next(
        line for line in (DOCS / "plugins.md").read_text().splitlines() if line.startswith("longrule run")
    )

    def scores(command):
        done = subprocess.run(
            [sys.executable, "-m", *command.split(), "--samples", "20", "--json", "--no-report"],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, PLUGIN)))},
            capture_output=True,
            check=True,
        )
        return [length["score"] for length in json.loads(done.stdout)["lengths"]]

    short, long = scores(line)
    assert short == 100 and long < 40
    assert scores(line.replace("tail:4000", "sim:perfect")) == [100, 100]
