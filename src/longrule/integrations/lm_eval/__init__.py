"""lm-eval: a folder of task files, each of which names the class in `task.py`."""

from pathlib import Path

INCLUDE_PATH = Path(__file__).with_name("include")
