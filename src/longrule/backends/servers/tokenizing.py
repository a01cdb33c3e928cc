"""vLLM and SGLang, which can tokenize and frame a prompt for us."""

from collections.abc import Callable
from typing import Any, ClassVar

from pydantic import BaseModel, NonNegativeInt

from longrule.backends.servers.completions import CompletionsBackend
from longrule.backends.servers.completions_tokenizer import CompletionsTokenizer
from longrule.backends.servers.served_tokenizer import Messages
from longrule.core.errors import LongruleError, UsageError
from longrule.core.tokenizer import Tokenizer

_SECONDS = 300
_OTHER_TEMPLATE = (
    "The server's chat template differs from that of {name}, which is used because {reason}. "
    "To measure the server's, {fix}."
)
_OWN_TEMPLATE = (
    "The server's chat template is used. For the model's own, which differs, pass --tokenizer {name}."
)


class _Answer(BaseModel):
    """Of either route."""

    tokens: list[NonNegativeInt] | None = None
    prompt: str | None = None
    text: str | None = None


class TokenizingBackend(CompletionsBackend):
    scheme: ClassVar[str]
    tokenize_under: ClassVar[str] = ""
    """The path of the two routes."""
    detokenize_fields: ClassVar[dict[str, Any]] = {}

    def tokenize(self, text: str, *, add_special: bool = False) -> list[int] | None:
        return self._ask("tokenize", prompt=text, add_special_tokens=add_special).tokens

    def tokenize_chat(self, messages: Messages, variables: dict[str, Any]) -> list[int] | None:
        # SGLang refuses the field for a template that is not Jinja, so it is left out where it can be.
        closed = {"add_generation_prompt": False} if len(messages) > 1 else {}
        return self._ask("tokenize", messages=messages, chat_template_kwargs=variables, **closed).tokens

    def detokenize(self, ids: list[int]) -> str | None:
        answer = self._ask("detokenize", tokens=ids, **self.detokenize_fields)
        return answer.text if answer.prompt is None else answer.prompt

    def _ask(self, path: str, **body: Any) -> _Answer:
        route, seconds = self.route(self.tokenize_under + path), self.options.timeout or _SECONDS
        return self.read(
            _Answer, self.client.post(route, {"model": self.name, **body}, seconds, optional=True)
        )

    def choose_tokenizer(
        self, named: Callable[[], Tokenizer], warn: Callable[[str], None], *, resumed: bool
    ) -> Tokenizer:
        """Files are faster and outlast the server, so they serve wherever they make the server's own prompts."""
        served = CompletionsTokenizer(f"{self.scheme}:{self.name}", self)
        if self.options.tokenizer:
            files = named()
            self._warn_of_template(served, files, warn, "--tokenizer names it", "drop --tokenizer")
            return files
        try:
            files = named()
            if self.options.uses_workers and not self._can_tokenize():
                return files
            self.use_tokenizer(files)
            if resumed:
                self._warn_of_template(served, files, warn, "the run began with it", "choose another --out")
            if resumed or self._frames_alike(served, files):
                return files
            if files.template is not None:
                warn(_OWN_TEMPLATE.format(name=files.name))
        except UsageError:
            if not self.tokenize("a"):
                raise
        return served.learn()

    def _can_tokenize(self) -> bool:
        """The server may be within reach of the workers alone."""
        try:
            return bool(self.tokenize("a"))
        except LongruleError:
            return False

    def _frames_alike(self, served: CompletionsTokenizer, files: Tokenizer) -> bool:
        if self.options.prompt == "base" or self.options.from_dir:
            return True
        return served.frames_as(files, self.options.thinking.template_variables)

    def _warn_of_template(
        self,
        served: CompletionsTokenizer,
        files: Tokenizer,
        warn: Callable[[str], None],
        reason: str,
        fix: str,
    ) -> None:
        try:
            alike = files.template is None or self._frames_alike(served, files)
        except LongruleError:
            return  # the run does not need the server's template
        if not alike:
            warn(_OTHER_TEMPLATE.format(name=files.name, reason=reason, fix=fix))
