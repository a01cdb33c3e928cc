"""Each chat back end against a loopback server that answers as its service is documented to."""

import json
import re
from contextlib import ExitStack, closing

import pytest
from chat_server import ChatServer
from loopback import Answer, serve

from longrule.core import registry
from longrule.core.backend import Reply, Request
from longrule.core.errors import LongruleError, RetryError, SampleError, UsageError
from longrule.core.options import RunOptions

KEY = "sk-test-0123456789abcdefghij"
QUESTION = [{"role": "user", "content": "Which?"}]
KEYS = {
    "openai": ("OPENAI_API_KEY", "authorization"),
    "azure": ("AZURE_OPENAI_API_KEY", "api-key"),
    "openrouter": ("OPENROUTER_API_KEY", "authorization"),
    "anthropic": ("ANTHROPIC_API_KEY", "x-api-key"),
    "gemini": ("GEMINI_API_KEY", "x-goog-api-key"),
}
ADDRESSES = {"openai": "OPENAI_BASE_URL", "azure": "AZURE_OPENAI_ENDPOINT", "anthropic": "ANTHROPIC_BASE_URL"}


def chat(content="42", finish="stop", message=(), choice=(), **more):
    message = {"role": "assistant", "content": content, **dict(message)}
    return {"choices": [{"message": message, "finish_reason": finish, **dict(choice)}], **more}


def claude(*blocks, reason="end_turn", **more):
    return {"type": "message", "content": list(blocks), "stop_reason": reason, **more}


def gemini(*parts, reason="STOP", **more):
    content = {"role": "model"} | ({"parts": list(parts)} if parts else {})
    return {"candidates": [{"content": content, "finishReason": reason}], **more}


def error(status, message, **more):
    return Answer({"error": {"message": message, **more}}, status)


def request(prefix="", max_tokens=128):
    return Request("Which?", prefix, "unused", list, max_tokens, 5)


REPLIES = {"anthropic": claude({"type": "text", "text": "42"}), "gemini": gemini({"text": "42"})}


@pytest.fixture(autouse=True)
def no_real_settings(monkeypatch):
    for name in (*(variable for variable, _ in KEYS.values()), "GOOGLE_API_KEY", *ADDRESSES.values()):
        monkeypatch.delenv(name, raising=False)


def build(model, **options):
    scheme, name = model.split(":", 1)
    return closing(registry.load("backends", scheme)(name, RunOptions(**options)))


@pytest.fixture
def api():
    """A back end and its server's calls. With `official` it takes the loopback server for the vendor's."""
    with ExitStack() as stack:

        def make(model, reply=None, routes=None, *, path=None, official=False, **options):
            scheme = model.partition(":")[0]

            def handle(call):
                route = call.path.partition("?")[0]
                if re.search("(/chat/completions|/messages|:generateContent)$", route):
                    return REPLIES.get(scheme, chat()) if reply is None else reply
                return (routes or {}).get(route, error(404, "No such route"))

            server = stack.enter_context(serve(handle))
            if path is None:
                path = "/v1" if scheme.startswith("open") else ""
            backend = stack.enter_context(build(model, base_url=server.url + path, **options))
            backend.client.official = official
            return backend, server.calls

        yield make


def sent(backend, calls, **more):
    backend.complete(request(**more))
    return calls[-1].body


def failure(backend):
    with pytest.raises(LongruleError) as caught:
        backend.complete(request())
    return caught.value


# Every service


@pytest.mark.parametrize("scheme", KEYS)
def test_a_bare_server_is_enough_and_gets_no_vendors_key(api, monkeypatch, scheme):
    variable, header = KEYS[scheme]
    monkeypatch.setenv(variable, KEY)
    backend, calls = api(f"{scheme}:m")
    info = backend.describe()
    assert (info.takes, info.remote, info.stand_in) == ("messages", True, "tiktoken:o200k_base")
    assert (info.window, info.tokenizer, info.continues, info.paid) == (None, None, False, False)
    assert info.provider == scheme.replace("gemini", "google")
    assert info.decoding["greedy"]
    assert not info.warnings
    backend.start(4096)
    assert backend.count(request()) is None
    assert backend.complete(request()) == Reply("42")
    assert KEY not in repr(calls)

    backend, calls = api(f"{scheme}:m", error(401, f"Incorrect key {KEY}"), api_key_env=variable)
    found = failure(backend)
    assert calls[-1].headers[header].endswith(KEY)
    assert type(found) is LongruleError
    assert variable in str(found)
    assert KEY not in str(found)


@pytest.mark.parametrize("scheme", KEYS)
def test_the_vendors_address_gets_its_key(monkeypatch, scheme):
    variable, header = KEYS[scheme]
    monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://example.openai.azure.com/")
    with build(f"{scheme}:m") as backend:
        assert backend.client.official
        assert backend.client.headers[header].endswith(KEY)


@pytest.mark.parametrize("scheme", KEYS)
def test_without_a_key_the_vendor_is_not_asked(monkeypatch, scheme):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://example.openai.azure.com/")
    monkeypatch.setattr("httpx.Client.send", lambda *args, **more: pytest.fail("a request was made"))
    with build(f"{scheme}:m") as backend:
        assert backend.describe().paid
        assert backend.count(request()) is None
        with pytest.raises(LongruleError, match=f"Set {KEYS[scheme][0]}"):
            backend.start(4096)


@pytest.mark.parametrize("scheme", ADDRESSES)
def test_an_address_in_the_environment_gets_no_vendors_key(monkeypatch, scheme):
    monkeypatch.setenv(KEYS[scheme][0], KEY)
    monkeypatch.setenv(ADDRESSES[scheme], "http://127.0.0.1:1/v1")
    with build(f"{scheme}:m") as backend:
        assert str(backend.client.url) == "http://127.0.0.1:1/v1"
        assert KEYS[scheme][1] not in backend.client.headers


@pytest.mark.parametrize("scheme", KEYS)
def test_a_base_model_is_sent_elsewhere(api, scheme):
    with pytest.raises(UsageError, match="vllm:"):
        api(f"{scheme}:m", prompt="base")


@pytest.mark.parametrize(
    ("model", "path", "route"),
    [
        ("openai:m", "/v1/chat/completions", "/v1/chat/completions"),
        ("azure:m", "/", "/openai/v1/chat/completions"),
        ("azure:m", "/openai/v1/", "/openai/v1/chat/completions"),
        ("azure:m", "?api-version=1", "/openai/deployments/m/chat/completions?api-version=1"),
        (
            "azure:m",
            "/openai/deployments/d?api-version=1",
            "/openai/deployments/d/chat/completions?api-version=1",
        ),
        ("anthropic:m", "", "/v1/messages"),
        ("anthropic:m", "/proxy/v1", "/proxy/v1/messages"),
        ("gemini:models/m", "", "/v1beta/models/m:generateContent"),
        ("gemini:m", "/v1", "/v1/models/m:generateContent"),
    ],
)
def test_an_address_may_take_any_usual_form(api, model, path, route):
    backend, calls = api(model, path=path)
    backend.complete(request())
    assert calls[-1].path == route


def test_azure_needs_an_address():
    with pytest.raises(UsageError, match="AZURE_OPENAI_ENDPOINT"):
        build("azure:m")


# What is sent

ZERO = {"temperature": 0}
GREEDY = ZERO | {"frequency_penalty": 0, "presence_penalty": 0}
SWITCH_OFF = {"chat_template_kwargs": {"enable_thinking": False, "thinking": False}}
SWITCH_ON = {"chat_template_kwargs": {"enable_thinking": True, "thinking": True}}
ROUTING = {
    "plugins": [{"id": "context-compression", "enabled": False}],
    "provider": {"allow_fallbacks": False, "require_parameters": True},
}


def thinking_options(reasoning):
    return {"no_reasoning": True} if reasoning == "off" else {"reasoning": reasoning}


def budget(tokens):
    return {"thinking": {"type": "enabled", "budget_tokens": tokens}}


def adaptive(effort):
    return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}


@pytest.mark.parametrize(
    ("model", "reasoning", "fields"),
    [
        ("openai:qwen", None, GREEDY),
        ("openai:qwen", "off", GREEDY | SWITCH_OFF | {"reasoning_effort": "none"}),
        ("openai:qwen", "20000", GREEDY | SWITCH_ON | {"reasoning_effort": "medium"}),
        ("openai:openai/gpt-oss-20b", None, GREEDY),
        ("openai:gpt-4.1", "off", GREEDY),
        ("openai:o3-mini", "high", {"reasoning_effort": "high"}),
        ("openai:gpt-5.2", None, {}),
        ("openai:gpt-5.2", "off", ZERO | {"reasoning_effort": "none"}),
        ("openai:gemini-3.6-flash", None, {}),
        ("azure:gpt-35-turbo", None, GREEDY),
        ("azure:gpt-5-1", "off", ZERO | {"reasoning_effort": "none"}),
        ("azure:mine", "low", {"reasoning_effort": "low"}),
        ("openrouter:qwen/qwen3", "off", ROUTING | ZERO | {"reasoning": {"effort": "none"}}),
        ("openrouter:qwen/qwen3", "2000", ROUTING | ZERO | {"reasoning": {"max_tokens": 2000}}),
        ("openrouter:anthropic/claude-opus-4.7", "low", ROUTING | {"reasoning": {"effort": "low"}}),
        ("anthropic:claude-sonnet-4-20250514", None, ZERO),
        ("anthropic:claude-haiku-4-5", "low", budget(4096)),
        ("anthropic:claude-opus-4-6", "2000", budget(2000)),
        ("anthropic:claude-opus-4-6", "high", adaptive("high")),
        ("anthropic:claude-opus-4-6", "off", ZERO | {"thinking": {"type": "disabled"}}),
        ("anthropic:claude-opus-4-7", None, {}),
        ("anthropic:claude-opus-4-7", "2000", adaptive("low")),
        ("anthropic:claude-opus-5", "off", {"thinking": {"type": "disabled"}}),
        ("anthropic:claude-sonnet-5-5", "off", {"thinking": {"type": "between_tools"}}),
        ("anthropic:claude-fable-5-1", "minimal", adaptive("low")),
        ("gemini:gemini-2.0-flash", "off", ZERO),
        ("gemini:gemini-2.5-flash", "off", ZERO | {"thinkingConfig": {"thinkingBudget": 0}}),
        ("gemini:gemini-2.5-flash", "high", ZERO | {"thinkingConfig": {"thinkingBudget": 24576}}),
        ("gemini:gemini-3.1-pro", "2000", ZERO | {"thinkingConfig": {"thinkingLevel": "low"}}),
        ("gemini:gemini-3.5-flash-lite", None, {}),
        ("gemini:gemini-flash-latest", "max", {"thinkingConfig": {"thinkingLevel": "high"}}),
    ],
)
def test_the_decoding_on_record_is_what_is_sent(api, model, reasoning, fields):
    backend, calls = api(model, **thinking_options(reasoning))
    info, body = backend.describe(), sent(backend, calls, max_tokens=99999)
    body, recorded = (part.get("generationConfig", part) for part in (body, info.decoding))
    assert [body.pop(name) for name in list(body) if re.match("max.*okens", name)] == [99999]
    others = {"model", "messages", "greedy", "stream", "stream_options"}
    for part in (body, recorded):
        assert {name: part[name] for name in part.keys() - others} == fields
    assert info.decoding["greedy"] == ("temperature" in fields) != ("not greedy" in str(info.warnings))


@pytest.mark.parametrize(
    ("model", "reasoning", "words"),
    [
        ("openai:o3", "off", "cannot stop thinking"),
        ("openai:gpt-5-mini-2025-08-07", "off", "cannot stop thinking"),
        ("openai:gpt-6.1-sol", "off", "cannot stop thinking"),
        ("openrouter:anthropic/claude-opus-5.5", "off", "cannot stop thinking"),
        ("anthropic:claude-fable-5", "off", "cannot stop thinking"),
        ("gemini:gemini-2.5-pro", "off", "cannot stop thinking"),
        ("gemini:gemini-3.6-flash", "off", "cannot stop thinking"),
        ("anthropic:claude-haiku-4-5", "1000", "--reasoning 1024"),
        ("gemini:gemini-2.5-flash-lite", "500", "--reasoning 512"),
    ],
)
def test_thinking_that_cannot_be_had_is_refused(api, model, reasoning, words):
    with pytest.raises(UsageError, match=words):
        api(model, **thinking_options(reasoning))[0].describe()


@pytest.mark.parametrize(
    ("model", "reasoning", "effort"),
    [
        ("openai:o3", "20000", "medium"),
        ("openai:gpt-5.1", "minimal", "low"),
        ("gemini:gemini-4", "minimal", "low"),
    ],
)
def test_thinking_that_was_not_asked_for_is_a_warning(api, model, reasoning, effort):
    assert f"gets the effort {effort}" in str(api(model, reasoning=reasoning)[0].describe().warnings)


@pytest.mark.parametrize(
    ("model", "least"),
    [
        *((f"openai:gpt-{name}", "low") for name in ("6.2-astra", "6.3-astra", "6.2-sol", "7-nova")),
        ("openai:openai.gpt-6.2-sol", "low"),
        ("anthropic:claude-sonnet-5-6", "low"),
        ("gemini:gemini-4-argon", "low"),
        ("openai:gpt-6.1-terra", "off"),
        ("anthropic:claude-sonnet-5-5", "off"),
        ("anthropic:claude-haiku-4-5", None),
    ],
)
def test_the_least_thinking_follows_from_the_name_where_nothing_is_told(api, model, least):
    assert api(model)[0].least_thinking() == least


def test_openrouter_tells_whether_thinking_is_mandatory(api):
    routes = {"/v1/models": {"data": [{"id": "a/m", "reasoning": {"mandatory": True}}]}}
    assert api("openrouter:a/m", routes=routes)[0].least_thinking() == "low"


@pytest.mark.parametrize(
    ("model", "answer", "record", "words"),
    [
        (
            "anthropic:m",
            None,
            {"lifecycle": "retired", "retires_at": "2026-11-30T00:00:00Z"},
            "since 2026-11-30",
        ),
        ("openai:gpt-4.1", None, {"shutdown_date": "2020-01-14"}, "retired since 2020-01-14"),
        ("gemini:m", error(404, "This model is no longer available."), {}, "is retired"),
        (
            "openai:m",
            error(404, "This model is only supported in v1/responses."),
            {},
            "only by the Responses",
        ),
    ],
)
def test_a_model_that_cannot_be_had_is_not_called_misspelt(api, model, answer, record, words):
    found = failure(api(model, answer, {f"/v1/models/{model.partition(':')[2]}": record})[0])
    assert (type(found), words in str(found), "model's name" in str(found)) == (UsageError, True, False)


def test_a_coming_retirement_is_a_warning(api):
    backend, _ = api("openai:gpt-4.1", routes={"/v1/models/gpt-4.1": {"shutdown_date": "2999-01-14"}})
    assert "retired on 2999-01-14" in str(backend.describe().warnings)


def test_openais_input_stops_short_of_its_window(api):
    assert api("openai:gpt-6.3-astra", official=True)[0].describe().window == 922_000


@pytest.mark.parametrize("model", ["azure:gpt-5.6", "openrouter:openai/gpt-6.2-sol"])
def test_cache_writes_are_declined_through_resellers(api, model):
    assert sent(*api(model))["prompt_cache_options"] == {"mode": "explicit"}


def test_a_server_that_ignores_the_switch_gets_no_score(api):
    backend, _ = api("openai:m", chat(message={"reasoning": "Hm."}), no_reasoning=True)
    assert failure(backend).cause == "rejected"
    backend, _ = api("openai:m", chat(message={"reasoning": "\n\n"}), no_reasoning=True)
    assert backend.complete(request()).text == "42"


@pytest.mark.parametrize(
    ("model", "reasoning", "continues"),
    [
        ("anthropic:claude-3-5-haiku-latest", None, True),
        ("anthropic:claude-opus-4-20250514", None, True),
        ("anthropic:claude-sonnet-4-5-20250929", "off", True),
        ("anthropic:claude-sonnet-4-5", "low", False),
        ("anthropic:claude-sonnet-4-6", None, False),
        ("anthropic:claude-next", None, False),
        ("gemini:gemini-2.5-flash", "off", True),
        ("gemini:gemini-3.6-flash", None, False),
        ("openrouter:anthropic/claude-sonnet-4.5", None, False),
    ],
)
def test_prefill_is_claimed_only_where_it_is_known(api, model, reasoning, continues):
    assert api(model, **thinking_options(reasoning))[0].describe().continues == continues


@pytest.mark.parametrize(
    ("model", "extra"),
    [("openai:m", {"temperature": None}), ("gemini:m", {"generationConfig": {"temperature": None}})],
)
def test_removing_the_temperature_is_not_greedy(api, model, extra):
    backend, calls = api(model, extra_body=extra)
    assert not backend.describe().decoding["greedy"]
    assert "temperature" not in repr(sent(backend, calls))


@pytest.mark.parametrize(
    ("model", "options", "answer", "words"),
    [
        (
            "azure:mine",
            {"extra_body": {"seed": 1}},
            error(400, "Unsupported value: 'temperature' does not support 0 with this model."),
            """--extra-body '{"seed": 1, "temperature": null}'""",
        ),
        (
            "openai:m",
            {"no_reasoning": True},
            Answer({"detail": [{"msg": "Extra inputs", "loc": ["body", "chat_template_kwargs"]}]}, 422),
            """'{"chat_template_kwargs": null}'""",
        ),
        ("openai:m", {"no_reasoning": True}, error(400, "Bad reasoning_effort"), "Drop --no-reasoning"),
        ("anthropic:m", {"reasoning": "low"}, error(400, "thinking.type: no"), "drop --reasoning"),
        ("anthropic:m", {}, error(400, "max_tokens: 70000 > 64000"), "--reply-room"),
        ("anthropic:m", {}, error(400, "This model does not support prefill."), "--prefix user"),
        ("gemini:m", {}, error(400, "temperature is off"), '{"generationConfig": {"temperature": null}}'),
        ("openrouter:a/m", {}, error(404, "No endpoints can handle the requested parameters"), "pin another"),
    ],
)
def test_a_refused_field_stops_the_run_with_what_to_pass(api, model, options, answer, words):
    backend, calls = api(model, answer, **options)
    found = failure(backend)
    assert isinstance(found, UsageError)
    assert words in str(found)
    assert sum(call.method == "POST" for call in calls) == 1


@pytest.mark.parametrize(
    ("model", "first", "second"),
    [("openai:m", "max_tokens", "max_completion_tokens"), ("azure:m", "max_completion_tokens", "max_tokens")],
)
def test_the_advice_on_the_reply_limit_works(api, model, first, second):
    found = failure(api(model, error(400, f"Unsupported parameter: '{first}'. Use '{second}'."))[0])
    body = sent(*api(model, extra_body=re.search("--extra-body '(.*)'", str(found))[1]))
    assert (body.get(first), body[second]) == (None, 128)


# What comes back


@pytest.mark.parametrize(
    ("scheme", "answer", "reply"),
    [
        ("openai", chat(None, "length"), Reply("", "length")),
        ("openai", chat(None, message={"refusal": "No."}), Reply("No.", "refusal")),
        ("openai", chat(None, message={"reasoning_content": "42"}), Reply("", thinking="42")),
        ("openai", chat("<think>a</think>b", None), Reply("<think>a</think>b")),
        ("openai", chat(usage={"prompt_tokens": 0, "completion_tokens": "3"}), Reply("42")),
        ("openai", chat(usage={"prompt_tokens": True, "prompt_tokens_details": None}), Reply("42")),
        (
            "openai",
            chat([{"type": "thinking", "thinking": [{"text": "a"}]}, {"type": "text", "text": "b"}]),
            Reply("b", thinking="a"),
        ),
        (
            "openai",
            chat(
                usage={"prompt_tokens": 9, "completion_tokens": 2, "reasoning_tokens": 5, "total_tokens": 16}
            ),
            Reply("42", prompt_tokens=9, output_tokens=7, thinking_tokens=5),
        ),
        (
            "azure",
            chat(
                model="m-2026",
                usage={
                    "prompt_tokens": 90,
                    "completion_tokens": 7,
                    "total_tokens": 97,
                    "prompt_tokens_details": {"cached_tokens": 20, "cache_write_tokens": 30},
                    "completion_tokens_details": {"reasoning_tokens": 5},
                },
            ),
            Reply("42", "stop", 90, 7, "", 5, cached_tokens=20, cache_write_tokens=30, snapshot="m-2026"),
        ),
        (
            "openrouter",
            chat(model="a/m", provider="Groq", usage={"cost": 0}),
            Reply("42", cost=0, snapshot="a/m via Groq"),
        ),
        (
            "openrouter",
            chat(usage={"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}),
            Reply("42", cost=5.25),
        ),
        (
            "openrouter",
            chat("", "content_filter", choice={"native_finish_reason": "refusal"}),
            Reply("", "refusal"),
        ),
        (
            "anthropic",
            claude(
                {"type": "thinking", "thinking": "Hm."},
                {"type": "text", "text": "4"},
                {"type": "text", "text": "2"},
                model="m-2026",
                usage={
                    "input_tokens": 40,
                    "cache_read_input_tokens": 20,
                    "cache_creation_input_tokens": 30,
                    "output_tokens": 7,
                    "output_tokens_details": {"thinking_tokens": 5},
                },
            ),
            Reply("42", "stop", 90, 7, "Hm.", 5, cached_tokens=20, cache_write_tokens=30, snapshot="m-2026"),
        ),
        (
            "anthropic",
            claude(usage={"input_tokens": 9, "output_tokens": 0}),
            Reply("", prompt_tokens=9, output_tokens=0),
        ),
        ("anthropic", claude(reason="refusal"), Reply("", "refusal")),
        ("anthropic", claude({"type": "redacted_thinking"}, reason="max_tokens"), Reply("", "length")),
        (
            "gemini",
            gemini(
                {"text": "Hm.", "thought": True},
                {"text": "42"},
                {"thoughtSignature": "x"},
                modelVersion="m-2026",
                usageMetadata={
                    "promptTokenCount": 90,
                    "cachedContentTokenCount": 20,
                    "candidatesTokenCount": 2,
                    "thoughtsTokenCount": 5,
                },
            ),
            Reply("42", "stop", 90, 7, "Hm.", 5, cached_tokens=20, snapshot="m-2026"),
        ),
        (
            "gemini",
            gemini(reason="MAX_TOKENS", usageMetadata={"thoughtsTokenCount": 128}),
            Reply("", "length", output_tokens=128, thinking_tokens=128),
        ),
    ],
)
def test_a_reply_is_read(api, scheme, answer, reply):
    assert api(f"{scheme}:m", answer)[0].complete(request()) == reply


@pytest.mark.parametrize(
    ("scheme", "answer", "cause"),
    [
        *((scheme, {}, "transport") for scheme in KEYS),
        ("openai", {"choices": []}, "transport"),
        ("openai", {"choices": [{"text": "42", "finish_reason": "stop"}]}, "transport"),
        ("openai", {"choices": [{"message": {}, "finish_reason": "stop"}]}, "transport"),
        ("openai", chat(42), "transport"),
        ("openai", chat(["42"]), "transport"),
        ("openai", chat("", None), "transport"),
        ("openai", chat("4", "abort"), "transport"),
        ("openai", error(400, "Reduce max_tokens.", code="context_length_exceeded"), "too_long"),
        ("openai", error(400, "Something else"), "rejected"),
        ("openai", error(429, "You exceeded your quota", type="insufficient_quota"), None),
        ("azure", chat("4", "content_filter"), "filtered"),
        ("azure", error(400, "The prompt broke a policy", code="content_filter"), "filtered"),
        ("openrouter", chat("4", "error"), "transport"),
        (
            "openrouter",
            error(200, "No", code=400, metadata={"error_type": "context_length_exceeded"}),
            "too_long",
        ),
        ("openrouter", error(403, "This model requires moderation"), "filtered"),
        ("openrouter", error(402, "Insufficient credits"), None),
        ("anthropic", claude({"type": "text"}), "transport"),
        ("anthropic", claude(reason=None), "transport"),
        ("anthropic", claude(reason="model_context_window_exceeded"), "too_long"),
        ("anthropic", error(400, "prompt is too long: 200251 tokens > 200000 maximum"), "too_long"),
        ("anthropic", error(529, "Overloaded", type="overloaded_error"), "transport"),
        ("anthropic", error(429, "Slow down"), "transport"),
        ("anthropic", error(400, "You have reached your specified API usage limits."), None),
        ("gemini", {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}, "filtered"),
        ("gemini", gemini({"text": "4"}, reason="RECITATION"), "filtered"),
        ("gemini", gemini(reason="ESCALATION"), "filtered"),
        ("gemini", gemini(reason="MODEL_ARMOR"), "filtered"),
        ("gemini", gemini(reason="PUP_LIMITED_DISABLED"), None),
        (
            "anthropic",
            claude(reason="refusal", stop_details={"type": "refusal", "category": "bio"}),
            "filtered",
        ),
        ("gemini", gemini({"text": "4"}, reason=None), "transport"),
        ("gemini", gemini("42"), "transport"),
        ("gemini", error(400, "The input token count (9) exceeds the maximum allowed (8)."), "too_long"),
        (
            "gemini",
            error(429, "Quota", details=[{"violations": [{"quotaId": "TokensPerMinute"}]}]),
            "transport",
        ),
        ("gemini", error(429, "Quota", details=[{"violations": [{"quotaId": "RequestsPerDay"}]}]), None),
        ("gemini", error(400, "API key not valid. Please pass a valid API key."), None),
    ],
)
def test_a_fault_is_never_a_reply(api, scheme, answer, cause):
    found = failure(api(f"{scheme}:m", answer)[0])
    assert found.cause == cause if cause else type(found) is LongruleError
    assert isinstance(found, RetryError) == (cause == "transport")


# One service


def listing(owner, **more):
    return {"/v1/models": {"data": [{"id": "m", "owned_by": owner, "created": 1790000000, **more}]}}


PROPS = {"default_generation_settings": {"n_ctx": 8192}, "total_slots": 2, "model_path": "/models/a.gguf"}
STUDIO = {
    "max_context_length": 131072,
    "quantization": {"name": "Q4_K_M"},
    "loaded_instances": [{"id": "m", "config": {"context_length": 8192}}],
}


@pytest.mark.parametrize(
    ("routes", "known", "fields"),
    [
        (listing("vllm", max_model_len=8192, root="a/b"), {"root": "a/b"}, {"repetition_penalty": 1}),
        (listing("sglang", id="other", max_model_len=8192), {}, {"repetition_penalty": 1}),
        (listing("someone", context_length=8192), {}, {}),
        (
            listing("llamacpp", meta={"n_ctx_train": 99}) | {"/props": PROPS},
            {"file": "a.gguf"},
            {"repeat_penalty": 1},
        ),
        ({"/props": PROPS}, {"file": "a.gguf"}, {"repeat_penalty": 1}),
        (
            listing("organization_owner") | {"/api/v1/models": {"models": [STUDIO]}},
            {"quantization": "Q4_K_M"},
            {"repeat_penalty": 1},
        ),
    ],
)
def test_a_compatible_server_tells_its_window(api, routes, known, fields):
    backend, calls = api("openai:m", routes=routes)
    info = backend.describe()
    assert (info.window, info.build) == (8192, known | {"window": 8192})
    assert sent(backend, calls) == {"model": "m", "messages": QUESTION, "max_tokens": 128} | GREEDY | fields


@pytest.mark.parametrize(
    "routes",
    [
        listing("someone", id="other", context_length=8192),
        {"/v1/models": {"data": 1}},
        {"/props": Answer({}, 403)},
    ],
)
def test_a_compatible_server_need_tell_nothing(api, routes):
    assert api("openai:m", routes=routes)[0].describe().window is None


def test_an_address_gets_the_v1_that_it_lacks(api):
    backend, calls = api("openai:m", routes=listing("vllm", max_model_len=8192), path="")
    assert backend.describe().window == 8192
    sent(backend, calls)
    assert calls[-1].path == "/v1/chat/completions"


def test_a_server_that_lists_nothing_is_asked_for_v1(api):
    backend, calls = api("openai:m", error(404, "Not Found"), {"/v1/models": Answer({}, 403)}, path="")
    with pytest.raises(UsageError, match="needs /v1"):
        sent(backend, calls)
    assert calls[-1].path == "/chat/completions"


@pytest.mark.parametrize(("name", "warned"), [("m", True), ("default_model", False)])
def test_mlx_lm_may_answer_without_its_adapter(api, name, warned):
    routes = {"/v1/models": {"data": [{"id": "m", "object": "model", "created": 1}]}}
    assert ("--adapter-path" in str(api(f"openai:{name}", routes=routes)[0].describe().warnings)) == warned


def test_a_run_begun_before_lm_studio_loaded_its_model_resumes(cli, encodings):
    model, replying = STUDIO | {"key": "m", "loaded_instances": []}, ChatServer()
    routes = listing("organization_owner") | {"/api/v1/models": {"models": [model]}}
    with serve(lambda call: routes.get(call.path) or replying(call)) as server:
        command = (
            f"run openai:m --base-url {server.url} --tasks niah_single_1 --corpus builtin --out run --json"
        )
        assert "131,072" in cli(command, "--lengths", "256k").err
        assert "lms load m --context-length 131072" in cli(command, "--lengths", 512, "--samples", 1).err
        model |= STUDIO
        result = cli(command, "--lengths", 512, "--samples", 2).json
    assert (result["cells"][0]["scored"], result["claimed_length"]) == (2, 131072)


def test_a_loading_server_is_asked_again(api):
    routes = listing("llamacpp") | {"/props": error(503, "Loading model")}
    backend, _ = api("openai:m", routes=routes)
    with pytest.raises(RetryError):
        backend.describe()
    routes["/props"] = PROPS
    assert backend.describe().slots == 2


def test_ollama_is_pointed_to_its_own_scheme(api):
    assert "ollama:" in api("openai:m", routes=listing("library"))[0].describe().warnings[0]


def test_openai_itself(api):
    backend, calls = api(
        "openai:gpt-4o", routes={"/v1/responses/input_tokens": {"input_tokens": 9}}, official=True
    )
    assert backend.describe().tokenizer == "tiktoken:o200k_base"
    assert backend.count(request()) == 9
    assert (
        sent(backend, calls)
        == {"model": "gpt-4o", "messages": QUESTION, "max_completion_tokens": 128} | GREEDY
    )


@pytest.mark.parametrize(
    ("name", "official", "opts_out"),
    [("gpt-5.6", True, True), ("gpt-5.5", True, False), ("gpt-5.6", False, False)],
)
def test_cache_writes_are_declined_where_they_cost(api, name, official, opts_out):
    body = sent(*api(f"openai:{name}", official=official))
    assert body.get("prompt_cache_options") == ({"mode": "explicit"} if opts_out else None)


CONTROL = {"cache_control": {"type": "ephemeral"}}
BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def haystack_request(message="Hay.\nWhich?", shared=4):
    return Request(message, "", "unused", list, 128, 5, shared=shared)


@pytest.mark.parametrize(
    ("model", "official", "provider", "mark"),
    [
        ("anthropic:claude-haiku-4-5", False, None, CONTROL),
        ("openai:gpt-5.6", True, None, BREAKPOINT),
        ("openai:gpt-5.5", True, None, None),
        ("openai:gpt-5.6", False, None, None),
        ("azure:gpt-5.6", True, None, BREAKPOINT),
        ("gemini:gemini-2.5-flash", False, None, None),
        ("openrouter:anthropic/claude-sonnet-4.5", True, "anthropic", CONTROL),
        ("openrouter:openai/gpt-5.6", True, "openai", BREAKPOINT),
        ("openrouter:openai/gpt-4.1", True, "openai", None),
        ("openrouter:deepseek/deepseek-v3.2", True, "alibaba/fp8", CONTROL),
        ("openrouter:deepseek/deepseek-v3.2", True, "deepinfra", None),
        ("openrouter:qwen/qwen3-32b", True, "alibaba", None),
    ],
)
def test_a_shared_haystack_is_marked_where_that_is_needed(api, model, official, provider, mark):
    routes = {f"/v1/models/{model.partition(':')[2]}/endpoints": {"data": {"endpoints": [{"tag": provider}]}}}
    backend, calls = api(model, routes=routes, official=official, share=6)
    backend.complete(haystack_request(shared=0))
    expected = calls[-1].body
    assert "'Hay.\\nWhich?'" in repr(expected)
    assert not re.search("cache_control|breakpoint", repr(expected))
    if mark:
        blocks = [{"type": "text", "text": "Hay.\n", **mark}, {"type": "text", "text": "Which?"}]
        expected = expected | {"messages": [{"role": "user", "content": blocks}]}
    backend.complete(haystack_request())
    assert calls[-1].body == expected


@pytest.mark.parametrize(
    ("message", "shared"), [("Hay.", 4), ("Hay.\n ", 4), (" Which?", 1), ("\nWhich?", 0)]
)
def test_no_block_is_blank(api, message, shared):
    backend, calls = api("anthropic:m")
    backend.complete(haystack_request(message, shared))
    assert calls[-1].body["messages"] == [{"role": "user", "content": message}]


def test_anthropic_counts_the_blocks_that_it_is_sent(api):
    backend, calls = api("anthropic:m", routes={"/v1/messages/count_tokens": {"input_tokens": 9}})
    backend.complete(haystack_request())
    body = calls[-1].body
    assert backend.count(haystack_request()) == 9
    assert calls[-1].body["messages"] == body["messages"]


ENDPOINTS = [
    {
        "tag": "small/fp8",
        "context_length": 32768,
        "quantization": "fp8",
        "supported_parameters": ["temperature", "repetition_penalty"],
    },
    {
        "tag": "big",
        "context_length": 131072,
        "max_prompt_tokens": 120000,
        "supported_parameters": ["temperature"],
    },
    {"tag": "warm", "context_length": 4096, "supported_parameters": []},
]


def test_openrouter_is_described_by_the_providers_that_may_answer(api):
    def described(*only, **options):
        routes = {"/v1/models/a/m/endpoints": {"data": {"endpoints": ENDPOINTS}}}
        extra = {"provider": {"only": only}} if only else None
        backend, calls = api("openrouter:a/m", routes=routes, extra_body=extra, **options)
        return backend.describe(), sent(backend, calls)

    info, body = described()
    assert (info.window, info.build) == (32768, {})
    assert """--extra-body '{"provider": {"only": ["small/fp8"]}}'""" in info.warnings[0]
    assert "repetition_penalty" not in body
    info, body = described("small", no_reasoning=True)
    assert (info.build, info.warnings) == (
        {"provider": "small/fp8", "quantization": "fp8", "window": 32768},
        (),
    )
    assert body["provider"] == ROUTING["provider"] | {"only": ["small"]}
    assert (body["repetition_penalty"], body.get("reasoning")) == (1, None)
    assert described("big")[0].window == 120000
    assert not described("warm")[0].decoding["greedy"]
    with pytest.raises(UsageError, match="big, small/fp8, warm"):
        described("nobody")


def test_anthropic_itself(api):
    routes = {
        "/v1/models/claude-haiku-4-5": {"id": "claude-haiku-4-5-20251001", "max_input_tokens": 200000},
        "/v1/messages/count_tokens": {"input_tokens": 9},
    }
    backend, calls = api("anthropic:claude-haiku-4-5", routes=routes, official=True)
    assert backend.describe().build == {"snapshot": "claude-haiku-4-5-20251001", "window": 200000}
    prompt = {
        "model": "claude-haiku-4-5",
        "messages": [*QUESTION, {"role": "assistant", "content": "They are:"}],
    }
    assert backend.count(request("They are: ")) == 9
    assert calls[-1].body == prompt
    assert sent(backend, calls, prefix="They are: ") == prompt | ZERO | {"max_tokens": 128}
    assert calls[-1].headers["anthropic-version"] == "2023-06-01"
    with pytest.raises(UsageError, match="model's name"):
        api("anthropic:claude-typo", official=True)[0].describe()


def test_anthropics_limit_stays_above_the_budget(api):
    assert sent(*api("anthropic:claude-haiku-4-5", reasoning="2000"), max_tokens=16)["max_tokens"] == 2001


def test_anthropics_429_without_a_wait_is_a_spend_cap(api):
    assert not isinstance(
        failure(api("anthropic:m", error(429, "No"), {"/v1/models/m": {}}, official=True)[0]), SampleError
    )
    limited = Answer({}, 429, {"retry-after": "3"})
    assert failure(api("anthropic:m", limited, {"/v1/models/m": {}}, official=True)[0]).wait == 3


def test_gemini_itself(api):
    route = "/v1beta/models/gemini-2.0-flash"
    routes = {
        route: {"version": "001", "inputTokenLimit": 1048576},
        f"{route}:countTokens": {"totalTokens": 9},
    }
    backend, calls = api("gemini:gemini-2.0-flash", routes=routes, official=True)
    info = backend.describe()
    assert (info.window, info.build["version"]) == (1048576, "001")
    turns = [{"role": "user", "parts": [{"text": "Which?"}]}, {"role": "model", "parts": [{"text": "It is"}]}]
    assert backend.count(request("It is")) == 9
    assert calls[-1].body == {"contents": turns}
    config = ZERO | {"maxOutputTokens": 128}
    assert sent(backend, calls, prefix="It is") == {"contents": turns, "generationConfig": config}


# Through the command line

RUN = "--tasks niah_single_1 --lengths 1k --samples 2 --corpus builtin --out out --json"


def needle_finder(scheme):
    """Counts a token for every three characters, which no stand-in does."""

    def handle(call):
        if call.body is None:
            return error(404, "No such route")
        prompt = json.dumps(call.body.get("messages") or call.body["contents"])
        text, tokens = " ".join(re.findall(r"\d{7}", prompt)), len(prompt) // 3
        if scheme == "anthropic":
            return claude({"type": "text", "text": text}, usage={"input_tokens": tokens}, input_tokens=tokens)
        if scheme == "gemini":
            return gemini({"text": text}, usageMetadata={"promptTokenCount": tokens}, totalTokens=tokens)
        return chat(text, usage={"prompt_tokens": tokens})

    return handle


@pytest.mark.parametrize(
    ("model", "prefix"),
    [
        ("openai:m", "user"),
        ("azure:m", "user"),
        ("openrouter:a/m", "user"),
        ("anthropic:claude-haiku-4-5", "assistant"),
        ("gemini:gemini-2.0-flash", "assistant"),
    ],
)
def test_a_run_is_scored_and_keeps_no_secret(cli, encodings, monkeypatch, tmp_path, model, prefix):
    monkeypatch.setenv("MY_KEY", KEY)
    with serve(needle_finder(model.partition(":")[0])) as server:
        done = cli(
            f"run {model} {RUN} --base-url {server.url} --api-key-env MY_KEY --header", f"X-Auth: {KEY}"
        )
    assert done.code == 0, done.err
    assert (done.json["cells"][0]["score"], done.json["protocol"]["prefix"]) == (100, prefix)
    assert KEY not in done.out + done.err + "".join(path.read_text() for path in (tmp_path / "out").iterdir())


def test_a_second_provider_stops_the_run(cli, encodings):
    providers, answer = iter("AAAAAB"), needle_finder("openrouter")
    with serve(lambda call: answer(call) | {"provider": next(providers, "B")} if call.body else {}) as server:
        done = cli(f"run openrouter:a/m {RUN} --base-url {server.url}")
    assert done.code == 2
    assert "must not mix" in done.err
