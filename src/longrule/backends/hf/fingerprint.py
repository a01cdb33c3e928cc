"""Identifies a model folder by its content, without reading all of its weights."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

# Named one by one, so that notes, results or optimiser states in the same folder do not count.
_MODEL_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer*",
    "*.index.json",
    "*.safetensors",
    "pytorch_model*.bin",
)
_READ_WHOLE = 32 << 20
_BLOCK = 4096
_BLOCKS_A_FILE = 1024


def fingerprint(folder: Path, *, with_code: bool) -> str:
    patterns = (*_MODEL_FILES, "*.py") if with_code else _MODEL_FILES
    digest = hashlib.sha256()
    for path in sorted({path for pattern in patterns for path in folder.glob(pattern) if path.is_file()}):
        digest.update(f"{path.name}\0{path.stat().st_size}\0".encode())
        for block in _blocks(path):
            digest.update(block)
    return digest.hexdigest()


def _blocks(path: Path) -> Iterator[bytes]:
    size = path.stat().st_size
    with path.open("rb") as file:
        if size <= _READ_WHOLE:
            yield file.read()
            return
        offsets = _tensor_offsets(file, size) if path.suffix == ".safetensors" else []
        for offset in offsets or range(0, size, size // _BLOCKS_A_FILE):
            file.seek(offset)
            yield file.read(_BLOCK)


def _tensor_offsets(file: BinaryIO, size: int) -> list[int]:
    """The header, and the start, middle and end of every tensor: a merged adapter changes only a few."""
    data = 8 + int.from_bytes(file.read(8), "little")
    if data > min(size, _READ_WHOLE):
        return []
    header = json.loads(file.read(data - 8))
    offsets = set(range(0, data, _BLOCK))
    for name, tensor in header.items():
        if name != "__metadata__":
            start, end = tensor["data_offsets"]
            offsets |= {data + start, data + (start + end) // 2, data + max(start, end - _BLOCK)}
    return sorted(offsets)
