"""The batches that a run folder has at a vendor: one file each, written before the batch is sent."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from longrule.core.errors import UsageError, first_flaw
from longrule.core.files import write_text, writing
from longrule.core.samples import Key
from longrule.readers.json_values import read_json

_FOLDER = "batches"


class BatchedSample(BaseModel):
    """Enough to make the prompt again, and to be sure that it is the one that was sent."""

    key: Key
    scale: float | None = None
    prompt_sha256: str
    reply_room: int
    collected: bool = False


class StoredBatch(BaseModel):
    name: str = Field(pattern=r"^[\w-]+$")
    id: str | None = None
    """The vendor's. None until it is known to have arrived."""
    address: str
    earlier: list[str] = []
    """A few of the account's batches from before it."""
    size: int = 0
    """In bytes."""
    tokens: int = 0
    cost: float = 0
    """The most that it can take, with the set-up requests that came before it."""
    samples: list[BatchedSample] = []

    @property
    def waiting(self) -> list[Key]:
        return [sample.key for sample in self.samples if not sample.collected]

    def label(self, place: int) -> str:
        """The id of a sample's request, which no other batch has."""
        return f"{self.name}-{place}"

    def path(self, folder: Path) -> Path:
        return folder / _FOLDER / f"{self.name}.json"

    def save(self, folder: Path) -> None:
        write_text(self.path(folder), self.model_dump_json() + "\n")

    def forget(self, folder: Path) -> None:
        with writing(self.path(folder)):
            self.path(folder).unlink(missing_ok=True)


def read_batches(folder: Path) -> list[StoredBatch]:
    batches = []
    for path in sorted((folder / _FOLDER).glob("longrule-*.json")):
        try:
            batches.append(StoredBatch.model_validate(read_json(path)))
        except ValidationError as error:
            raise UsageError(
                f"{path} is damaged ({first_flaw(error)}). Restore it, or delete it to pay for its samples again."
            ) from None
    return batches


def forget_batches(folders: Iterable[Path]) -> None:
    """Once all are collected. Until then they count against the limits, and their failures are not sent again."""
    batches = [(folder, batch) for folder in folders for batch in read_batches(folder)]
    if not any(batch.waiting for _, batch in batches):
        for folder, batch in batches:
            batch.forget(folder)
