"""However hf: reads a prompt (whole, in chunks, or from a kept haystack), it replies as stock `generate` does."""

import weakref
from dataclasses import replace

import pytest
import torch
from tiny_model import build, compress_caches
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import CONFIG_MAPPING, AutoConfig, AutoModelForCausalLM, AutoTokenizer, cache_utils

from longrule.backends.hf import HuggingFaceBackend, prefill, trials
from longrule.backends.hf.loaded import LoadedModelBackend
from longrule.backends.hf.prefill import Prefill
from longrule.core.backend import Request
from longrule.core.errors import SampleError
from longrule.core.options import RunOptions

SMALL = {
    "vocab_size": 256,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    "initializer_range": 0.3,
    "tie_word_embeddings": False,
    "pad_token_id": 2,
    "eos_token_id": None,
}
SLIDING = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 20, "head_dim": 8}
MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 8, "mamba_chunk_size": 16}
LINEAR = {"linear_key_head_dim": 8, "linear_value_head_dim": 8, "linear_num_value_heads": 16, "head_dim": 16}
LONGROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4, "factor": 2.0}
KINDS = {
    "full": ("llama", {}),
    "learned positions": ("gpt2", {}),
    "alibi": ("falcon", {"alibi": True}),
    "latent": ("deepseek_v3", {"num_key_value_heads": 4, "kv_lora_rank": 8, "q_lora_rank": 8}),
    "sliding": ("gemma3_text", SLIDING),
    "all sliding": ("mistral", {"sliding_window": 20}),
    "sinks": ("gpt_oss", {**SLIDING, "num_local_experts": 2, "num_experts_per_tok": 1}),
    "blocks": ("llama4_text", {"attention_chunk_size": 20, "floor_scale": 30, "no_rope_layers": [1, 0]}),
    "hybrid": ("granitemoehybrid", {**MAMBA, "layer_types": ["mamba", "attention"], "num_local_experts": 0}),
    "linear hybrid": ("qwen3_5_text", {**LINEAR, "layer_types": ["linear_attention", "full_attention"]}),
    "forgetful hybrid": ("jamba", {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 1}),
    "own state": ("rwkv", {}),
    "looks ahead": ("gemma", {"head_dim": 8, "use_bidirectional_attention": True}),
    "dynamic rope": ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 8.0}}),
    "longrope": ("llama", {"rope_parameters": {**LONGROPE, "original_max_position_embeddings": 42}}),
}
IN_PARTS, WHOLE = list(KINDS)[:10], list(KINDS)[10:]
HAYSTACK = list(range(100, 170))
PROMPTS = [HAYSTACK + question for question in ([7, 8, 9], [7, 20, 21, 22, 23], [30])]


def small(kind, **changes):
    model_type, config = KINDS[kind]
    old_hybrid = kind in IN_PARTS and "hybrid" in kind and not hasattr(cache_utils, "LinearAttentionLayer")
    if model_type not in CONFIG_MAPPING or old_hybrid:
        pytest.skip("This transformers cannot continue a hybrid model's cache.")
    config = {**SMALL, "intermediate_size_mlp": 32, "use_mamba_kernels": False, **config, **changes}
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **config)).eval()


def stock(model, ids):
    prompt = torch.tensor([ids])
    output = model.generate(prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=4, do_sample=False)
    return output[0, len(ids) :].tolist()


def ours(model, chunks=True):
    return Prefill(model, [], chunks=chunks, shares=True)


def cached_tokens(model, prompts=PROMPTS, shared=70):
    """Having checked the replies."""
    reader = ours(model)
    written = [reader.generate(ids, 4, shared) for ids in prompts]
    assert [new for new, _, _ in written] == [stock(model, ids) for ids in prompts]
    return [cached for _, _, cached in written]


def on_input(model, react):
    return model.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: react(inputs[0].shape[1]))


@pytest.fixture(autouse=True)
def short_chunks(monkeypatch):
    monkeypatch.setattr(prefill, "_CHUNK", 32)


@pytest.mark.parametrize("kind", IN_PARTS)
def test_chunks_and_a_kept_haystack_change_no_reply(kind, caplog):
    model = small(kind)
    assert cached_tokens(model, PROMPTS[:1], shared=0) == [None]
    assert cached_tokens(model) == [0, 70, 70]
    assert not [record for record in caplog.records if record.name == "longrule.hf"]


@pytest.mark.parametrize("kind", WHOLE)
def test_a_model_that_cannot_continue_reads_each_prompt_whole_and_says_so_once(kind, caplog):
    assert cached_tokens(small(kind), PROMPTS[:2]) == [None, None]
    assert caplog.text.count("--share saves this model no time") == 1
    # The others have a fused kernel, so they lose nothing.
    if kind != "forgetful hybrid":  # which depends on the version of transformers
        assert caplog.text.count("reads each prompt whole") == (kind == "own state")


def test_the_trial_sees_through_16_bit_rounding():
    assert trials.why_not_in_parts(small("forgetful hybrid").bfloat16())
    assert trials.why_not_in_parts(small("hybrid").bfloat16()) is None


# Memory


class PeakBytes(TorchDispatchMode):
    """The most that the results of all operations hold at one time."""

    def __init__(self, model):
        super().__init__()
        self.peak, self._alive = 0, weakref.WeakKeyDictionary()
        self._weights = {tensor.untyped_storage() for tensor in model.parameters()}

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        for storage in {part.untyped_storage() for part in tree_leaves(result) if torch.is_tensor(part)}:
            self._alive[storage] = 0 if storage in self._weights else storage.nbytes()
        self.peak = max(self.peak, sum(self._alive.values()))
        return result


def growth(model, chunks=True):
    reader, peaks = ours(model, chunks), []
    reader.generate(HAYSTACK, 1, 0)
    for length in (128, 512):
        with PeakBytes(model) as memory:
            reader.generate([5] * length, 1, 0)
        peaks.append(memory.peak)
    return peaks[1] / peaks[0]


@pytest.mark.parametrize("kind", ["full", "alibi", "latent", "sliding", "sinks", "hybrid"])
def test_four_times_the_length_takes_at_most_five_times_the_memory(kind):
    assert growth(small(kind)) <= 5


def test_without_chunks_it_takes_far_more():
    assert growth(small("sinks"), chunks=False) > 10


@pytest.mark.parametrize(
    ("kind", "config", "read"),
    [
        ("full", {}, [70]),
        ("full", {"attn_implementation": "eager"}, [32, 32, 6]),
        ("all sliding", {"sliding_window": 71}, [70]),
        ("all sliding", {"sliding_window": 70}, [32, 32, 6]),
    ],
)
def test_a_prompt_is_read_whole_where_a_fused_kernel_needs_no_mask(kind, config, read):
    model, lengths = small(kind, **config), []
    reader = ours(model)
    reader.generate(HAYSTACK, 1, 0)
    with on_input(model, lengths.append):
        reader.generate(HAYSTACK, 1, 0)
    assert lengths == read


def test_a_prompt_that_does_not_fit_whole_is_read_in_chunks(caplog):
    def fail(length):
        if length > 32:
            raise torch.OutOfMemoryError

    model = small("full")
    with on_input(model, fail):
        new, _, _ = ours(model).generate(HAYSTACK, 4, 0)
        with pytest.raises(torch.OutOfMemoryError):
            ours(model, chunks=False).generate(HAYSTACK, 4, 0)
    assert new == stock(model, HAYSTACK)
    assert "Memory ran out on 70 tokens" in caplog.text


# The kept haystack


def test_tokens_decide_what_is_reused():
    other = [*HAYSTACK[:-1], 77, 78]
    assert cached_tokens(small("sliding"), [PROMPTS[0], other, other, PROMPTS[1]]) == [0, 0, 70, 0]


def test_a_cache_that_a_hook_compresses_is_never_continued(caplog):
    model = small("full")
    compress_caches(model, over=28)
    assert cached_tokens(model) == [None] * 3
    assert "a hook shortens its cache" in caplog.text


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return build(tmp_path_factory.mktemp("tiny"), model_type="gemma3_text", num_hidden_layers=2, **SLIDING)


@pytest.fixture
def backend(tiny):
    return HuggingFaceBackend(str(tiny), RunOptions(device_map="cpu", share=4))


@pytest.fixture(scope="module")
def ask(tiny):
    tokenizer = AutoTokenizer.from_pretrained(tiny)

    def request(question, haystack="The grass is green. " * 10):
        text = f"<|im_start|>user\n{haystack}{question}<|im_end|>\n"
        return Request(haystack + question, "", text, lambda: tokenizer.encode(text), 4, shared=len(haystack))

    return request


def test_only_the_question_is_read_again(backend, ask):
    first, lengths, request = backend.complete(ask("Why?")), [], ask("\nWhat is green?")
    with on_input(backend.model, lengths.append):
        second = backend.complete(request)
    assert (first.cached_tokens, second.cached_tokens) == (0, 49)
    assert lengths == [second.prompt_tokens - 49, 1, 1, 1]
    assert first.text != second.text == backend.complete(replace(request, shared=0)).text


@pytest.mark.parametrize(("fast_path", "cached"), [("auto", None), ("on", 49)])
def test_a_loaded_model_is_read_in_parts_only_on_request(tiny, ask, fast_path, cached):
    model, lengths = AutoModelForCausalLM.from_pretrained(tiny).train(), []
    config = model.generation_config
    loaded = LoadedModelBackend(
        model, AutoTokenizer.from_pretrained(tiny), RunOptions(share=4, fast_path=fast_path)
    )
    with on_input(model, lengths.append):
        assert [loaded.complete(ask(question)).cached_tokens for question in ("Why?", "Who?")][1] == cached
    loaded.close()
    assert (max(lengths) == 32) == (not loaded.describe().warnings) == (fast_path == "on")
    assert model.training
    assert model.generation_config is config


@pytest.fixture
def alive(monkeypatch):
    """Counts the caches that were made for a prompt and are still held."""
    made, make = weakref.WeakSet(), prefill.empty_cache
    monkeypatch.setattr(prefill, "empty_cache", lambda model: made.add(cache := make(model)) or cache)
    return made.__len__


def test_one_cache_is_kept_and_it_is_freed_before_any_other_prompt(backend, ask, alive):
    backend.complete(ask("Why?"))
    counts = []
    with on_input(backend.model, lambda _: counts.append(alive())):
        backend.complete(ask("Why?", "The sky is blue. " * 10))
        backend.complete(replace(ask("Why?"), shared=0))
    assert (set(counts), alive()) == ({1}, 0)
    backend.complete(ask("Why?"))
    backend.close()
    assert alive() == 0


def test_out_of_memory_frees_the_half_written_cache(backend, ask, alive):
    def fail(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    first = backend.complete(ask("Why?"))
    with (
        backend.model.lm_head.register_forward_pre_hook(fail),
        pytest.raises(SampleError, match="Out of memory"),
    ):
        backend.complete(ask("Who?"))
    assert alive() == 0
    again = backend.complete(ask("Why?"))
    assert (again.text, again.cached_tokens) == (first.text, 0)
