"""Inspect AI: `inspect eval longrule/ruler`. The entry point names `task.py`."""
