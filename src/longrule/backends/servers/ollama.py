"""`ollama:`, through the native routes: those under /v1 can neither set the context nor refuse to cut a prompt."""

import re
from functools import cached_property
from typing import Any

from longrule.backends.http import Fault, Service
from longrule.backends.logprobs import from_steps
from longrule.backends.servers.base import ServerBackend
from longrule.backends.servers.markup import without_end_of_turn
from longrule.backends.servers.ollama_shapes import Chatted, Description, Ending, Generated, Listed, Listing
from longrule.core.backend import ModelInfo, Reply, Request
from longrule.core.errors import LongruleError, SampleError, UsageError
from longrule.core.shapes import known
from longrule.core.tokenizer import Tokenizer

# An option that is left out takes the Modelfile's value, or Ollama's own, such as a repeat penalty of 1.1.
_DECODING = {"temperature": 0, "top_k": 1, "repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
_LOAD_SECONDS = 600
_LEAST_CONTEXT = 4096
_ALWAYS_THINKS = "gptoss"
_LOOP = re.compile(r"(.{1,30}?)\1{19,}$", re.DOTALL)


class OllamaBackend(ServerBackend):
    title = "Ollama"
    service = Service(
        "http://localhost:11434",
        window_fix="Ollama caps num_ctx at the length that the model was trained on: "
        "use a shorter length, or a build of the model with a longer context.",
    )
    _context: int | None = None
    _tokenizer: Tokenizer | None = None
    """Set if we send our own template's text."""
    _model_bos = ""
    _adds_bos = False

    @cached_property
    def _model(self) -> Listed:
        models = self.read_description(Listing, self.client.get(self.route("api/tags"))).models
        for model in models:
            if model.name.lower() in (self.name.lower(), f"{self.name.lower()}:latest"):
                return model
        raise self.not_served(model.name for model in models)

    @cached_property
    def _shown(self) -> Description:
        return self._show(verbose=False)

    def _show(self, *, verbose: bool) -> Description:
        body = {"model": self._model.name, "verbose": verbose}
        return self.read_description(Description, self.client.post(self.route("api/show"), body))

    def describe(self) -> ModelInfo:
        model, window, raw = self._model, self._shown.trained_length, self.options.tokenizer is not None
        if not raw and self.options.prompt == "base":
            raise UsageError("Ollama would apply its chat template. For --prompt base, pass --tokenizer too.")
        version = self.client.get(self.route("api/version"), optional=True).get("version")
        return ModelInfo(
            window=window,
            window_fix=self.service.window_fix,
            build=known(
                model=model.name,
                digest=model.digest,
                quantization=model.details.quantization_level,
                window=window,
            ),
            decoding={"greedy": True, **_DECODING, **({} if raw else known(think=self._think()))},
            environment=known(server=self.title, server_version=version),
            warnings=() if raw else self._chat_warnings(),
            takes="text" if raw else "messages",
            takes_history=True,
            continues=raw,
            stand_in=None if raw else "tiktoken:o200k_base",
            remote=True,
            slots=1,  # OLLAMA_NUM_PARALLEL's default; the server does not tell its value
        )

    def _think(self) -> bool | str | None:
        thinking, capabilities = self.options.thinking, self._shown.capabilities
        if thinking.mode == "default":
            return None
        if thinking.mode == "on" and capabilities is not None and "thinking" not in capabilities:
            raise UsageError(f"Ollama says that {self.name} cannot think. Drop --reasoning.")
        if self._model.details.family != _ALWAYS_THINKS:
            return thinking.mode == "on"
        effort = "low" if thinking.mode == "off" else thinking.nearest_effort
        return {"minimal": "low", "xhigh": "high", "max": "high"}.get(effort, effort)

    def _chat_warnings(self) -> tuple[str, ...]:
        warnings = []
        if self._shown.system or self._shown.messages:
            warnings.append(
                f"The Modelfile of {self.name} puts its own SYSTEM or MESSAGE text before every prompt. "
                "With --tokenizer it is left out."
            )
        if self.options.no_reasoning and self._model.details.family == _ALWAYS_THINKS:
            warnings.append(f"{self.name} cannot stop thinking. Leave it room with --reasoning low.")
        return tuple(warnings)

    def use_tokenizer(self, tokenizer: Tokenizer) -> None:
        if self.options.tokenizer is None:
            return
        self._tokenizer = tokenizer
        facts = self._show(verbose=True).model_info
        vocabulary, bos = facts.get("tokenizer.ggml.tokens") or [], facts.get("tokenizer.ggml.bos_token_id")
        self._model_bos = vocabulary[bos] if isinstance(bos, int) and 0 <= bos < len(vocabulary) else ""
        frame = tokenizer.render("a") if self.options.prompt == "chat" and tokenizer.template else ""
        foreign = {token for token in tokenizer.control_tokens if token in frame} - set(vocabulary)
        if vocabulary and foreign:
            raise UsageError(
                f"The chat template of {tokenizer.name} uses {min(foreign)}, which {self.name} does not know. "
                "Name the model's own tokenizer with --tokenizer, or drop the option."
            )

    def start(self, length: int) -> None:
        # Ollama may count more tokens than we do, and it refuses a prompt that is one token over.
        roomy = max(length + length // 4, _LEAST_CONTEXT)
        self._context = max(length, min(roomy, self._shown.trained_length or roomy))
        # One letter loads the model, and is read as two tokens if Ollama puts BOS before it.
        body = self._body(1) | {"prompt": "a", "raw": True, "think": False}
        seconds = max(self.options.timeout or 0, _LOAD_SECONDS)
        probe = self.read(Generated, self.client.generate(self.route("api/generate"), body, seconds))
        if probe.prompt_eval_count is None:
            self._adds_bos = bool(self._shown.model_info.get("tokenizer.ggml.add_bos_token"))
        else:
            self._adds_bos = probe.prompt_eval_count > 1
        loaded = self._loaded_context()
        if loaded is not None and loaded < length:
            raise UsageError(
                f"Ollama loaded {self.name} with a context of {loaded:,} tokens, and the run needs {length:,}. "
                f"{self.service.window_fix}"
            )

    def _loaded_context(self) -> int | None:
        running = self.read(Listing, self.client.get(self.route("api/ps"))).models
        # Models that share their weights share a process, listed under the name that was loaded first.
        same = [model for model in running if model.digest == self._model.digest] or [
            model for model in running if model.details == self._model.details
        ]
        return max((model.context_length for model in same if model.context_length), default=None)

    def complete(self, request: Request) -> Reply:
        body = self._body(request.max_tokens)
        if request.top_logprobs:
            body |= {"logprobs": True, "top_logprobs": request.top_logprobs}
        if self._tokenizer is None:
            messages = [*request.earlier_turns(), {"role": "user", "content": request.message}]
            body |= {"messages": messages, **known(think=self._think())}
            chat = self.read(Chatted, self.client.generate(self.route("api/chat"), body, request.timeout))
            return self._reply(chat.message.content, chat.message.thinking, chat, request)
        # Our template has the thinking switch. `think` would only have Ollama take the reply apart.
        body |= {"prompt": self._with_one_bos(request.text, self._tokenizer), "raw": True, "think": False}
        raw = self.read(Generated, self.client.generate(self.route("api/generate"), body, request.timeout))
        text = without_end_of_turn(raw.response, self._tokenizer.control_tokens)
        return self._reply(text, raw.thinking, raw, request)

    def _body(self, max_tokens: int) -> dict[str, Any]:
        if self._context is None:
            raise LongruleError("Ollama's context is not set: call start() before complete().")
        options = {"num_ctx": self._context, "num_predict": max_tokens, "stop": self._shown.turn_markers}
        return {
            "model": self._model.name,
            "stream": False,
            "truncate": False,
            "shift": False,
            "options": options | _DECODING,
        }

    def _with_one_bos(self, text: str, tokenizer: Tokenizer) -> str:
        ours = tokenizer.bos[0] if tokenizer.bos else ""
        if self._adds_bos:
            return text.removeprefix(ours or self._model_bos)
        return ours + text.removeprefix(ours)

    def _reply(self, text: str, thinking: str, ending: Ending, request: Request) -> Reply:
        if not ending.done:
            # Ollama breaks off a model that repeats one token 30 times. That is the model's failure, so it is scored.
            if _LOOP.search((text or thinking)[-1000:]):
                return Reply(text, "length", ending.prompt_eval_count, ending.eval_count, thinking)
            raise SampleError("rejected", "Ollama broke off the reply. Its log says why.")
        nanoseconds = ending.prompt_eval_duration
        return Reply(
            text,
            self.finish(ending.done_reason, ending.eval_count, request),
            ending.prompt_eval_count,
            ending.eval_count,
            thinking,
            cached_tokens=ending.prompt_eval_cached_count,
            first_token_seconds=None if nanoseconds is None else nanoseconds / 1e9,
            logprobs=from_steps(ending.logprobs),
        )

    def sort(self, fault: Fault) -> LongruleError | None:
        if "requires more system memory" in fault.message:
            return LongruleError(f"{fault} The context takes memory: use shorter --lengths.")
        return None
