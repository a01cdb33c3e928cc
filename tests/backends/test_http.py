import logging
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from loopback import Answer, serve

from longrule.backends.http import HttpClient, Service
from longrule.backends.http.client import merge
from longrule.core.errors import LongruleError, RetryError, SampleError, ThrottledError, UsageError
from longrule.core.options import RunOptions

KEY = "sk-test/0123456789abcdefghij"
VENDOR = Service(
    "https://api.vendor.invalid/v1", ("VENDOR_KEY",), r"api\.vendor\.invalid", window_fix="Grow it."
)


@pytest.fixture
def connect(monkeypatch):
    """A client that has the key, and a server that always gives one answer."""
    monkeypatch.setenv("VENDOR_KEY", KEY)
    with ExitStack() as stack:

        def make(answer, path="/v1", **options):
            server = stack.enter_context(serve(answer if callable(answer) else lambda call: answer))
            options = {"base_url": server.url + path, "api_key_env": "VENDOR_KEY"} | options
            return stack.enter_context(closing(HttpClient(VENDOR, RunOptions(**options)))), server

        yield make


def failure(client):
    with pytest.raises(LongruleError) as caught:
        client.post("go", {})
    return caught.value


def error(message, **more):
    return {"error": {"message": message, **more}}


@pytest.mark.parametrize(
    ("status", "body", "kind", "words"),
    [
        (400, error("Too many.", code="context_length_exceeded"), "too_long", "Grow it."),
        (400, {"object": "error", "message": "Input is longer than the limit"}, "too_long", "longer than"),
        (500, error("no room", type="exceed_context_size_error"), "too_long", "no room"),
        (400, {"error": '{"error": {"message": "exceeds the context length"}}'}, "too_long", ": exceeds the"),
        (413, b"<h1>Too large</h1>", "too_long", "request's size"),
        (200, error("maximum context length is 8", code=400), "too_long", "answered 400"),
        (200, {"choices": [error("upstream died", code=502)]}, "transport", "upstream died"),
        (200, {"error": "busy", "choices": [{"text": "the context window"}]}, "transport", "busy"),
        (200, b'{"choices": [', "transport", "not a JSON object"),
        (200, [], "transport", "not a JSON object"),
        (200, None, "transport", "broke"),
        (429, error("Rate limit reached", code="rate_limit_exceeded"), "transport", "Rate limit"),
        (529, error("Overloaded"), "transport", "Overloaded"),
        (503, b"", "transport", "no details"),
        (400, error("No.", code="content_filter"), "filtered", "No."),
        (403, error("Your input was flagged"), "filtered", "flagged"),
        (
            429,
            error("Request too large for gpt", code="rate_limit_exceeded"),
            "rejected",
            "quota for a minute",
        ),
        (400, error("Provider returned error", metadata={"raw": "bad seed"}), "rejected", "bad seed"),
        (
            422,
            {"detail": [{"msg": "No", "loc": ["body", "n"], "input": "flagged " * 999}]},
            "rejected",
            "No: n",
        ),
        (401, error("Who?"), LongruleError, "Check the key in VENDOR_KEY"),
        (400, error("API key not valid."), LongruleError, "key was refused"),
        (402, error("Pay"), LongruleError, "spent"),
        (429, error("Quota", type="insufficient_quota"), LongruleError, "spent"),
        (429, error("Cap", code="project_spend_limit_exceeded"), LongruleError, "spent"),
        (403, error("Budget limit exceeded (monthly limit)"), LongruleError, "budget that is set"),
        (403, error("Key limit exceeded (total limit)"), LongruleError, "budget that is set"),
        (403, error("No access to model `x`", code="model_not_found"), UsageError, "`x`. Check the model's"),
        (429, error("Your project has exceeded its monthly spending cap."), LongruleError, "spent"),
        (429, error("Your prepayment credits are depleted."), LongruleError, "spent"),
        (429, error("No", details={"error_code": "enforced_spend_limit_reached"}), LongruleError, "spent"),
        (404, {"detail": "Not Found"}, UsageError, "--base-url"),
        (400, error("x/y is not a valid model ID"), UsageError, "model's name"),
    ],
)
def test_a_fault_is_sorted(connect, status, body, kind, words):
    found = failure(connect(Answer(body, status))[0])
    assert (found.cause if isinstance(found, SampleError) else type(found)) == kind
    assert isinstance(found, RetryError) == (kind == "transport")
    assert words in str(found)


@pytest.mark.parametrize(
    ("headers", "body", "wait"),
    [
        ({"Retry-After": "7"}, {}, 7),
        ({"Retry-After": "7", "retry-after-ms": "1500"}, {}, 1.5),
        ({"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, {}, 0),
        ({"Retry-After": "nan"}, {}, None),
        ({"Retry-After": "-1"}, {}, None),
        ({}, error("Slow down", details=[{"retryDelay": "34.5s"}]), 34.5),
    ],
)
def test_the_wait_is_read(connect, headers, body, wait):
    assert failure(connect(Answer(body, 429, headers))[0]).wait == wait


def test_a_402_that_names_a_wait_passes(connect):
    body = error("In-flight budget exceeded", metadata={"limit_source": "openrouter_in_flight_budget"})
    found = failure(connect(Answer(body, 402, {"Retry-After": "7"}))[0])
    assert (type(found), found.wait, found.unbilled) == (ThrottledError, 7, True)


@pytest.mark.parametrize("limit", ["-1", "0", "nan", "1e9", "9" * 5000])
def test_a_limit_that_is_no_count_is_not_read(connect, limit):
    assert failure(connect(Answer({}, 429, {"x-ratelimit-limit-tokens": limit}))[0]).rate_limits == ()


def test_the_wait_may_be_a_date(connect):
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=100), usegmt=True)
    assert 80 < failure(connect(Answer({}, 503, {"Retry-After": date}))[0]).wait <= 100


def test_a_stall_names_the_timeout(connect):
    client, _ = connect(lambda call: time.sleep(0.3) or {}, timeout=0.05)
    assert "--timeout" in str(failure(client))


@pytest.mark.parametrize(
    "answer",
    [
        Answer({}, 404),
        Answer(b"", 302, {"Location": "/login"}),
        Answer(b"<html>"),
        Answer([{"id": "m"}]),
        Answer({"error": "Unexpected endpoint or method. (GET /props)"}),
    ],
)
def test_an_optional_route_may_be_missing(connect, answer):
    assert connect(answer)[0].get("props", optional=True) == {}


@pytest.mark.parametrize(
    "answer",
    [Answer({}, 500), Answer(b'{"data": ['), Answer(b""), Answer(error("API key not valid"), 400)],
)
def test_a_failure_is_not_taken_for_a_missing_route(connect, answer):
    with pytest.raises(LongruleError):
        connect(answer)[0].get("props", optional=True)


def test_paths_keep_the_base_and_its_query(connect):
    client, server = connect({}, "/a/v1/?version=2")
    for path in ("models/m:count", "/models?x=1", "../props"):
        client.get(path)
    assert [call.path for call in server.calls] == [
        "/a/v1/models/m:count?version=2",
        "/a/v1/models?x=1&version=2",
        "/a/props?version=2",
    ]


def test_extra_fields_go_only_with_a_prompt(connect):
    client, server = connect({}, extra_body={"a": None, "b": {"c": 2}}, header=("X-Team: red", "X-Empty:"))
    client.generate("go", {"a": 1, "b": {"d": 3}}, 5)
    client.post("count", {"a": 1})
    assert [call.body for call in server.calls] == [{"b": {"c": 2, "d": 3}}, {"a": 1}]
    assert server.calls[0].headers["x-team"] == "red"


def test_a_null_is_never_sent():
    assert merge({"a": 1}, {"a": {"b": None}, "c": {"d": None, "e": 1}}) == {"a": {}, "c": {"e": 1}}


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        (None, True),
        ("https://API.vendor.invalid/v2", True),
        ("http://api.vendor.invalid/v1", False),
        ("https://api.vendor.invalid.other.invalid/v1", False),
        ("https://api.vendor.invalid@other.invalid/v1", False),
    ],
)
def test_a_vendors_key_is_only_for_its_hosts(monkeypatch, url, sent):
    monkeypatch.setenv("VENDOR_KEY", KEY)
    with closing(HttpClient(VENDOR, RunOptions(base_url=url))) as client:
        assert client.official == sent == ("authorization" in client.headers)


def test_another_address_gets_the_key_only_when_it_is_named(connect):
    client, server = connect(Answer({}, 401), api_key_env=None)
    assert "--api-key-env" in str(failure(client))
    assert "authorization" not in server.calls[0].headers
    client, server = connect({})
    client.get("go")
    assert server.calls[0].headers["authorization"] == f"Bearer {KEY}"


def test_a_redirect_is_not_followed(connect):
    _, other = connect({})
    assert isinstance(failure(connect(Answer(b"", 307, {"Location": other.url}))[0]), UsageError)
    assert not other.calls


@pytest.mark.parametrize("status", [200, 401, 500])
def test_secrets_reach_no_message_or_log(connect, caplog, status):
    caplog.set_level(logging.INFO)
    escaped = KEY.replace("/", "\\/")
    body = f'{{"error": "{escaped} query-secret header-secret {"x" * 360} {KEY}"}}'.encode()
    client, _ = connect(
        Answer(body, status), "/v1?key=query-secret", header=("X-Auth: Bearer header-secret",)
    )
    shown = str(failure(client)) + caplog.text
    assert "HTTP Request" in shown
    assert "sk-test" not in shown
    assert "-secret" not in shown


def test_a_key_that_is_a_word_is_hidden_in_errors_but_stays_in_replies(connect, monkeypatch):
    monkeypatch.setenv("VENDOR_KEY", "anything")
    reply = {"text": "anything, research", "error": None}
    assert connect(reply, header=("X-Team: research",))[0].get("go") == reply
    monkeypatch.setenv("VENDOR_KEY", "abc")
    assert "[hidden] is not abcd" in str(failure(connect(Answer(error("abc is not abcd"), 401))[0]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"base_url": "localhost:8000"}, "--base-url"),
        ({"base_url": "http://127.0.0.1:99999"}, "--base-url"),
        ({"header": (f"Bearer {KEY}",)}, "Name: value"),
        ({"header": ("A: b\nC: d",)}, "Name: value"),
        ({"api_key_env": KEY}, "not give the key"),
        ({"extra_body": {"stream": True}}, "stream"),
        ({"extra_body": {"messages": []}}, "replace the prompt"),
    ],
)
def test_wrong_options_are_refused(options, words):
    with pytest.raises(UsageError, match=words) as caught:
        HttpClient(VENDOR, RunOptions(**options))
    assert KEY not in str(caught.value)


def test_a_broken_proxy_setting_is_explained(monkeypatch):
    monkeypatch.setenv("https_proxy", "ftp://user:secret@127.0.0.1:1")
    with pytest.raises(UsageError, match="proxy variables"):
        HttpClient(VENDOR, RunOptions())
