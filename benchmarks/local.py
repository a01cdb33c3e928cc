"""Stock transformers `generate` against the hf: fast path, on the 13 tasks: throughput, replies and memory.

Each side runs each length in a fresh process. On the CPU the ratio is of CPU time, so set OMP_NUM_THREADS=1;
on a GPU it is of wall time. It fails if ours is slower, if a reply differs on the CPU in float32, or if
the 8B shape on a GPU misses a target: twice stock's throughput up to 32K, and at most 38 GiB.
"""

import argparse
import multiprocessing
import resource
import sys
import time
import weakref
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import closing
from typing import NamedTuple
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig, LlamaConfig

from longrule.api.prompts import open_source
from longrule.backends.hf import phases
from longrule.backends.hf.loaded import LoadedModelBackend
from longrule.backends.hf.vocabulary import Vocabulary
from longrule.core.backend import Request
from longrule.core.events import Events
from longrule.core.options import GenerateOptions, RunOptions
from longrule.core.samples import Key
from longrule.tasks.suites import select

LONGEST = 131_072
GPU = {
    "random": True,
    "device": "cuda",
    "dtype": "bfloat16",
    "lengths": [4096, 8192, 16_384, 32_768, LONGEST],
}
TWICE_UP_TO, MOST_GIB = 32_768, 38


class Measured(NamedTuple):
    replies: list[tuple[str, int]]
    cpu: float
    wall: float
    gib: float


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--gpu", action="store_true", help="defaults to --random on cuda in bfloat16, at 4K to 32K and 128K")
    add(
        "--count-memory", action="store_true", help="only add up the 8B shape's tensors at 128K; needs no GPU"
    )
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="with --random, only its tokenizer")
    add("--random", action="store_true", help="random weights in the shape of Llama 3.1 8B")
    add("--shrink", type=int, default=1, choices=(1, 2, 4, 8), help="divide that shape's widths by this")
    add("--device", default="cpu")
    add("--dtype", default="float32")
    add("--lengths", type=int, nargs="+", default=[1024])
    add("--samples", type=int, default=1, help="for each task and length")
    add("--tasks", help="default: all 13")
    add("--concurrency", type=int, help="default: the back end's")
    add("--tokens-in-flight", type=int, help="default: the back end's")
    if parser.parse_args().gpu:
        parser.set_defaults(**GPU)
    return parser.parse_args()


def make_prompts(args, length):
    """The ids and the reply budget of each, in a run's order."""
    options = GenerateOptions(tokenizer=args.model, corpus="builtin", tasks=args.tasks)
    maker = open_source(options, Events())
    tasks = select(options.suite, options.tasks, options.set)
    samples = (maker.make(Key(task.name, length, number)) for number in range(args.samples) for task in tasks)
    return [(maker.framing.ids(sample.prompt), sample.budget) for sample in samples]


def llama_8b(shrink):
    scaling = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "rope_theta": 500_000.0}
    return LlamaConfig(
        vocab_size=128_256,
        hidden_size=4096 // shrink,
        intermediate_size=14_336 // shrink,
        num_hidden_layers=32,
        num_attention_heads=32 // shrink,
        num_key_value_heads=8 // shrink,
        max_position_embeddings=LONGEST,
        rope_parameters={"rope_type": "llama3", "original_max_position_embeddings": 8192, **scaling},
    )


def load(args):
    if not args.random:
        return AutoModelForCausalLM.from_pretrained(args.model, dtype=args.dtype, device_map=args.device)
    torch.manual_seed(0)
    with torch.device(args.device):
        return AutoModelForCausalLM.from_config(
            llama_8b(args.shrink), dtype=getattr(torch, args.dtype)
        ).eval()


def stock(args, model, tokenizer, prompts):
    own = model.generation_config.eos_token_id
    vocabulary = Vocabulary(tokenizer, set(own if isinstance(own, list) else [own]), None)
    ends = vocabulary.end_ids
    model.generation_config = GenerationConfig(do_sample=False, eos_token_id=ends, pad_token_id=ends[0])
    replies = []
    for ids, budget in prompts:
        prompt = torch.tensor([ids], device=model.device)
        output = model.generate(prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=budget)
        new = output[0, len(ids) :].tolist()
        replies.append((vocabulary.reply_text(new), len(new)))
    return replies


def ours(args, model, tokenizer, prompts):
    """Keeps requests in flight by the runner's rule. The trial at the start counts against us."""
    with closing(LoadedModelBackend(model, tokenizer, RunOptions(fast_path="on"))) as backend:
        info = backend.describe()
        if not info.threads:
            sys.exit(" ".join(info.warnings))
        slots, cap = args.concurrency or info.slots, args.tokens_in_flight or info.shared_tokens
        backend.start(max(args.lengths))
        sizes, batch = {}, backend._worker._batcher
        with ThreadPoolExecutor(slots) as pool:
            for ids, budget in prompts:
                size = len(ids) + budget
                while flying := [each for each in sizes if not each.done()]:
                    if len(flying) < slots and sum(map(sizes.get, flying)) + size <= cap:
                        break
                    wait(flying, return_when=FIRST_COMPLETED)
                sizes[pool.submit(backend.complete, Request("", "", "", ids.copy, budget))] = size
    if not batch.fast:
        sys.exit("The model fell back to the plain path.")
    return [(each.result().text, each.result().output_tokens) for each in sizes]


def measure(side, args, prompts):
    model, tokenizer = load(args), AutoTokenizer.from_pretrained(args.model)
    stock(args, model, tokenizer, [(prompts[0][0][:16], 2)])  # Pages the weights in and loads the kernels.
    cpu, wall = time.process_time(), time.perf_counter()
    replies = side(args, model, tokenizer, prompts)
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    peak = torch.cuda.max_memory_allocated(model.device) if model.device.type == "cuda" else resident
    return Measured(replies, cpu, wall, peak / 2**30)


def in_own_process(side, args, length, prompts):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        found = process.submit(measure, side, args, prompts).result()
    print(
        f"{length:,} {side.__name__}: {found.cpu:.1f} s CPU, {found.wall:.1f} s wall, peak {found.gib:.2f} GiB; "
        f"{sum(len(ids) for ids, _ in prompts):,} tokens read, {sum(n for _, n in found.replies):,} written",
        flush=True,
    )
    return found


def compare(args, length):
    prompts = make_prompts(args, length)
    old, new = (in_own_process(side, args, length, prompts) for side in (stock, ours))
    same = sum(a == b for a, b in zip(old.replies, new.replies, strict=True))
    ratio = old.cpu / new.cpu if args.device == "cpu" else old.wall / new.wall
    has_targets = args.random and args.shrink == 1 and args.device.startswith("cuda")
    least = 2 if has_targets and length <= TWICE_UP_TO else 1
    misses = {
        f"under {least} times stock": ratio < least,
        f"over {MOST_GIB} GiB": has_targets and new.gib > MOST_GIB,
        "other replies": same < len(prompts) and (args.device, args.dtype) == ("cpu", "float32"),
    }
    failed = "".join(f"; FAILED: {words}" for words, missed in misses.items() if missed)
    print(
        f"{length:,}: {ratio:.2f} times stock throughput; {same} of {len(prompts)} replies the same{failed}"
    )
    return not failed


class PeakBytes(TorchDispatchMode):
    """The most that the weights and the results of all operations hold at one time."""

    def __init__(self, model):
        super().__init__()
        self.peak = 0
        self._alive = weakref.WeakKeyDictionary({w.untyped_storage(): w.nbytes for w in model.parameters()})

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        for tensor in filter(torch.is_tensor, tree_leaves(result)):
            self._alive[tensor.untyped_storage()] = tensor.untyped_storage().nbytes()
        self.peak = max(self.peak, sum(self._alive.values()))
        return result


def fused_attention(query, *args, **kwargs):
    """A fused kernel allocates its output. The meta device's would make the whole matrix of scores."""
    return torch.empty_like(query)


def count_memory():
    """Reads a prompt on the meta device, whose tensors have shapes and no values."""
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(llama_8b(1), dtype=torch.bfloat16).eval()
    ids = [0] * LONGEST
    with torch.no_grad(), patch("torch.nn.functional.scaled_dot_product_attention", fused_attention):
        with PeakBytes(model) as old:
            model(torch.tensor([ids], device="meta"), use_cache=True, logits_to_keep=1)
        with PeakBytes(model) as new:
            phases.prefill(model, ids)
    print(f"{LONGEST:,} tokens, computed: stock {old.peak / 2**30:.1f} GiB, ours {new.peak / 2**30:.1f} GiB")
    return new.peak <= MOST_GIB * 2**30


def main():
    args = arguments()
    if args.count_memory:
        return int(not count_memory())
    on_gpu = args.device.startswith("cuda")
    if on_gpu and not torch.cuda.is_available():
        sys.exit("torch finds no GPU. To try the same shape on the CPU, pass --random --shrink 8.")
    where = torch.cuda.get_device_name(args.device) if on_gpu else args.device
    print(
        f"torch {torch.__version__}, {where}, {args.dtype}, {torch.get_num_threads()} thread(s)", flush=True
    )
    passed = [compare(args, length) for length in args.lengths]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
