"""Keeps the libraries off standard output, and their advice off the progress display."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from logging import CRITICAL, WARNING, getLogger

from huggingface_hub.utils.tqdm import are_progress_bars_disabled, disable_progress_bars, enable_progress_bars

log = getLogger("longrule.hf")
"""For what explains a slow or huge run, and shows only once the weights are loaded."""
# These tell of missing kernels, and of quantised weights that are unpacked.
_HEARD = ("transformers.integrations", "transformers.models", "transformers.quantizers")


@contextmanager
def quiet() -> Iterator[None]:
    """Download bars stay. TRANSFORMERS_VERBOSITY brings the whole log back."""
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    from transformers.utils import logging

    with warnings.catch_warnings(action="ignore"), redirect_stdout(sys.stderr), ExitStack() as undo:
        undo.callback(logging.set_verbosity, logging.get_verbosity())
        undo.callback(_show_bars, logging.is_progress_bar_enabled())
        if "TRANSFORMERS_VERBOSITY" not in os.environ:
            logging.set_verbosity(CRITICAL)
            for part in map(getLogger, _HEARD):
                undo.callback(part.setLevel, part.level)
                part.setLevel(WARNING)
        _show_bars(False)
        yield


def _show_bars(shown: bool) -> None:
    """Only transformers' own. Its switch also moves the hub's, which is put back."""
    from transformers.utils import logging

    downloads = disable_progress_bars if are_progress_bars_disabled() else enable_progress_bars
    own: Callable[[], None] = logging.enable_progress_bar if shown else logging.disable_progress_bar
    own()
    downloads()
