"""Where the model runs, and in which floating-point type."""

import gc
import re
from importlib.util import find_spec
from typing import Any

from longrule.backends.hf.checkpoint import text_config
from longrule.core.errors import LongruleError, UsageError


def can_run() -> bool:
    return find_spec("torch") is not None


def require_libraries() -> None:
    if missing := [name for name in ("torch", "accelerate") if find_spec(name) is None]:
        raise LongruleError(
            f"Running an hf: model needs {' and '.join(missing)}. "
            'In your clone of longrule, install the hf extra: pip install ".[hf]"'
        )


def _present() -> list[str]:
    """The devices of this machine, best first."""
    import torch

    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
    return [
        *(["cuda", *gpus] if gpus else []),
        *(["mps"] if torch.backends.mps.is_available() else []),
        "cpu",
    ]


def choose(wanted: str | None) -> str | None:
    """The device map to load with; None if only torch could tell. A dry run may name an absent GPU."""
    if wanted is not None and not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", wanted):
        raise UsageError(f"--device-map: {wanted!r} is not a device. Give cpu, cuda, cuda:N, mps or auto.")
    if wanted not in (None, "auto"):
        return wanted
    if not can_run():
        return None
    best = _present()[0]
    # On one device, `auto` could only add offloading to disk.
    return "auto" if wanted and best == "cuda" else best


def require(device: str | None) -> None:
    if device != "auto" and device not in (present := _present()):
        raise UsageError(f"--device-map: torch finds no {device} here, only {', '.join(present)}.")


def choose_dtype(wanted: str, device: str | None, config: Any) -> str:
    if wanted != "auto" or device is None:
        return wanted
    own = config.dtype or text_config(config).dtype
    return "float32" if device == "cpu" or own is None else str(own).removeprefix("torch.")


def gpu_names(device: str | None) -> list[str]:
    if device is None or not can_run() or not device.startswith(("cuda", "auto")):
        return []
    import torch

    gpus = [name for name in _present() if name.startswith("cuda:")]
    used = "cuda:0" if device == "cuda" else device
    return [torch.cuda.get_device_name(name) for name in gpus if used in (name, "auto")]


def free_memory() -> None:
    import torch

    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()
