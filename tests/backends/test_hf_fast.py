"""The fast path gives the plain path's replies, and steps back wherever it cannot."""

import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
import torch
from tiny_model import build, compress_caches
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.models.llama.modeling_llama import LlamaModel

from longrule.backends.hf import HuggingFaceBackend, caches, phases
from longrule.backends.hf.batcher import Batcher, Generation
from longrule.backends.hf.generate import generate
from longrule.backends.hf.loaded import LoadedModelBackend
from longrule.core.backend import Request
from longrule.core.errors import LongruleError, SampleError
from longrule.core.options import RunOptions

PROMPTS = [
    ([1, 2, *range(100 + size, 100 + 2 * size)], budget) for size, budget in [(30, 9), (7, 3), (18, 12)]
]
SMALL = {
    "vocab_size": 256,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "initializer_range": 0.5,
    "tie_word_embeddings": False,
    "pad_token_id": 2,
    "eos_token_id": None,
}
LONGROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4, "factor": 2.0}


def small(model_type="llama", **config):
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **{**SMALL, **config})).eval()


def drained(model, end_ids=(), batch=None):
    """The finished jobs, and those of them that took the plain path."""
    batch, plain = batch or Batcher(model, list(end_ids), lambda: None), []

    def job(index, ids, budget):
        return Generation(
            ids, budget, lambda: plain.append(index) or (*generate(model, ids, budget, []), None)
        )

    jobs = [job(index, *prompt) for index, prompt in enumerate(PROMPTS)]
    batch.waiting.extend(jobs)
    batch.drain()
    return jobs, plain


def written(jobs):
    return [job.outcome.result(0)[0] for job in jobs]


def expected(model, end_ids=()):
    """By stock `generate`, with none of our code."""
    settings = {"do_sample": False, "eos_token_id": list(end_ids) or None}
    prompts = [(torch.tensor([ids]), budget) for ids, budget in PROMPTS]
    return [
        model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=budget, **settings).tolist()[
            0
        ][ids.shape[1] :]
        for ids, budget in prompts
    ]


@contextmanager
def on_input(model, react):
    """`react` gets the ids of every call of the model."""
    with model.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: react(inputs[0])):
        yield


def request(ids, budget):
    return Request("", "", "", lambda: ids, budget)


def backend(folder, **options):
    return HuggingFaceBackend(str(folder), RunOptions(**{"device_map": "cpu", **options}))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return build(tmp_path_factory.mktemp("tiny"), window=100_000)


@pytest.fixture(scope="module")
def tokenizer(tiny):
    return AutoTokenizer.from_pretrained(tiny)


@pytest.fixture
def llama():
    model = small()
    return model, Batcher(model, [], lambda: None)


# Replies


@pytest.mark.parametrize(
    ("model_type", "config"),
    [
        ("llama", {}),
        ("llama", {"rope_parameters": {"rope_type": "yarn", "factor": 2.0}}),
        ("qwen2", {"num_key_value_heads": 1}),
        ("qwen3", {"head_dim": 16}),
        ("mixtral", {"num_local_experts": 4}),
        ("granite", {"attention_multiplier": 0.1, "logits_scaling": 4.0}),
        ("phi3", {}),
        ("gpt_neox", {}),
        ("gpt2", {}),
    ],
)
def test_a_batch_writes_what_each_prompt_would_alone(monkeypatch, model_type, config):
    monkeypatch.setattr(phases, "_CPU_CHUNK", 8)
    monkeypatch.setattr(caches, "_ROOM", 4)
    model = small(model_type, **config)
    end_ids = expected(model)[2][5:6]
    jobs, plain = drained(model, end_ids)
    assert (written(jobs), plain) == (expected(model, end_ids), [])
    assert model.config._attn_implementation == "sdpa"
    assert not any("forward" in vars(part) for part in model.modules())


def test_prompts_are_read_alone_and_leave_the_batch_as_they_finish(llama):
    (model, batch), shapes = llama, []
    with on_input(model, lambda ids: shapes.append(tuple(ids.shape))):
        jobs, _ = drained(model, batch=batch)
    assert shapes == [(1, 32), (1, 9), (1, 20), *[(3, 1)] * 2, *[(2, 1)] * 6, *[(1, 1)] * 3]
    assert all(job.cache is None and job.first_token_seconds > 0 for job in jobs)


def test_the_widest_tensors_come_in_chunks_and_a_step_moves_no_cache():
    model, lengths = small(), []
    with model.model.layers[0].mlp.up_proj.register_forward_pre_hook(
        lambda _, x: lengths.append(x[0].shape[1])
    ):
        cache, _ = phases.prefill(model, PROMPTS[2][0], chunk=8)
    assert lengths == [8, 8, 4]
    before = cache.layers[0].keys
    phases.decode(model, [cache], [5])
    assert (cache.layers[0].keys.data_ptr(), cache.get_seq_length()) == (before.data_ptr(), 21)


def test_the_embeddings_are_freed_after_the_first_layer():
    model, embeddings, sizes = small(), [], []
    model.get_input_embeddings().register_forward_hook(lambda _, __, output: embeddings.append(output))
    for layer in model.model.layers:
        layer.register_forward_pre_hook(lambda *_: sizes.append(embeddings[0].untyped_storage().nbytes()))
    phases.prefill(model, PROMPTS[2][0], chunk=8)
    assert sizes == [20 * 32 * 4, 0]


def test_the_attention_call_for_gpus_agrees_with_the_one_for_cpus(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    assert phases.matches_plain_path(small())


def test_decoding_on_cuda_sets_cudnn_aside_and_puts_it_back():
    flags = torch.backends.cuda
    with phases._decoding_kernels("cuda"):
        assert (flags.flash_sdp_enabled(), flags.cudnn_sdp_enabled()) == (True, False)
    assert flags.cudnn_sdp_enabled()


# Stepping back


@pytest.mark.parametrize(
    ("model_type", "config"),
    [
        ("mistral", {"sliding_window": 32}),
        ("mistral", {"sliding_window": 32, "layer_types": ["full_attention"] * 2}),
        ("gemma3_text", {"head_dim": 8, "layer_types": ["sliding_attention", "full_attention"]}),
        ("mamba", {}),
        ("bloom", {}),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 8.0}}),
        ("llama", {"rope_parameters": {**LONGROPE, "original_max_position_embeddings": 42}}),
        ("llama", {"quantization_config": {"quant_method": "gptq"}}),
    ],
    ids=[
        "sliding",
        "masked",
        "hybrid",
        "recurrent",
        "own attention",
        "dynamic rope",
        "longrope",
        "quantised",
    ],
)
def test_a_model_that_does_not_suit_gets_no_slots_and_says_so(tokenizer, model_type, config):
    info = LoadedModelBackend(small(model_type, **config), tokenizer, RunOptions(fast_path="on")).describe()
    assert not info.threads
    assert any("--fast-path on does not apply" in warning for warning in info.warnings)


@pytest.mark.parametrize("fault", ["drops positions", "asks for a length"])
def test_the_trial_finds_a_model_that_batches_wrongly(monkeypatch, fault):
    forward = LlamaModel.forward

    def patched(self, *, position_ids, **kwargs):
        cache = kwargs.get("cache", kwargs.get("past_key_values"))
        if fault == "asks for a length" and cache is not None:
            cache.get_seq_length()
        elif fault == "drops positions":
            position_ids = None if position_ids is None else position_ids[:1]
        return forward(self, position_ids=position_ids, **kwargs)

    monkeypatch.setattr(LlamaModel, "forward", patched)
    model = small()
    jobs, plain = drained(model)
    assert (written(jobs), plain) == (expected(model), [0, 1, 2])


@pytest.mark.parametrize(
    ("error", "fails", "plainly"),
    [
        (torch.OutOfMemoryError, lambda ids: len(ids) > 2, []),
        (torch.OutOfMemoryError, lambda ids: len(ids) > 1, []),
        (ValueError, lambda ids: len(ids) > 1, [0, 1, 2]),
    ],
)
def test_a_batch_that_fails_costs_no_reply(llama, error, fails, plainly):
    def react(ids):
        if fails(ids):
            raise error

    model, batch = llama
    with on_input(model, react):
        jobs, plain = drained(model, batch=batch)
    assert (written(jobs), plain) == (expected(model), plainly)


def test_a_hook_that_compresses_only_long_prompts_sends_the_batch_to_the_plain_path():
    model = small()
    compress_caches(model, over=24)
    batch = Batcher(model, [], lambda: None)
    assert batch.fast
    jobs, plain = drained(model, batch=batch)
    assert (written(jobs), plain) == (expected(model), [0, 1, 2])


def test_out_of_memory_blames_only_a_prompt_that_fails_alone(llama):
    def react(ids):
        if ids.shape[1] == 9:
            raise torch.OutOfMemoryError

    model, batch = llama
    with on_input(model, react):
        jobs, plain = drained(model, batch=batch)
    assert plain == [1]
    assert isinstance(jobs[1].outcome.exception(0), torch.OutOfMemoryError)
    assert written(jobs[::2]) == expected(model)[::2]


def test_nan_in_one_row_is_an_error_and_spares_the_others(llama):
    def spoil(_, __, logits):
        if len(logits) == 3:
            logits[1, :, 7] = torch.nan

    model, batch = llama
    with model.lm_head.register_forward_hook(spoil):
        jobs, _ = drained(model, batch=batch)
    with pytest.raises(LongruleError, match="NaN or infinite at 10 tokens"):
        jobs[1].outcome.result(0)
    assert written(jobs[::2]) == expected(model)[::2]


# The back end


@pytest.mark.parametrize(
    ("options", "threads", "recorded"),
    [
        ({}, True, False),
        ({"fast_path": "on"}, True, False),
        ({"fast_path": "off"}, False, False),
        ({"dtype": "bfloat16"}, False, False),
        ({"dtype": "bfloat16", "fast_path": "on"}, True, True),
        ({"device_map": "cuda"}, False, False),
        ({"device_map": "cuda", "fast_path": "on"}, True, True),
        ({"attention": "eager"}, False, False),
        ({"share": 4}, False, False),
    ],
)
def test_who_gets_the_fast_path_and_when_the_protocol_says_so(tiny, options, threads, recorded):
    info = backend(tiny, **options).describe()
    assert (info.threads, "fast_path" in info.decoding) == (threads, recorded)


def test_threads_get_the_plain_replies_and_caches_are_held_to_half_the_weights(tiny):
    stdout, requests = sys.stdout, [request(*prompt) for prompt in PROMPTS * 3]
    with closing(backend(tiny)) as fast, closing(backend(tiny, fast_path="off")) as plain:
        fast.start(64)
        assert fast.describe().shared_tokens == fast.model.num_parameters() // 2 // (2 * 16)
        with ThreadPoolExecutor(8) as pool:
            found = list(pool.map(fast.complete, requests))
        assert [each.text for each in found] == [plain.complete(each).text for each in requests]
    assert sys.stdout is stdout


def test_a_gpu_gets_twice_the_tokens_in_flight(tiny):
    cpu, gpu = (backend(tiny, device_map=where, fast_path="on").describe() for where in ("cpu", "cuda"))
    assert gpu.shared_tokens // 2 == cpu.shared_tokens


def test_close_ends_a_long_reply_which_held_up_no_short_one(tiny):
    fast, begun = backend(tiny), threading.Event()
    fast.start(64)
    fast._vocabulary.end_ids.clear()
    weights = weakref.ref(fast.model)
    with ThreadPoolExecutor(1) as pool, closing(fast), on_input(fast.model, lambda _: begun.set()):
        endless = pool.submit(fast.complete, request([1, 5], 90_000))
        begun.wait()
        assert fast.complete(request(*PROMPTS[0])).output_tokens == 9
    for late in (endless.result, lambda: fast.complete(request(*PROMPTS[0]))):
        with pytest.raises(LongruleError, match="closed") as caught:
            late()
        assert not isinstance(caught.value, SampleError)
    assert weights() is None


@pytest.mark.parametrize("fast_path", ["auto", "on"])
def test_a_loaded_model_leaves_the_callers_thread_only_on_request_and_is_left_as_found(tokenizer, fast_path):
    model, threads = small().train(), set()
    config = model.generation_config
    with closing(LoadedModelBackend(model, tokenizer, RunOptions(fast_path=fast_path))) as loaded:
        loaded.start(64)
        with on_input(model, lambda _: threads.add(threading.current_thread())):
            loaded.complete(request(*PROMPTS[0]))
    assert (threads == {threading.current_thread()}) == (fast_path == "auto")
    assert (model.training, model.config._attn_implementation) == (True, "sdpa")
    assert model.generation_config is config
    assert not any(part._forward_pre_hooks or part._forward_hooks for part in model.modules())


def test_a_second_interrupt_leaves_no_hook_on_a_loaded_model(tokenizer, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    model = small().train()
    loaded = LoadedModelBackend(model, tokenizer, RunOptions(fast_path="on"))
    loaded.start(64)
    wait = loaded._worker._thread.shutdown
    monkeypatch.setattr(loaded._worker._thread, "shutdown", interrupt)
    with pytest.raises(KeyboardInterrupt):
        loaded.close()
    wait()
    assert model.training
    assert not any(part._forward_pre_hooks for part in model.modules())
