"""Long requests are streamed, and read as if they had not been."""

import time
from contextlib import ExitStack, closing

import pytest
from loopback import Answer, serve
from streaming import chat_events, claude_events, gemini_events, idle_proxy, sse

from longrule.core import registry
from longrule.core.backend import Request
from longrule.core.errors import LongruleError, RetryError, SampleError, ThrottledError
from longrule.core.options import RunOptions

TEXT = "It is 42,\n\nna\u00efve\u2028data: [DONE]"
CHAT = {
    "model": "m",
    "provider": "Acme",
    "choices": [{"message": {"content": TEXT, "reasoning": "Let me see."}, "finish_reason": "stop"}],
    "usage": {
        "prompt_tokens": 9000,
        "completion_tokens": 30,
        "prompt_tokens_details": {"cached_tokens": 8000},
        "cost": 0.25,
    },
}
CLAUDE = {
    "model": "m",
    "content": [{"type": "thinking", "thinking": "Let me see."}, {"type": "text", "text": TEXT}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 1000, "cache_read_input_tokens": 8000, "output_tokens": 30},
}
GEMINI = {
    "modelVersion": "m",
    "candidates": [
        {
            "content": {"parts": [{"text": "Let me see.", "thought": True}, {"text": TEXT}]},
            "finishReason": "STOP",
        }
    ],
    "usageMetadata": {"promptTokenCount": 9000, "candidatesTokenCount": 20, "thoughtsTokenCount": 10},
}
VENDORS = {
    "openai": (CHAT, chat_events(CHAT)),
    "openrouter": (CHAT, chat_events(CHAT)),
    "anthropic": (CLAUDE, claude_events(CLAUDE)),
    "gemini": (GEMINI, gemini_events(GEMINI)),
}
SHORT = Request("Which?", "", "", list, 128, 20)
LONG = Request("hay " * 9000, "", "", list, 128, 20)
each_vendor = pytest.mark.parametrize("scheme", VENDORS)


@pytest.fixture
def api():
    """A back end whose server gives `streamed()` when it is asked for a stream. `asked` says when it was."""
    with ExitStack() as stack:

        def make(scheme, streamed, *, plain=None, idle=None, **options):
            asked = []

            def handle(call):
                if call.method == "GET":
                    return Answer({}, 404)
                asked.append(
                    bool(call.body.get("stream")) or call.path.endswith(":streamGenerateContent?alt=sse")
                )
                if asked[-1] and scheme.startswith("open"):
                    assert call.body["stream_options"] == {"include_usage": True}
                return streamed() if asked[-1] else plain() if plain else VENDORS[scheme][0]

            server = stack.enter_context(serve(handle))
            url = stack.enter_context(idle_proxy(server.server_port, idle)) if idle else server.url
            backend = registry.load("backends", scheme)("m", RunOptions(base_url=url, **options))
            stack.enter_context(closing(backend))
            backend.describe()
            return backend, asked

        yield make


@each_vendor
def test_a_stream_reads_as_the_ordinary_reply_whatever_is_between_its_events(api, scheme):
    noise = [": keep-alive", {"type": "ping"}, {"type": "next_year", "model": "x"}, "event: new\ndata: {<"]
    backend, asked = api(
        scheme, lambda: sse(each for event in VENDORS[scheme][1] for each in (*noise, event))
    )
    reply = backend.complete(LONG)
    assert (reply.text, reply.thinking, reply.prompt_tokens, reply.output_tokens) == (
        TEXT,
        "Let me see.",
        9000,
        30,
    )
    assert reply == backend.complete(SHORT) == backend.complete(Request("Think.", "", "", list, 9000))
    assert asked == [True, False, True]


@each_vendor
def test_a_stream_that_is_cut_anywhere_is_never_a_reply(api, scheme):
    whole = b"".join(sse(VENDORS[scheme][1]).body)
    ends = [at + 2 for at in range(len(whole) - 2) if whole[at : at + 2] == b"\n\n"]
    cuts = [0, *ends, *(end + 9 for end in ends)]
    bodies = iter([whole, *(whole[:cut] for cut in cuts)])
    backend, _ = api(scheme, lambda: Answer(iter([next(bodies)])))
    assert backend.complete(LONG).text == TEXT
    for _ in cuts:
        with pytest.raises(RetryError) as caught:
            backend.complete(LONG)
        assert not caught.value.unbilled


@pytest.mark.parametrize(
    ("scheme", "event", "kind"),
    [
        ("anthropic", {"type": "error", "error": {"type": "overloaded_error"}}, RetryError),
        ("anthropic", {"type": "error", "error": {"type": "rate_limit_error"}}, ThrottledError),
        ("anthropic", {"type": "error", "error": {"type": "billing_error"}}, LongruleError),
        ("anthropic", {"type": "error", "error": {"message": "prompt is too long"}}, SampleError),
        ("openai", {"error": {"type": "insufficient_quota"}}, LongruleError),
        ("openai", {"error": {"code": "content_filter"}}, SampleError),
        ("openai", "event: error\ndata: upstream died", RetryError),
        ("openai", 'data: {"choices": [{"delta": {"cont', RetryError),
        ("openrouter", {"error": {"code": 502}, "choices": [{"finish_reason": "error"}]}, RetryError),
        ("gemini", {"error": {"code": 429, "message": "Resource exhausted"}}, ThrottledError),
    ],
)
def test_an_error_after_the_200_is_sorted_although_the_stream_closes(api, scheme, event, kind):
    events = VENDORS[scheme][1]
    backend, asked = api(scheme, lambda: sse([*events[:3], event, *events[3:]]))
    with pytest.raises(kind) as caught:
        backend.complete(LONG)
    assert [isinstance(caught.value, each) for each in (SampleError, RetryError, ThrottledError)] == [
        issubclass(kind, each) for each in (SampleError, RetryError, ThrottledError)
    ]
    assert (caught.value.unbilled, asked) == (False, [True])


@each_vendor
@pytest.mark.parametrize("status", [200, 400, 404, 501])
def test_a_server_may_ignore_or_refuse_streaming(api, scheme, status):
    body = VENDORS[scheme][0] if status == 200 else {"error": {"message": "Unknown field"}}
    backend, asked = api(scheme, lambda: Answer(body, status))
    assert [backend.complete(LONG).text for _ in range(2)] == [TEXT] * 2
    assert asked == ([True, True] if status == 200 else [True, False, False])


def test_a_prompt_that_is_too_long_is_sent_once(api):
    backend, asked = api("openai", lambda: Answer({"error": {"code": "context_length_exceeded"}}, 400))
    with pytest.raises(SampleError):
        backend.complete(LONG)
    assert asked == [True]


@pytest.mark.parametrize("lacking", [-1, -2, -3], ids=["[DONE]", "usage", "finish reason"])
def test_a_server_whose_streams_always_lack_something_gets_ordinary_requests(api, lacking):
    events = chat_events(CHAT)
    del events[lacking]
    backend, asked = api("openai", lambda: sse(events))
    for _ in range(2):
        with pytest.raises(RetryError, match="turn streaming off"):
            backend.complete(LONG)
    assert (backend.complete(LONG).prompt_tokens, asked) == (9000, [True, True, False])


@each_vendor
def test_streaming_can_be_turned_off(api, scheme):
    backend, asked = api(scheme, None, extra_body='{"stream": null}')
    assert (backend.complete(LONG).text, asked) == (TEXT, [False])


def test_a_key_that_comes_in_pieces_is_hidden(api, monkeypatch):
    key = "sk-test-0123456789abcdefghij"
    monkeypatch.setenv("MY_KEY", key)
    body = CHAT | {"choices": [{"message": {"content": f"It is {key}"}, "finish_reason": "stop"}]}
    text = api("openai", lambda: sse(chat_events(body)), api_key_env="MY_KEY")[0].complete(LONG).text
    assert text.startswith("It is ")
    assert key not in text


def test_a_proxy_cuts_a_silent_request_but_not_its_stream(api):
    def pings():
        for _ in range(30):
            time.sleep(0.02)
            yield {"type": "ping"}
        yield from claude_events(CLAUDE)

    backend, _ = api("anthropic", lambda: sse(pings()), plain=lambda: list(pings()) and CLAUDE, idle=0.4)
    with pytest.raises(RetryError, match="broke"):
        backend.complete(SHORT)
    assert backend.complete(LONG).text == TEXT
