"""hf: beside each of transformers' own ways to generate, on the same prompts.

On the CPU the ratio is of CPU time, so set OMP_NUM_THREADS=1; on a GPU it is of wall time. It fails if hf: has
under 90% of stock's throughput, or other replies in float32.
"""

import argparse
import sys
import time
from functools import partial

import torch
from measuring import target
from transformers import AutoTokenizer, GenerationConfig

from longrule.api.prompts import open_source
from longrule.backends.hf import HuggingFaceBackend
from longrule.core.backend import Request
from longrule.core.events import Events
from longrule.core.options import GenerateOptions, RunOptions
from longrule.core.samples import Key


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--length", type=int, default=1024)
    parser.add_argument("--tasks", default="niah_single_1,niah_multikey_2,niah_multiquery,vt,fwe")
    return parser.parse_args()


def make_prompts(args):
    """The ids and the reply budget of each."""
    maker = open_source(GenerateOptions(tokenizer=args.model, corpus="builtin", tasks=args.tasks), Events())
    samples = [maker.make(Key(task, args.length, 0)) for task in args.tasks.split(",")]
    return [(maker.framing.ids(sample.prompt), sample.budget) for sample in samples]


def one_by_one(model, vocabulary, prompts, **settings):
    for ids, budget in prompts:
        prompt = torch.tensor([ids], device=model.device)
        output = model.generate(
            prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=budget, **settings
        )
        yield vocabulary.reply_text(output[0, len(ids) :].tolist())


def padded(model, vocabulary, tokenizer, prompts):
    rows, budgets = zip(*prompts, strict=True)
    batch = tokenizer.pad({"input_ids": rows}, padding_side="left", return_tensors="pt").to(model.device)
    width, limits = batch.input_ids.shape[1], torch.tensor(budgets, device=model.device)
    spent = [lambda ids, _, **__: ids.shape[1] - width >= limits]
    output = model.generate(**batch, max_new_tokens=max(budgets), stopping_criteria=spent)
    return map(vocabulary.reply_text, output[:, width:].tolist())


def main():
    args = arguments()
    prompts, tokenizer = make_prompts(args), AutoTokenizer.from_pretrained(args.model)
    tokenizer.pad_token = tokenizer.eos_token
    backend = HuggingFaceBackend(args.model, RunOptions(device_map=args.device))
    backend.start(args.length)
    model, vocabulary = backend.model, backend._vocabulary
    ends = vocabulary.end_ids
    model.generation_config = GenerationConfig(do_sample=False, eos_token_id=ends, pad_token_id=ends[0])
    stock = partial(one_by_one, model, vocabulary)
    list(stock([(prompts[0][0][:16], 2)]))  # Pages the weights in and loads the kernels.
    ways = {
        "stock": stock,
        "hf:": lambda each: (
            backend.complete(Request("", "", "", ids.copy, most)).text for ids, most in each
        ),
        "chunks of 256": partial(stock, prefill_chunk_size=256),
        "static cache, not compiled": partial(stock, cache_implementation="static", disable_compile=True),
        "one padded batch": partial(padded, model, vocabulary, tokenizer),
    }
    clock = time.process_time if args.device == "cpu" else time.perf_counter
    replies, seconds, met = {}, {}, True
    for name, answer in ways.items():
        started = clock()
        replies[name] = list(answer(prompts))
        seconds[name] = clock() - started
        ratio, same = seconds["stock"] / seconds[name], replies[name] == replies["stock"]
        met &= target(
            f"{name}: {seconds[name]:.1f} s, {ratio:.2f} times stock's throughput; the same replies: {same}",
            name != "hf:" or (ratio >= 0.9 and (same or model.dtype != torch.float32)),
        )
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
