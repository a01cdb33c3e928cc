"""The batch tests again, with all that the mocks take and send held to the SDKs, which `batches.sh` installs."""

import io
import json
import multiprocessing
import os
import signal
from functools import cache
from itertools import count

import anthropic
import openai
import pytest
from anthropic.types import messages
from batch_servers import Anthropic, Gemini, OpenAi, Vendor, lines
from google import genai
from loopback import Answer
from openai.types.chat import ChatCompletion, completion_create_params
from pydantic import TypeAdapter
from runs.test_batch import *  # noqa: F403
from runs.test_batch import KEY, each_vendor, paid_once

from longrule.runner.batch import sending

adapter = cache(TypeAdapter)


def takes(kind, body):
    """A field that the type lacks would be dropped on the way."""
    assert adapter(kind).dump_python(adapter(kind).validate_python(body), mode="json", warnings=False) == body


def latest(mock):
    return list(mock.batches.values())[-3:]


def check_openai(mock, call, answer):
    if mock.creates(call):
        takes(openai.types.BatchCreateParams, call.body)
    elif call.path == "/v1/files":
        openai.types.FileObject.model_validate(answer)
    for batch in latest(mock):
        openai.types.Batch.model_validate(mock.shown(batch))
        for body in batch.requests.values():
            # The template's switches go only to an address that is not OpenAI's.
            official = {name: value for name, value in body.items() if name != "chat_template_kwargs"}
            takes(completion_create_params.CompletionCreateParamsNonStreaming, official)
        for row in mock.split(batch)["output"]:
            ChatCompletion.model_validate(row["response"]["body"])


def check_anthropic(mock, call, answer):
    if mock.creates(call):
        body = json.loads(json.dumps(call.body))
        for row in body["requests"]:
            row["params"].pop(
                "temperature", None
            )  # the SDK has dropped it, but our version of the API takes it
        takes(messages.BatchCreateParams, body)
    for batch in latest(mock):
        messages.MessageBatch.model_validate(mock.shown(batch))
        for row in batch.results:
            messages.MessageBatchIndividualResponse.model_validate(row)


def check_gemini(mock, call, answer):
    """Its SDK has no type for a batch on the wire, so the last test compares the requests."""
    for batch in latest(mock):
        for body in batch.requests.values():
            assert body.keys() <= {"contents", "generationConfig"}
            genai.types.GenerationConfig.model_validate(body.get("generationConfig", {}))
            adapter(list[genai.types.Content]).validate_python(body["contents"])
        for row in batch.results:
            genai.types.GenerateContentResponse.model_validate(row.get("response", {}))
            genai.types.JobError.model_validate(row.get("error", {}))


@pytest.fixture(autouse=True)
def contracts(monkeypatch):
    respond, broken = Vendor.__call__, []
    checks = {OpenAi: check_openai, Anthropic: check_anthropic, Gemini: check_gemini}

    def checked(mock, call):
        answer = respond(mock, call)
        try:
            if not isinstance(answer, Answer) or mock.creates(call):
                checks[type(mock)](mock, call, answer)
        except Exception as error:  # in a server's thread it would pass for a broken connection
            broken.append(error)
        return answer

    monkeypatch.setattr(Vendor, "__call__", checked)
    yield
    if broken:
        raise broken[0]


@each_vendor
@pytest.mark.parametrize("moment", ["fault", "after"], ids=["before it has effect", "after"])
def test_a_process_killed_at_any_request_pays_for_each_sample_once(vendor, kind, moment, monkeypatch):
    monkeypatch.setattr(sending, "MOST_SAMPLES", 2)
    mock = vendor(kind)
    mock.run(samples=1, out="imports")
    mock.end()
    for step in count(1):
        mock.billed.clear()
        mock.batches.clear()
        calls, codes = count(1), []

        def kill(call, step=step, calls=calls):
            if next(calls) == step:
                os.kill(multiprocessing.active_children()[0].pid, signal.SIGKILL)
                return Answer(None)
            return None

        setattr(mock, moment, kill)
        options = {"samples": 3, "out": f"out{step}"}
        for _ in range(2):
            child = multiprocessing.get_context("fork").Process(target=mock.run, kwargs=options)
            child.start()
            while child.exitcode is None:
                child.join(0.1)
            codes.append(child.exitcode)
            mock.end()
        setattr(mock, moment, lambda call: None)
        mock.run(**options)
        mock.end()
        result = mock.run(**options)
        assert (result.complete, result.avg, len(list(result.records()))) == (True, 100, 3), step
        assert paid_once(mock, 3), step
        if codes == [0, 0]:
            break
        assert sorted(codes) == [-signal.SIGKILL, 0]
    assert step > 10


def by_openai(mock, body):
    client = openai.OpenAI(base_url=mock.url + mock.base, api_key=KEY)
    row = {"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": body}
    file = client.files.create(file=("a.jsonl", lines([row])), purpose="batch")
    made = client.batches.create(
        input_file_id=file.id, endpoint=row["url"], completion_window="24h", metadata={"longrule": "a"}
    )
    mock.end()
    assert made.id in [each.id for each in client.batches.list(limit=100)]
    return client.files.content(client.batches.retrieve(made.id).output_file_id).text


def by_anthropic(mock, body):
    batches = anthropic.Anthropic(base_url=mock.url, api_key=KEY).messages.batches
    made = batches.create(requests=[{"custom_id": "a", "params": body}])
    mock.end()
    assert made.id in [each.id for each in batches.list(limit=100)]
    return next(iter(batches.results(made.id))).to_json()


def by_gemini(mock, body):
    client = genai.Client(
        vertexai=False, api_key=KEY, http_options={"base_url": mock.url, "api_version": "v1beta"}
    )
    rows = io.BytesIO(lines([{"key": "a", "request": body}]))
    file = client.files.upload(file=rows, config={"mime_type": "application/jsonl"})
    made = client.batches.create(model="m", src=file.name, config={"display_name": "a"})
    mock.end()
    listed = {each.name: each.display_name for each in client.batches.list(config={"page_size": 100})}
    assert listed[made.name] == "a"
    return client.files.download(file=client.batches.get(name=made.name).dest.file_name).decode()


def shape(value):
    return {name: shape(each) for name, each in value.items()} if isinstance(value, dict) else type(value)


@pytest.mark.parametrize(
    ("kind", "send"), [(OpenAi, by_openai), (Anthropic, by_anthropic), (Gemini, by_gemini)]
)
def test_the_sdk_works_with_the_mock_and_makes_a_batch_as_we_do(vendor, kind, send):
    mock = vendor(kind)
    mock.answer = lambda text: "forty-two"
    mock.run()
    assert "forty-two" in send(mock, mock.request("Which?"))
    ours, theirs = ((call.path, shape(call.body)) for call in mock.server.calls if mock.creates(call))
    assert ours == theirs
