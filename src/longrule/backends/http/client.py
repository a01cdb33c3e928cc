"""One JSON request to a model server. Keys go only where they belong, and into no message."""

import base64
import json
import logging
import os
import re
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import httpx
from pydantic_core import to_json

from longrule.backends.http.events import Fold, fold_stream
from longrule.backends.http.faults import Fault
from longrule.backends.http.rates import rate_limits
from longrule.core.errors import LongruleError, RetryError, SampleError, UsageError, first_line
from longrule.core.options import RunOptions
from longrule.core.rates import RateLimit
from longrule.core.secrets import HASH, private_texts, public_url, scrub

_ASK_SECONDS = 30
_MAX_REPLY_BYTES = 2**25
"""Beyond four times the request, which some servers send back."""
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+) *: *([\x20-\x7e]*?) *", re.ASCII)
_REPLY_LIMIT = re.compile(
    r'(?<!"reasoning": \{)"(max_(?:completion_|output_|new_)?tokens|maxOutputTokens|num_predict|n_predict'
    r'|n|best_of|candidateCount)": (?!null)'
)
_WORD_LENGTH = 16
"""A shorter key may be an ordinary word, which must stay in a model's reply."""
_trusted_certificates = cache(httpx.create_ssl_context)


@dataclass(frozen=True)
class Service:
    url: str | None
    """The address to use without --base-url."""
    key_variables: tuple[str, ...] = ()
    key_hosts: str | None = None
    """A pattern for the vendor's own hosts, which alone get its key. None for a self-hosted server."""
    key_header: str = "Authorization"
    headers: dict[str, str] = field(default_factory=dict)
    window_fix: str = ""
    """Which setting to change when a prompt does not fit."""
    address_advice: str = "Give the server's address with --base-url, such as http://localhost:8000/v1."


class Body(NamedTuple):
    data: dict[str, Any]
    rate_limits: tuple[RateLimit, ...]


def merge(body: dict[str, Any], extra: dict[str, Any]) -> dict[str, Any]:
    """A JSON merge patch: objects merge, and a null removes."""
    merged = dict(body)
    for name, value in extra.items():
        if value is None:
            merged.pop(name, None)
        elif isinstance(value, dict):
            merged[name] = merge(merged[name] if isinstance(merged.get(name), dict) else {}, value)
        else:
            merged[name] = value
    return merged


class HttpClient:
    def __init__(
        self,
        service: Service,
        options: RunOptions,
        sort: Callable[[Fault], LongruleError | None] = lambda fault: None,
    ) -> None:
        """`sort` may name the error for a fault; where it gives None, the general rules do."""
        self.service = service
        self.url = _address(options.address or service.url, service.address_advice)
        self.official = bool(
            service.key_hosts
            and self.url.scheme == "https"
            and re.fullmatch(service.key_hosts, self.url.host)
        )
        self.extra = _extra(options.extra_body)
        self.key, self._key_advice = self._key(options)
        self._sort = sort
        self._ask_seconds = min(_ASK_SECONDS, options.timeout or _ASK_SECONDS)
        given = _headers(options.header or ())
        headers = httpx.Headers(service.headers)
        if self.key:
            headers[service.key_header] = (
                "Bearer " if service.key_header == "Authorization" else ""
            ) + self.key
        headers.update(given)
        self.headers = headers
        self.lacks_key = self.official and not (
            {service.key_header.lower(), "authorization"} & headers.keys() or "key" in self.url.params
        )
        """The address is the vendor's, which would refuse every request."""
        self._credentials = _credentials(self.key, self.url, given)
        self._secrets = self._credentials | private_texts(
            {"base_url": [str(self.url)], "header": options.header, "extra_body": self.extra}
        )
        self._http = _connect(headers)
        if self._secrets:
            logging.getLogger("httpx").addFilter(_hide_addresses)

    def _key(self, options: RunOptions) -> tuple[str | None, str]:
        named = options.api_key_env
        if named and not os.environ.get(named, "").strip():
            # The name is not repeated, in case it is the key itself.
            raise UsageError("--api-key-env must name an environment variable that is set, not give the key.")
        variables = (named,) if named else self.service.key_variables
        if not named and self.service.key_hosts and not self.official:
            usual = f"{variables[0]} is not sent to other addresses. " if variables else ""
            return None, f"{usual}Name the variable that holds this server's key with --api-key-env."
        for variable in variables:
            if key := os.environ.get(variable, "").strip():
                if not re.fullmatch(r"[\x21-\x7e]+", key):
                    raise UsageError(f"{variable} holds characters that no key has. Set it again.")
                return key, f"Check the key in {variable}."
        return None, f"Set {variables[0]}." if variables else "Name the key's variable with --api-key-env."

    def require_key(self) -> None:
        if self.lacks_key:
            raise LongruleError(f"There is no key for {self.url.host}. {self._key_advice}")

    def get(self, path: str, *, optional: bool = False) -> dict[str, Any]:
        """With `optional`, a route that the server lacks gives an empty object."""
        return self._send("GET", path, None, self._ask_seconds, optional)

    def post(
        self, path: str, body: dict[str, Any], timeout: float | None = None, *, optional: bool = False
    ) -> dict[str, Any]:
        return self._send("POST", path, body, timeout or self._ask_seconds, optional)

    def generate(self, path: str, body: dict[str, Any], timeout: float) -> dict[str, Any]:
        """As `post`, with the user's extra fields."""
        return self.post(path, merge(body, self.extra), timeout)

    def open(self, method: str, url: httpx.URL, **sent: Any) -> AbstractContextManager[httpx.Response]:
        """A bare exchange, with the key. `url` must be at the configured address."""
        self.require_key()
        return self._http.stream(method, url, **sent)

    def without_credentials(self, text: str) -> str:
        return scrub(text, (each for each in self._credentials if len(each) >= _WORD_LENGTH))

    def close(self) -> None:
        self._http.close()

    def _send(self, method: str, path: str, body: Any, timeout: float, optional: bool) -> dict[str, Any]:
        answer = self.ask(method, path, body, timeout)
        if isinstance(answer, Body):
            return answer.data
        if optional and answer.lacks_route:
            return {}
        raise self.error(answer)

    def ask(
        self, method: str, path: str, body: Any, timeout: float, fold: Fold | None = None
    ) -> Body | Fault:
        """`path` is added to the base address; each leading `../` takes a part of that away.

        `fold` makes one body of a stream's events, if the server answers with those.
        """
        self.require_key()
        route, _, query = path.partition("?")
        url = self.url.copy_with(path=self.url.path.rstrip("/") + "/", query=None).join(route.lstrip("/"))
        params = httpx.QueryParams(query).merge(self.url.params)
        where = public_url(str(url))
        response, content = self._exchange(
            method, url.copy_merge_params(params) if params else url, body, timeout
        )
        if fold and response.is_success:
            content = fold_stream(content, fold)
        text = self.without_credentials(content.decode("utf-8", "replace"))
        try:
            data = json.loads(text)
        except (ValueError, RecursionError):
            data = None
        fault = Fault.read(response, data, text, where, self.scrub)
        return fault or Body(dict(data), rate_limits(response.headers))

    def error(self, fault: Fault) -> LongruleError:
        error = self._sort(fault) or fault.error(self._key_advice, self.service.window_fix)
        error.unbilled = not fault.accepted
        return error

    def _exchange(
        self, method: str, url: httpx.URL, body: Any, timeout: float
    ) -> tuple[httpx.Response, bytes]:
        where = public_url(str(url))
        deadline = time.monotonic() + timeout
        content = bytearray()
        try:
            limits = httpx.Timeout(timeout, connect=min(timeout, _ASK_SECONDS))
            # The json module takes five times as long on 128K token ids.
            sent, headers = (
                (None, {}) if body is None else (to_json(body), {"Content-Type": "application/json"})
            )
            with self._http.stream(method, url, content=sent, headers=headers, timeout=limits) as response:
                # A stream spends some 300 bytes on each token.
                streams = "event-stream" in response.headers.get("content-type", "")
                most = _MAX_REPLY_BYTES * (4 if streams else 1)
                for chunk in response.iter_bytes():
                    content += chunk
                    # httpx's limit is for each read, so a server that trickles would never reach it.
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("too slow")
                    if len(content) > most + 4 * len(sent or b""):
                        raise SampleError(
                            "rejected",
                            f"{where} sent over {most // 2**20} MB. Check --base-url, and that it obeys max_tokens.",
                        )
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            cause = self.scrub(first_line(error))
            unreached = RetryError(
                f"{where} cannot be reached: {cause}. Start the server, or check --base-url."
            )
            unreached.unbilled = True
            raise unreached from None
        except httpx.TimeoutException:
            raise RetryError(
                f"{where} did not answer in {timeout:g} s. Raise --timeout or lower --concurrency."
            ) from None
        except httpx.HTTPError as error:
            raise RetryError(f"The connection to {where} broke: {self.scrub(first_line(error))}.") from None
        return response, bytes(content)

    def scrub(self, text: str) -> str:
        """Servers quote a request in their errors, with the cookies that they set."""
        cookies = {
            cookie.value for cookie in self._http.cookies.jar if cookie.value and len(cookie.value) >= 8
        }
        return scrub(text, self._secrets | cookies)


def _connect(headers: httpx.Headers) -> httpx.Client:
    """Redirects are not followed: they would carry the key to an address that the user did not name."""
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=None)
    try:
        return httpx.Client(headers=headers, limits=limits, verify=_trusted_certificates())
    except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
        # The error is not quoted, as a proxy's address can hold a password.
        raise UsageError(
            f"HTTP could not be set up ({type(error).__name__}). Check SSL_CERT_FILE and the proxy variables; "
            "a SOCKS proxy needs `pip install httpx[socks]`."
        ) from None


def _credentials(key: str | None, url: httpx.URL, headers: dict[str, str]) -> set[str]:
    """What signs in, as it is given and as it is sent."""
    found = {key or "", url.password}
    if url.userinfo:
        found.add(base64.b64encode(f"{url.username}:{url.password}".encode()).decode().rstrip("="))
    for name, value in headers.items():
        if name.lower().endswith("authorization"):
            token = value.rpartition(" ")[2]
            found.add(token.rstrip("="))
            if value.lower().startswith("basic "):
                with suppress(ValueError):
                    found.update(base64.b64decode(token).decode().split(":", 1))
    return found - {""}


def _hide_addresses(record: logging.LogRecord) -> bool:
    """httpx logs each address whole, with its password and query."""
    if isinstance(record.args, tuple):
        record.args = tuple(
            public_url(str(arg)) if isinstance(arg, httpx.URL) else arg for arg in record.args
        )
    return True


def _extra(text: str | None) -> dict[str, Any]:
    extra: dict[str, Any] = json.loads(text or "{}")
    if placeholder := re.search(f'"({HASH.pattern})"', text or ""):
        raise UsageError(
            f"{placeholder[1]} in --extra-body stands for a value of yours. Put that in its place."
        )
    if extra.get("stream"):
        raise UsageError("Long requests are streamed without it. Take `stream` out of --extra-body.")
    for name in extra.keys() & {"messages", "prompt", "contents", "input_ids"}:
        raise UsageError(f"`{name}` in --extra-body would replace the prompt. Take it out.")
    if limit := _REPLY_LIMIT.search(text or ""):
        raise UsageError(
            f"`{limit[1]}` in --extra-body would change how much the model writes, unseen by the scores and the "
            "limits. Take it out: --reply-room and --reasoning give more room."
        )
    return extra


def _address(text: str | None, advice: str) -> httpx.URL:
    try:
        url = httpx.URL((text or "").strip())
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 65536:
            return url
    except httpx.InvalidURL:
        pass
    raise UsageError(advice)


def _headers(lines: tuple[str, ...]) -> dict[str, str]:
    matches = [_HEADER.fullmatch(line) for line in lines]
    if not all(matches):
        raise UsageError("--header takes 'Name: value', in plain ASCII on one line.")
    headers = {match[1]: match[2] for match in matches if match}
    if {"content-length", "transfer-encoding"} & set(map(str.lower, headers)):
        raise UsageError("--header cannot set a request's length. Take that header out.")
    return headers
