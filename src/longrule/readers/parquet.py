"""The rows of a Parquet file, one at a time."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from longrule.core.errors import UsageError, first_line


def require_pyarrow() -> None:
    if find_spec("pyarrow") is None:
        raise UsageError("Parquet needs pyarrow: pip install '.[parquet]' in longrule's folder.")


def parquet_rows(path: Path) -> Iterator[dict[str, Any]]:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        # Without a buffer, a whole column is read at once.
        with parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            for batch in file.iter_batches(batch_size=1, use_threads=False):
                yield from batch.to_pylist()
    except (OSError, UnicodeError, pa.ArrowException) as error:
        raise UsageError(
            f"{path} cannot be read as Parquet: {first_line(error).rstrip('.')}. Download or copy it again."
        ) from None
    pa.default_memory_pool().release_unused()
