"""Tiny models with random weights and SmolLM2's tokenizer, saved as ordinary model folders."""

import shutil
from functools import cache
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
COMMIT = "12fd25f77366fa6b3b4b768ec3050bf629380bac"


@cache
def _tokenizer_files() -> list[str]:
    names = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")
    return [hf_hub_download(SMOLLM2, name, revision=COMMIT) for name in names]


def build(folder: Path, *, window: int = 8192, **config: Any) -> Path:
    """A one-layer Llama. `config` overrides its settings, `model_type` included; `seed` picks the weights."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    settings = {
        "model_type": "llama",
        "vocab_size": 49152,
        "hidden_size": 16,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        "max_position_embeddings": window,
        # Large and untied weights make the reply depend on the prompt, not only repeat its last token.
        "initializer_range": 0.5,
        "tie_word_embeddings": False,
        "bos_token_id": 1,
        "eos_token_id": 2,
        "pad_token_id": 2,
        **config,
    }
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.pop("seed", 0))
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**settings))
    model.save_pretrained(folder)
    for path in _tokenizer_files():
        shutil.copyfile(path, Path(folder, Path(path).name))
    return Path(folder)


def compress_caches(model: Any, over: int) -> None:
    """Drops every other key and value of a prompt of more than `over` tokens, with a hook as kvpress uses."""

    def compress(attention: Any, _: Any, inputs: dict[str, Any], output: Any) -> None:
        if inputs["hidden_states"].shape[1] > over:
            layer = inputs["cache" if "cache" in inputs else "past_key_values"].layers[attention.layer_idx]
            layer.keys, layer.values = layer.keys[:, :, ::2].clone(), layer.values[:, :, ::2].clone()

    for layer in model.model.layers:
        layer.self_attn.register_forward_hook(compress, with_kwargs=True)
