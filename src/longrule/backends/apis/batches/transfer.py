"""Requests whose bodies are too large to hold, over a back end's own connection."""

import io
import json
import math
from collections.abc import Iterator
from typing import IO, Any

import httpx

from longrule.backends.apis.reading import malformed
from longrule.backends.http import Fault, HttpClient
from longrule.core.errors import LongruleError, RetryError, SampleError, first_line
from longrule.core.secrets import public_url

_QUIET_SECONDS = 600
"""For each read or write. A whole upload may take longer."""
_MOST_JSON_BYTES = 2**25


class Transfer:
    def __init__(self, client: HttpClient) -> None:
        self._client = client

    def url(self, route: str) -> httpx.URL:
        """Always at the configured address, whatever host `route` names, because the key goes with it."""
        base = self._client.url
        try:
            url = base.copy_with(path=base.path.rstrip("/") + "/", query=None).join(route)
        except httpx.InvalidURL:
            raise malformed("an address that cannot be read") from None
        return base.copy_with(raw_path=url.raw_path).copy_merge_params(base.params)

    def is_own(self, url: str) -> bool:
        base = self._client.url
        return url.startswith(f"{base.scheme}://{base.netloc.decode()}/")

    def ask(self, method: str, route: str, **sent: Any) -> dict[str, Any]:
        body = io.BytesIO()
        self.send(method, route, body, _MOST_JSON_BYTES, **sent)
        return self.parse(body.getvalue())

    def parse(self, text: bytes) -> dict[str, Any]:
        try:
            data = json.loads(self._client.without_credentials(text.decode("utf-8", "replace")))
        except (ValueError, RecursionError):
            data = None
        if not isinstance(data, dict):
            raise malformed("text that is no JSON object")
        return data

    def send(
        self, method: str, route: str, into: IO[bytes], most: float = math.inf, **sent: Any
    ) -> httpx.Headers:
        """Writes the answer, until it has `most` bytes."""
        url = self.url(route)
        try:
            with self._client.open(
                method, url, timeout=httpx.Timeout(_QUIET_SECONDS, connect=30), **sent
            ) as got:
                if not got.is_success:
                    error = self._error(got, got.read().decode("utf-8", "replace"), public_url(str(url)))
                    error.unbilled = got.status_code < 500  # a gateway may fail after the vendor has accepted
                    raise error
                for chunk in got.iter_bytes():
                    if (most := most - into.write(chunk)) <= 0:
                        break
                return got.headers
        except httpx.HTTPError as error:
            raise RetryError(
                f"The connection to {public_url(str(url))} failed: {self._client.scrub(first_line(error))}."
            ) from None

    def error(self, status: int, body: Any) -> LongruleError:
        """For one request of a batch, as if it had been answered so."""
        error = self._error(
            httpx.Response(status if 400 <= status < 600 else 500), json.dumps(body), "The batch"
        )
        error.unbilled = True
        return error

    def unanswered(self, why: str) -> SampleError:
        error = SampleError("transport", f"The batch did not answer this request: {self.scrub(why)}.")
        error.unbilled = True
        return error

    def _error(self, response: httpx.Response, text: str, where: str) -> LongruleError:
        try:
            data = json.loads(text)
        except (ValueError, RecursionError):
            data = None
        fault = Fault.read(response, data, text, where, self._client.scrub)
        assert fault  # the status is an error's
        return self._client.error(fault)

    def scrub(self, text: str) -> str:
        return " ".join(self._client.scrub(text).split())[:400].rstrip(".")


def size_of(file: IO[bytes]) -> int:
    return file.seek(0, io.SEEK_END)


def lines_of(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    # Not `yield from`, which would close the file when a request breaks off.
    while line := file.readline():
        yield line
