"""The hf: back end reads a shared haystack once, and replies as if it had read it each time."""

import weakref
from dataclasses import replace

import pytest
import torch
from tiny_model import build, compress_caches
from transformers import AutoModelForCausalLM, AutoTokenizer

from longrule.backends.hf import HuggingFaceBackend, prefix_cache
from longrule.backends.hf.loaded import LoadedModelBackend
from longrule.core.backend import Request
from longrule.core.errors import SampleError
from longrule.core.options import RunOptions

HAYSTACK = [1, 4093, 198, 2, *range(500, 536)]
QUESTIONS = [[700, 701, 702], [700, 801, 802, 803, 804], [900], [900]]


def started(folder, **config):
    build(folder, **{"window": 64, "num_hidden_layers": 2, **config})
    backend = HuggingFaceBackend(str(folder), RunOptions(device_map="cpu", beyond_window=True, share=4))
    backend.start(64)
    return backend


def request(question=QUESTIONS[0], haystack=HAYSTACK):
    text = f"{haystack} {question}"
    return Request(text, "", text, lambda: haystack + question, 6, shared=len(str(haystack)))


def cached_tokens(backend, requests):
    """Having checked that the cache changes nothing else."""
    plain = [backend.complete(replace(each, shared=0)) for each in requests]
    shared = [backend.complete(each) for each in requests]
    unmeasured = {"cached_tokens": None, "first_token_seconds": None}
    assert [replace(each, **unmeasured) for each in shared] == [replace(each, **unmeasured) for each in plain]
    assert {each.cached_tokens for each in plain} == {None}
    return [each.cached_tokens for each in shared]


@pytest.fixture
def llama(tmp_path):
    return started(tmp_path)


@pytest.fixture
def caches(monkeypatch):
    """Weak references to every cache that was made for sharing."""
    made, make = [], prefix_cache._empty_cache

    def watched(model):
        cache = make(model)
        made.append(weakref.ref(cache))
        return cache

    monkeypatch.setattr(prefix_cache, "_empty_cache", watched)
    return made


def alive(caches):
    return sum(each() is not None for each in caches)


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"num_key_value_heads": 1, "model_type": "qwen2"},
        {"rope_parameters": {"rope_type": "yarn", "factor": 2.0, "original_max_position_embeddings": 32}},
        {"model_type": "gpt2"},
        {"model_type": "bloom"},
    ],
    ids=["llama", "grouped heads", "yarn", "learned positions", "alibi"],
)
def test_the_longest_common_prefix_is_reused_with_the_same_replies(tmp_path, config):
    assert cached_tokens(started(tmp_path, **config), [*map(request, QUESTIONS)]) == [0, 41, 40, 40]


def test_only_the_question_is_read_again(llama):
    first, seen = llama.complete(request()), []
    embed = llama.model.get_input_embeddings()
    with embed.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].tolist())):
        second = llama.complete(request([900, 901]))
    assert seen[0] == [[900, 901]]
    assert second.prompt_tokens == 42
    assert second.text != first.text


def test_tokens_decide_what_is_reused_and_another_haystack_starts_afresh(llama):
    merged = replace(request(), ids=lambda: [*HAYSTACK[:-1], 77, 78])
    unrelated = replace(request(), ids=lambda: [77, 78])
    other = request(haystack=[*HAYSTACK[:10], *range(600, 630)])
    assert cached_tokens(llama, [request(), merged, unrelated, other, other]) == [0, 39, 0, 0, 42]


LONGROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4, "factor": 2.0}


@pytest.mark.parametrize(
    "config",
    [
        {"model_type": "mistral", "sliding_window": 32},
        {"model_type": "gemma3_text", "head_dim": 8, "layer_types": ["sliding_attention", "full_attention"]},
        {"model_type": "mamba"},
        {"model_type": "rwkv", "context_length": 64},
        {"model_type": "gemma", "head_dim": 8, "use_bidirectional_attention": True},
        {"window": 32, "rope_parameters": {"rope_type": "dynamic", "factor": 8.0, "rope_theta": 100.0}},
        {"rope_parameters": {**LONGROPE, "original_max_position_embeddings": 42}},
    ],
    ids=["sliding", "partly sliding", "recurrent", "own state", "looks ahead", "dynamic rope", "longrope"],
)
def test_a_model_that_cannot_go_back_reads_every_prompt_whole(tmp_path, config):
    assert cached_tokens(started(tmp_path, **config), [*map(request, QUESTIONS[:3])]) == [None] * 3


@pytest.mark.parametrize(
    ("fast_path", "compressed", "cached"),
    [("auto", False, [None, None]), ("on", False, [0, 41]), ("on", True, [0, 0])],
)
def test_a_loaded_model_reuses_a_cache_only_on_request_and_never_a_compressed_one(
    tmp_path, fast_path, compressed, cached
):
    model = AutoModelForCausalLM.from_pretrained(build(tmp_path))
    if compressed:
        compress_caches(model, over=32)
    options = RunOptions(share=4, fast_path=fast_path)
    backend = LoadedModelBackend(model, AutoTokenizer.from_pretrained(tmp_path), options)
    assert cached_tokens(backend, [*map(request, QUESTIONS[:2])]) == cached
    assert len(backend.describe().warnings) == (fast_path == "auto")


def test_one_cache_is_kept_and_it_is_freed_before_any_other_prompt(llama, caches):
    def alive_during(each):
        counts = []
        with llama.model.lm_head.register_forward_pre_hook(lambda *_: counts.append(alive(caches))):
            llama.complete(each)
        return max(counts)

    llama.complete(request())
    assert alive_during(request([900])) == alive_during(request(haystack=HAYSTACK[1:])) == 1
    assert alive_during(replace(request(haystack=HAYSTACK[1:]), shared=0)) == 0
    llama.complete(request())
    llama.close()
    assert alive(caches) == 0


def test_out_of_memory_frees_the_half_written_cache(llama, caches):
    def fail(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    first = llama.complete(request())
    with (
        llama.model.model.layers[1].register_forward_pre_hook(fail),
        pytest.raises(SampleError, match="Out of memory"),
    ):
        llama.complete(request([900]))
    assert alive(caches) == 0
    again = llama.complete(request())
    assert (again.text, again.cached_tokens) == (first.text, 0)
