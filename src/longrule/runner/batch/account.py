"""The account's batches at the vendor, and finding among them one whose id never came back."""

import io
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

from longrule.backends.apis.batches import BatchState, batch_api
from longrule.core.backend import Backend
from longrule.core.errors import LongruleError
from longrule.core.events import Events
from longrule.core.secrets import public_url
from longrule.runner.retries import with_retries
from longrule.store.batches import StoredBatch

T = TypeVar("T")
ARRIVAL_SECONDS = 15.0
"""A request can outlive its process, so a batch may be listed only later. Each 4 MB adds a second."""
_LANDMARKS = 5
_HEAD_BYTES = 2**20


class Account:
    def __init__(self, backend: Backend, folder: Path, retries: int) -> None:
        self.api, self.address = batch_api(backend), public_url(backend.addresses[0])
        self._folder, self._retries = folder, retries

    def retried(self, call: Callable[[], T]) -> T:
        """Only for requests that cost nothing."""
        return with_retries(call, self._retries)

    def landmarks(self) -> list[str]:
        """They tell later which batches are newer, and that the account is the same. No two clocks need agree."""
        try:
            return [state.id for state in self.retried(partial(self.api.page, ""))[0][:_LANDMARKS]]
        except LongruleError as error:
            error.args = (f"The batch API cannot be used. {error} Without --batch it is not needed.",)
            raise

    def recover(self, batch: StoredBatch, events: Events) -> bool:
        """Whether it has, or may have, arrived. It gets its id once that is certain."""
        try:
            if batch.address != self.address:
                raise LongruleError(f"It was sent to {batch.address}, and the address is now {self.address}.")
            if self._look_for(batch):
                return True
            wait = ARRIVAL_SECONDS * (1 + batch.size / 60e6)
            events.note(f"A batch was being sent when the last command ended. Looking again in {wait:.0f} s.")
            time.sleep(wait)
            return self._look_for(batch)
        except LongruleError as error:
            raise LongruleError(
                f"It cannot be told whether a batch of {len(batch.samples):,} samples arrived, so nothing was sent. "
                f"{error} Repeat the command with the key and address that sent it, or look in the vendor's console: "
                f'if the batch is there, put its id under "id" in {batch.path(self._folder)}; if not, delete that file.'
            ) from None

    def _look_for(self, batch: StoredBatch) -> bool:
        same_account, undecided = not batch.earlier, False
        for state in self._listed():
            if state.id in batch.earlier:
                same_account = True
                if not self.api.keeps_names:
                    break
            elif (ours := self._is_ours(state, batch)) is None:
                undecided = True
            elif ours:
                batch.id = state.id
                return True
        if not same_account:
            raise LongruleError("This key does not see the batches that were there before it.")
        return undecided

    def _is_ours(self, state: BatchState, batch: StoredBatch) -> bool | None:
        if self.api.keeps_names:
            return state.name == batch.name
        if state.requests != len(batch.samples):
            return False
        if not state.ended:
            return None  # another run's may be of the same size, and only the ids in its results tell

        def head() -> bytes:
            self.api.http.send("GET", state.results[0], start := io.BytesIO(), _HEAD_BYTES)
            return start.getvalue()

        if self.api.id_field.encode() not in (start := self.retried(head)):
            raise LongruleError(f"The results of {state.id} cannot be read.")
        return batch.name.encode() in start

    def _listed(self) -> Iterator[BatchState]:
        cursor, seen = "", set()
        while cursor not in seen:
            seen.add(cursor)
            states, cursor = self.retried(partial(self.api.page, cursor))
            yield from states
