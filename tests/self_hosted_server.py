"""Mocks of the self-hosted servers, with the routes, defaults and error shapes of each."""

import json
import re
from dataclasses import dataclass, field

from jinja2 import Template
from loopback import Answer
from tokenizers import Tokenizer

NAME = "acme/model"
BOS, END = "<|endoftext|>", "<|im_end|>"
TEMPLATE = (
    "{{ bos_token }}<|im_start|>user\n{{ messages[0].content }}<|im_end|>\n<|im_start|>assistant\n"
    "{% if enable_thinking is false %}<think></think>{% endif %}"
)


@dataclass
class Mock:
    """Answers `niah_single_1`, and keeps in `read` the ids that its model was given."""

    tokenizer: Tokenizer
    window: int = 8192
    text: str | None = None
    """The reply, in place of the needle."""
    written: int = 5
    finish: str = "stop"
    patch: dict = field(default_factory=dict)
    """Fields to overwrite in a completion."""
    routes: dict = field(default_factory=dict)
    """Fixed answers, by path."""
    read: list = field(default_factory=list)

    def __call__(self, call):
        path = call.path.partition("?")[0]
        if path in self.routes:
            return self.routes[path]
        handle = getattr(self, "on" + re.sub(r"\W", "_", path), None)
        return handle(call.body) if handle else Answer({"detail": "Not Found"}, 404)

    def encode(self, text, add=False):
        return self.tokenizer.encode(text, add_special_tokens=add).ids

    def decode(self, ids):
        return self.tokenizer.decode(ids, skip_special_tokens=False)

    def write(self, ids, shown=None):
        """Of the special tokens, the reply keeps those in `shown`, or all."""
        self.read.append(ids)
        text = (
            " " + "".join(re.findall(r"is: (\d+)", self.decode(ids))[:1]) if self.text is None else self.text
        )
        return re.sub(
            r"</?think>|<\|\w+\|>", lambda tag: tag[0] if shown is None or tag[0] in shown else "", text
        )


@dataclass
class Completions(Mock):
    template: str | None = TEMPLATE

    def tokenize(self, body):
        if "messages" not in body:
            ids = self.encode(body["prompt"], body.get("add_special_tokens", True))
        elif self.template is None:
            return self.error("You must provide a chat template if the tokenizer does not define one.")
        else:
            text = Template(self.template, keep_trailing_newline=True).render(
                messages=body["messages"],
                add_generation_prompt=body.get("add_generation_prompt", True),
                bos_token=BOS,
                **body.get("chat_template_kwargs", {}),
            )
            ids = self.encode(text)
        return {"count": len(ids), "max_model_len": self.window, "tokens": ids}

    def card(self):
        return {"id": NAME, "object": "model", "root": NAME, "max_model_len": self.window}

    def error(self, message):
        return Answer({"object": "error", "message": message, "type": "BadRequestError", "code": 400}, 400)

    def on_v1_models(self, body):
        return {"object": "list", "data": [self.card()]}

    def on_v1_completions(self, body):
        ids = body["prompt"] if isinstance(body["prompt"], list) else self.encode(body["prompt"], True)
        if max(ids) >= self.tokenizer.get_vocab_size():
            return self.error(f"Token id {max(ids)} is out of vocabulary")
        if len(ids) + body.get("max_tokens", 16) > self.window:
            return self.error(self.overflow.format(count=len(ids), window=self.window))
        text = self.write(ids, [] if body.get("skip_special_tokens", True) else None)
        usage = {"prompt_tokens": len(ids), "completion_tokens": self.written, "prompt_tokens_details": None}
        return {"choices": [{"text": text, "finish_reason": self.finish}], "usage": usage} | self.patch


class Vllm(Completions):
    """As seen on 0.32.0. test_server_contract.py holds it to a real one."""

    overflow = (
        "This model's maximum context length is {window} tokens. Your prompt contains {count} input tokens."
    )

    def card(self):
        return super().card() | {"owned_by": "vllm", "parent": None}

    def on_v1_completions(self, body):
        """A reply that has no room is shortened, with no error."""
        room = self.window - len(body["prompt"])
        shortened = 0 < room < body["max_tokens"]
        answer = super().on_v1_completions(body | {"max_tokens": room} if shortened else body)
        if isinstance(answer, Answer):
            return answer
        if shortened:
            answer["choices"][0]["finish_reason"], answer["usage"]["completion_tokens"] = "length", room
        return {"system_fingerprint": "vllm-1.2.3-86e5444c"} | answer

    def error(self, message):
        return Answer({"error": {"message": message, "type": "BadRequestError", "code": 400}}, 400)

    def on_version(self, body):
        return {"version": "1.2.3"}

    on_tokenize = Completions.tokenize

    def on_detokenize(self, body):
        return {"prompt": self.decode(body["tokens"])}


class Sglang(Completions):
    overflow = "The input ({count} tokens) is longer than the model's context length ({window} tokens)."
    on_v1_tokenize = Completions.tokenize

    def on_v1_detokenize(self, body):
        if max(body["tokens"]) >= self.tokenizer.get_vocab_size():
            return self.error(f"Invalid input: token id {max(body['tokens'])} is out of vocabulary")
        return {"text": self.tokenizer.decode(body["tokens"], body.get("skip_special_tokens", True))}

    def on_server_info(self, body):
        return {"version": "1.2.3", "model_path": NAME, "api_key": "secret", "max_total_num_tokens": 50_000}


class Trtllm(Completions):
    overflow = (
        "The sum of prompt length ({count}) and query length (0) should not exceed max_num_tokens ({window})"
    )
    known = re.compile(
        "model|prompt|max_tokens|stream|temperature|top_k|(repetition|presence|frequency)_penalty"
        "|(add|skip|spaces_between)_special_tokens|logprobs"
    )
    on_version = Vllm.on_version

    def card(self):
        return {"id": NAME, "object": "model", "owned_by": "tensorrt_llm"}

    def on_v1_completions(self, body):
        if unknown := [name for name in body if not self.known.fullmatch(name)]:
            return self.error(f"Extra inputs are not permitted: {unknown}")
        return super().on_v1_completions(body)


@dataclass
class LlamaCpp(Mock):
    template: str = TEMPLATE

    def on_v1_models(self, body):
        meta = {"n_vocab": self.tokenizer.get_vocab_size(), "n_ctx_train": 131072, "size": 1000}
        return {"data": [{"id": NAME, "aliases": [], "meta": meta}]}

    def on_props(self, body):
        return {
            "default_generation_settings": {"n_ctx": self.window},
            "total_slots": 4,
            "model_path": "/models/model-Q8_0.gguf",
            "chat_template": self.template,
            "eos_token": END,
            "build_info": "1.2.3",
        }

    def on_tokenize(self, body):
        ids = self.encode(body["content"], body.get("add_special", False))
        return {
            "tokens": [{"id": i, "piece": self.decode([i])} for i in ids] if body.get("with_pieces") else ids
        }

    def on_detokenize(self, body):
        return {"content": self.decode(body["tokens"])}

    def on_apply_template(self, body):
        """The real one also leaves out the template's BOS, and goes on with a last turn of the assistant's."""
        messages = list(body["messages"])
        begun = messages.pop()["content"] if messages[-1]["role"] == "assistant" else ""
        prompt = Template(self.template, keep_trailing_newline=True).render(
            messages=messages, add_generation_prompt=True, **body.get("chat_template_kwargs", {})
        )
        return {"prompt": prompt + begun}

    def on_completion(self, body):
        ids = body["prompt"]
        if len(ids) >= self.window:
            message = f"request ({len(ids)} tokens) exceeds the available context size ({self.window} tokens)"
            return Answer(
                {"error": {"code": 400, "message": message, "type": "exceed_context_size_error"}}, 400
            )
        return {
            "content": self.write(ids, body.get("preserved_tokens", [])),
            "stop": True,
            "stop_type": {"stop": "eos", "length": "limit"}.get(self.finish, "none"),
            "truncated": False,
            "tokens_evaluated": len(ids),
            "tokens_predicted": self.written,
            "timings": {"cache_n": 3, "prompt_n": len(ids) - 3, "prompt_ms": 250},
        } | self.patch


@dataclass
class Ollama(Mock):
    template = TEMPLATE
    adds_bos: bool = True
    family: str = "llama"
    shown: dict = field(default_factory=dict)
    loaded: int = 0

    def entry(self):
        details = {"family": self.family, "quantization_level": "Q4_K_M"}
        return {"name": f"{NAME}:latest", "digest": "abc123", "details": details}

    def on_api_version(self, body):
        return {"version": "1.2.3"}

    def on_api_tags(self, body):
        return {"models": [self.entry()]}

    def on_api_ps(self, body):
        return {"models": [self.entry() | {"context_length": self.loaded}]}

    def on_api_show(self, body):
        tokens = (
            sorted(vocabulary := self.tokenizer.get_vocab(), key=vocabulary.get) if body["verbose"] else None
        )
        facts = {
            "general.architecture": self.family,
            f"{self.family}.context_length": self.window,
            "tokenizer.ggml.tokens": tokens,
            "tokenizer.ggml.bos_token_id": 0,
        }
        return {"model_info": facts, "capabilities": ["completion", "thinking"]} | self.shown

    def on_api_generate(self, body):
        assert body["raw"]
        return self.run(body, body["prompt"], lambda text: {"response": text})

    def on_api_chat(self, body):
        prompt = LlamaCpp.on_apply_template(self, body)["prompt"]
        return self.run(body, prompt, lambda text: {"message": {"role": "assistant", "content": text}})

    def run(self, body, prompt, wrap):
        self.loaded = min(body["options"].get("num_ctx", 4096), self.window)
        ids = self.encode(prompt, self.adds_bos)
        if len(ids) > self.loaded:
            if body.get("truncate", True):
                ids = ids[-self.loaded :]
            else:
                inner = {"error": {"code": 400, "message": "the input length exceeds the context length"}}
                return Answer({"error": json.dumps(inner)}, 400)
        counts = {
            "prompt_eval_count": len(ids),
            "eval_count": self.written,
            "prompt_eval_duration": 250_000_000,
        }
        return wrap(self.write(ids)) | {"done": True, "done_reason": self.finish} | counts | self.patch


MOCKS = {"vllm": Vllm, "sglang": Sglang, "trtllm": Trtllm, "llamacpp": LlamaCpp, "ollama": Ollama}
