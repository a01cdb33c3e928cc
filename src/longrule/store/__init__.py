"""Run folders: run.json and an append-only records.jsonl."""

from longrule.store.reading import MANIFEST, RECORDS, is_run, read_manifest, read_records
from longrule.store.settings import differences
from longrule.store.writing import RunWriter

__all__ = ["MANIFEST", "RECORDS", "RunWriter", "differences", "is_run", "read_manifest", "read_records"]
