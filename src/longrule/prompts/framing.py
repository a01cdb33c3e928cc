"""From a task's text to what the model reads: template, answer prefix and BOS."""

import re
from collections.abc import Iterable, Sequence
from functools import partial

from longrule.core.errors import UsageError
from longrule.core.options import PrefixMode, PromptStyle
from longrule.core.samples import Message, Prompt
from longrule.core.thinking import Thinking
from longrule.core.tokenizer import Tokenizer
from longrule.prompts.turn import Turn, resumed_turn, start_turn
from longrule.scoring.markers import QUESTION, learn_markers, open_thinking

UNSEEN_TEMPLATE_TOKENS = 16
"""Room left for a chat template that only the server knows."""


def _spellings(tokens: Iterable[str]) -> re.Pattern[str]:
    # <|...|> is markup to most models, also to one whose own tokenizer we do not have.
    generic = r"<\|[^\s|]{1,40}\|>"
    named = sorted(token for token in tokens if len(token.strip()) > 1 and not re.fullmatch(generic, token))
    return re.compile("|".join([generic, *map(re.escape, named)]))


def choose_prefix(asked: PrefixMode | None, thinking: Thinking, *, continues: bool = True) -> PrefixMode:
    if thinking.mode == "on":
        if asked == "assistant":
            raise UsageError(
                "--prefix assistant makes the model answer before it can think. Drop it or --reasoning."
            )
        return asked or "none"
    if asked == "assistant" and not continues:
        raise UsageError(
            "This back end cannot continue the assistant's turn, so the prefix would be lost. Use --prefix user, "
            "or the server's own scheme, such as vllm: or llamacpp:, with --tokenizer."
        )
    return asked or ("assistant" if continues else "user")


class Framing:
    def __init__(
        self,
        tokenizer: Tokenizer,
        style: PromptStyle,
        prefix: PrefixMode,
        thinking: Thinking | None = None,
        *,
        server_template: bool = False,
        recorded: str | None = None,
    ) -> None:
        """`recorded` is the `template` of a run that goes on, or whose prompts are made again. Its framing stays."""
        self.tokenizer = tokenizer
        self.style = style
        self.prefix = prefix
        self.thinking = thinking or Thinking()
        self.markers = learn_markers(tokenizer)
        self._control = _spellings(tokenizer.control_tokens)
        self._server_template = style == "chat" and (server_template or tokenizer.server_side_template)
        self._turn = Turn(self.thinking.template_variables)
        if style == "chat" and not self._server_template:
            self._turn = self._own_turn(recorded)
        self.warnings = self._turn.warnings
        known = self._turn.render(tokenizer, QUESTION) if style == "chat" and tokenizer.template else None
        self.opens_thinking = known is not None and open_thinking(known, self.markers) is not None
        """The template ends inside a thinking block, so a reply has no opening tag."""
        self.template = None if self._server_template else known
        """The chat template that we apply, rendered around `{prompt}`."""
        self.overhead = 0
        """Tokens of a template that the server applies."""
        if self._server_template:
            self.overhead = tokenizer.count(known) if known else UNSEEN_TEMPLATE_TOKENS

    def _own_turn(self, recorded: str | None) -> Turn:
        tokenizer = self.tokenizer
        if not tokenizer.template or QUESTION not in tokenizer.render(QUESTION):
            fault = (
                "a chat template that leaves out the user's message"
                if tokenizer.template
                else "no chat template"
            )
            raise UsageError(
                f"{tokenizer.name} has {fault}. For a base model, pass --prompt base; "
                "for a chat model, name a tokenizer that has its template with --tokenizer."
            )
        start = partial(
            start_turn, tokenizer, self.thinking, self.markers, prefixed=self.prefix == "assistant"
        )
        return resumed_turn(tokenizer, self.thinking, recorded, start) if recorded else start()

    def as_text(self, text: str) -> str:
        """Break each control token's spelling with a space, so that no reader of the prompt obeys it."""
        while (broken := self._control.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text)) != text:
            text = broken
        return text

    def prompt(self, body: str, answer_prefix: str) -> Prompt:
        message = body + answer_prefix if self.prefix == "user" else body
        prefix = answer_prefix if self.prefix == "assistant" else ""
        text = self._turn.render(self.tokenizer, message) if self.template else message
        return Prompt(message, prefix, text + prefix)

    def conversation(self, messages: Sequence[Message]) -> Prompt:
        """It ends with the user's turn, and has no answer prefix."""
        *history, last = messages
        if not history:
            return self.prompt(last.content, "")
        if not self.template:
            text = "\n\n".join(f"{role}: {content}" for role, content in messages)
        elif not (text := self._rendered(messages)):
            raise UsageError(
                f"The chat template of {self.tokenizer.name} cannot write a conversation. Name another with "
                "--tokenizer, or use the server's chat API, as openai:MODEL."
            )
        return Prompt(last.content, "", text, tuple(history))

    def refuses_two_user_turns(self) -> bool:
        turns = [
            Message("user", "{a}"),
            Message("user", "{b}"),
            Message("assistant", "{c}"),
            Message("user", "{d}"),
        ]
        return bool(self.tokenizer.template and not self._rendered(turns) and self._rendered(turns[1:]))

    def _rendered(self, messages: Sequence[Message]) -> str:
        """Empty if the template refuses the turns, or leaves one out."""
        text = (
            self.tokenizer.render_turns([each._asdict() for each in messages], **self._turn.variables) or ""
        )
        kept = all(each.content.strip()[-40:] in text for each in (*messages[:3], messages[-1]))
        return text + self._turn.lead if kept else ""

    def _bos(self, text: str) -> list[int]:
        bos = self.tokenizer.bos
        return [bos[1]] if bos and not self._server_template and not text.startswith(bos[0]) else []

    def ids(self, prompt: Prompt, *, quickly: bool = False) -> list[int]:
        encode = self.tokenizer.encode_quickly if quickly else self.tokenizer.encode
        return self._bos(prompt.text) + encode(prompt.text)

    def count(self, prompt: Prompt) -> int:
        if prompt.history and not self.template:
            # What an unseen template adds to each turn is left out, or a thrifty one would seem to cut.
            texts = [*(turn.content for turn in prompt.history), prompt.message]
            return sum(self.tokenizer.count_each(texts)) + self.overhead
        return len(self._bos(prompt.text)) + self.tokenizer.count(prompt.text) + self.overhead
