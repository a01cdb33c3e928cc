"""hf: on small random models of each kind: how memory grows, and what a shared haystack saves.

Four times the length may take five times the added memory. Six questions on one haystack must take under 40% of
the CPU time of six prompts, so set OMP_NUM_THREADS=1. All replies must equal those of stock `generate`.
"""

import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import accumulate

import torch
from measuring import target
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from longrule.api.prompts import open_source
from longrule.backends.hf import HuggingFaceBackend
from longrule.core.backend import Request
from longrule.core.events import Events
from longrule.core.options import GenerateOptions, RunOptions
from longrule.core.samples import Key

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
TASK, SHORT, LONG, QUESTIONS = "niah_multikey_2", 2048, 8192, 6
BUDGET = 12
"""About a needle's reply. Random weights would never stop."""
SMALL = {
    "vocab_size": 49152,
    "hidden_size": 64,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 32,
    "max_position_embeddings": 131_072,
    # Large and untied weights make the reply depend on the prompt.
    "initializer_range": 0.3,
    "tie_word_embeddings": False,
    "eos_token_id": 2,
}
SLIDING = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 128}
KINDS = {
    "sliding window": {"model_type": "gemma3_text", **SLIDING},
    "hybrid": {
        "model_type": "qwen3_5_text",
        "num_hidden_layers": 4,
        "layer_types": ["linear_attention"] * 3 + ["full_attention"],  # as Qwen3.5 mixes them
        "initializer_range": 1.0,
        **{f"linear_{part}_head_dim": 32 for part in ("key", "value")},
        **{f"linear_num_{part}_heads": 2 for part in ("key", "value")},
    },
    "attention sinks": {"model_type": "gpt_oss", "num_local_experts": 2, "num_experts_per_tok": 1, **SLIDING},
}


def make_requests(length):
    maker = open_source(GenerateOptions(tokenizer=TOKENIZER, tasks=TASK, share=QUESTIONS), Events())
    samples = [maker.make(Key(TASK, length, number)) for number in range(QUESTIONS)]
    assert {sample.haystack for sample in samples} == {0}
    return [
        Request(
            sample.prompt.message,
            sample.prompt.prefix,
            sample.prompt.text,
            maker.framing.ids(sample.prompt).copy,
            BUDGET,
            shared=sample.context[1],
        )
        for sample in samples
    ]


def stock(model, tokenizer, request):
    ids = torch.tensor([request.ids()])
    output = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=BUDGET, do_sample=False)
    return tokenizer.decode(output[0, ids.shape[1] :], clean_up_tokenization_spaces=False)


def added_memory(answer, request):
    """The reply, and the most MiB that torch's allocator gave out for it."""
    with torch.profiler.profile(profile_memory=True) as profile:
        reply = answer(request)
    events = [each for each in profile.profiler.kineto_results.events() if each.name() == "[memory]"]
    events.sort(key=lambda each: each.start_ns())
    return reply, max(accumulate(each.nbytes() for each in events)) / 2**20


def timed(answer, requests):
    started = time.process_time()
    return [answer(each) for each in requests], time.process_time() - started


def measure(kind, backend, tokenizer, short, long):
    def ours(request):
        return backend.complete(request).text

    theirs = partial(stock, backend.model, tokenizer)
    # Sharing goes first, so that the trials and warming up count against it.
    shared, shared_seconds = timed(ours, long)
    alone, seconds = timed(ours, [replace(each, shared=0) for each in long])
    expected, stock_seconds = timed(theirs, long)
    yield target(
        f"{kind}: six questions {shared_seconds:.1f} s, six prompts {seconds:.1f} s, "
        f"{shared_seconds / seconds:.2f} of the time; six by stock {stock_seconds:.1f} s",
        shared_seconds < 0.4 * seconds,
    )
    pair = [replace(each[0], shared=0) for each in (short, long)]
    (replies, (low, high)), (stock_replies, (stock_low, stock_high)) = (
        zip(*(added_memory(answer, each) for each in pair), strict=True) for answer in (ours, theirs)
    )
    yield target(
        f"{kind}: {low:.0f} MiB at {SHORT:,} tokens and {high:.0f} at {LONG:,}, {high / low:.1f} times; "
        f"stock {stock_low:.0f} and {stock_high:.0f}, {stock_high / stock_low:.1f} times",
        high <= 5 * low,
    )
    same = shared == alone == expected and replies == stock_replies
    yield target(f"{kind}: the replies are stock's: {same}; {len(set(expected))} distinct", same)


def main():
    tokenizer, met = AutoTokenizer.from_pretrained(TOKENIZER), []
    short, long = make_requests(SHORT), make_requests(LONG)
    for kind in sys.argv[1:] or KINDS:
        with tempfile.TemporaryDirectory() as folder:
            torch.manual_seed(0)
            AutoModelForCausalLM.from_config(AutoConfig.for_model(**SMALL | KINDS[kind])).save_pretrained(
                folder
            )
            tokenizer.save_pretrained(folder)
            with closing(HuggingFaceBackend(folder, RunOptions(device_map="cpu"))) as backend:
                backend.start(LONG)
                met += measure(kind, backend, tokenizer, short, long)
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
