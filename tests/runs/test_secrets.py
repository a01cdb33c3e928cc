"""People send run.json and report.html to others."""

import base64
import html
import json
import shlex
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest
from loopback import Answer, serve

from longrule.backends.apis.refusals import extra_body
from longrule.backends.http import HttpClient, Service
from longrule.core.errors import LongruleError, UsageError
from longrule.core.options import RunOptions
from longrule.core.secrets import HIDDEN, public_fields, public_options, public_url

BODY = {
    "auth": "SECRET-a",
    "api_keys": [{"SECRET-1": "SECRET-b"}],
    "hook": "https://me:SECRET-c@example.invalid/SECRET-d",
    "provider": {"only": ["small/fp8"], "token": "SECRET-e"},
    "pin": 48151623,
    "top_k": 1,
}
RUN = "--samples 2 --no-first-check --extra-body"


def written(*results):
    files = [path.read_text() for path in Path().rglob("*") if path.is_file()]
    return "".join([*files, *(result.out + result.err for result in results)])


def test_only_harmless_values_are_shown():
    options = RunOptions(
        base_url="https://SECRET-u:SECRET-p@host.invalid/SECRET-t/v1?sig=SECRET-q&SECRET-r&api-version=2024-10-21",
        header=["X-Any: SECRET-h", "anthropic-beta: context-1m", "SECRET-x"],
        option=["login=SECRET-o", "bits=4"],
        extra_body=BODY,
    )
    shown = json.dumps(public_options(options)) + repr(options)
    assert ("SECRET" in shown, "48151623" in shown) == (False, False)
    for harmless in ("host.invalid", "/v1?", "api-version=2024-10-21", "context-1m", "bits=4", "small/fp8"):
        assert harmless in shown


def test_a_hash_is_the_same_everywhere_and_is_not_hashed_again():
    shown = public_url("http://me:pw@localhost:8000/token/v1?key=abc")
    assert shown == public_url(shown) == "http://hidden-c4f3@localhost:8000/hidden-b3b6/v1?key=hidden-7688"
    assert public_url("http://localhost:8000/v1") == "http://localhost:8000/v1"
    assert public_fields(public_fields(BODY)) == public_fields(BODY)
    assert "SECRET" not in public_url("me:SECRET@host/v1") + public_url("http://me:SECRET/x@host")


def test_a_changed_hidden_value_stops_a_resume(chat, cli):
    server = chat()
    first, again = (server.run(RUN, json.dumps(BODY)) for _ in range(2))
    changed = server.run(RUN, json.dumps(BODY | {"auth": "SECRET-z"}))
    removed = server.run(RUN, json.dumps(BODY | {"seed": None}))
    export = cli("export out --out exported")
    assert [each.code for each in (first, again, changed, removed, export)] == [0, 0, 2, 2, 0]
    assert "SECRET" not in written(first, again, changed)


def test_a_folder_of_the_first_release_resumes_and_shows_no_secret(chat, cli):
    server = chat()
    server.run(RUN, json.dumps(BODY))
    manifest, records = Path("out/run.json"), Path("out/records.jsonl")
    old = json.loads(manifest.read_text())
    stored = BODY | {"provider": {"only": ["small/fp8"], "token": HIDDEN}}
    old["options"]["extra_body"] = old["protocol"]["decoding"]["extra_body"] = stored
    old["warnings"].append(f"Pin one, as with --extra-body '{json.dumps(stored)}'.")
    manifest.write_text(json.dumps(old))
    first, second = records.read_text().splitlines()
    told = "http://127.0.0.1:1/SECRET-t/v1/chat/completions answered 400: SECRET-a, Basic U0VDUkVUOnB3."
    failed = json.loads(second) | {"reply": "", "problem": {"cause": "rejected", "message": told}}
    records.write_text(f"{first}\n{json.dumps(failed)}\n")

    scored = cli("score out --json")
    cli("report out")
    cli("export out --out exported")
    shown = [
        scored.out,
        scored.err,
        *(p.read_text() for p in [Path("out/report.html"), *Path("exported").rglob("*.*")]),
    ]
    assert "answered 400" in scored.out + scored.err
    assert [text for text in shown if "SECRET" in text or "U0VD" in text] == []

    assert server.run(RUN, json.dumps(BODY | {"auth": "other"})).code == 2
    assert server.run(RUN, json.dumps(BODY)).code == 0
    assert len(records.read_text().splitlines()) == 3
    assert "SECRET" not in manifest.read_text()


@pytest.mark.parametrize(
    "spell",
    [
        str,
        quote_plus,
        html.escape,
        ascii,
        lambda text: quote(quote(text, ""), ""),
        lambda text: json.dumps(text).replace("/", "\\/").replace("+", "\\u002B"),
    ],
)
@pytest.mark.parametrize("user", ["", "me:p%40ss@"])
def test_what_a_server_echoes_is_hidden(monkeypatch, spell, user):
    monkeypatch.setenv("KEY", 'a/b+"SECRET&=')

    def echo(call):
        headers = {name.lower(): value for name, value in call.headers.items()}
        cookies = [pair.partition("=")[2] for pair in headers["cookie"].split("; ")]
        parts = [headers["authorization"], *cookies, call.path, call.body["auth"], "p@ss" if user else ""]
        return Answer(" ".join(map(spell, parts)).encode(), 400)

    with serve(echo) as server:
        options = RunOptions(
            base_url=server.url.replace("//", f"//{user}") + "/SECRET-t/v1?sig=SECRET%2Fq",
            api_key_env="KEY",
            header="Cookie: a=SECRET/1; b=SECRET+2",
            extra_body={"auth": "SECRET é"},
        )
        with closing(HttpClient(Service(None), options)) as client, pytest.raises(LongruleError) as caught:
            client.generate("models", {}, 5)
    message = str(caught.value)
    assert "answered 400" in message
    for secret in ("SECRET", spell("p@ss"), base64.b64encode(b"me:p@ss").decode().rstrip("=")):
        assert secret not in message


def test_a_cookie_that_the_server_set_is_hidden():
    answer = Answer({"error": "bad session SECRET-cookie"}, 400, {"Set-Cookie": "id=SECRET-cookie; Path=/"})
    with serve(lambda call: answer) as server:
        client = HttpClient(Service(server.url), RunOptions())
        with closing(client), pytest.raises(LongruleError, match=r"bad session \[hidden\]"):
            client.get("models")


def test_advice_can_be_pasted_or_says_what_to_fill_in():
    def advised(body):
        return extra_body(RunOptions(extra_body=body), {"temperature": None})

    assert json.loads(shlex.split(advised({"stop": ["it's"]}))[1]) == {"stop": ["it's"], "temperature": None}
    flag, _, rest = advised(BODY).partition(", with ")
    assert ("SECRET" in flag, "your own value" in rest) == (False, True)
    with pytest.raises(UsageError, match="stands for a value of yours"):
        HttpClient(Service("http://127.0.0.1:1"), RunOptions(extra_body=shlex.split(flag)[1]))


def test_a_refused_option_is_not_quoted():
    with pytest.raises(UsageError) as caught:
        RunOptions.parse(header={"Authorization": "SECRET"})
    assert "SECRET" not in str(caught.value)
