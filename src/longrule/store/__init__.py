"""Run folders: run.json and an append-only records.jsonl."""

from longrule.store.identity import address_change, behaviour_change, conflicts, identity_differences, vouch
from longrule.store.reading import (
    MANIFEST,
    RECORDS,
    is_begun,
    is_run,
    read_manifest,
    read_records,
    refuse_several,
    runs_in,
)
from longrule.store.settings import Difference, differences
from longrule.store.writing import RunWriter

__all__ = [
    "MANIFEST",
    "RECORDS",
    "Difference",
    "RunWriter",
    "address_change",
    "behaviour_change",
    "conflicts",
    "differences",
    "identity_differences",
    "is_begun",
    "is_run",
    "read_manifest",
    "read_records",
    "refuse_several",
    "runs_in",
    "vouch",
]
