"""Keeps the libraries off standard output, and their advice off the progress display."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from logging import CRITICAL


@contextmanager
def quiet() -> Iterator[None]:
    """Download bars stay. TRANSFORMERS_VERBOSITY brings the log back."""
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    from transformers.utils import logging

    level = logging.get_verbosity()
    if "TRANSFORMERS_VERBOSITY" not in os.environ:
        logging.set_verbosity(CRITICAL)
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True}))
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(sys.stderr):
            yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(level)
