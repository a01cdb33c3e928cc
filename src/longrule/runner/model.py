"""A model, connected once: its back end, its facts, how it is prompted, and its price."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from longrule.backends.balanced import BalancedBackend
from longrule.core import registry
from longrule.core.backend import LOADING_OPTIONS, SERVER_OPTIONS, Backend, ModelInfo, parse_settings
from longrule.core.errors import UsageError, unknown
from longrule.core.options import HubOptions, RunOptions, flag
from longrule.core.records import Protocol
from longrule.core.secrets import public_fields
from longrule.core.tokenizer import SERVED, Tokenizer
from longrule.prompts.choice import asked_prefix
from longrule.prompts.framing import Framing, choose_prefix
from longrule.runner.choices import Choices
from longrule.runner.prices import Pricer, find_pricer
from longrule.runner.retries import with_retries
from longrule.tokenizers import load_tokenizer

_USUALLY_ACCEPTED = ("dtype", "device_map", "attention", *SERVER_OPTIONS)
_SETUP_RETRIES = 3
"""Few, so that a wrong address is reported in seconds."""
_NO_BOS = (
    "The prompts lack the model's BOS token, as when this folder began, which may lower the scores. "
    "A new run adds it: choose another --out."
)
# A null removes the field. A server then uses no additive penalty, but may sample or penalise repeats.
_GREEDY: dict[str, tuple[int | None, ...]] = {
    "temperature": (0,),
    "frequencypenalty": (0, None),
    "presencepenalty": (0, None),
    "repeatpenalty": (1,),
    "repetitionpenalty": (1,),
}


class ModelSpec(NamedTuple):
    """A model that has not been asked anything yet."""

    scheme: str
    backend: Backend
    tokenizer: Tokenizer | None = None
    """One that the caller has loaded."""

    @property
    def name(self) -> str:
        return f"{self.scheme}:{self.backend.name}"


@dataclass(frozen=True)
class Model:
    name: str
    backend: Backend
    info: ModelInfo
    framing: Framing
    pricer: Pricer | None
    own_price: bool
    """The user gave it, so it wins over what a service says that it bills."""
    reply_room: int
    room_is_set: bool
    """By the user. Otherwise it is the folder's, or what the first check finds."""
    limit: int | None
    """The window, unless the user runs past it."""
    choices: Choices | None = None
    """Of a back end that negotiates."""

    @property
    def room(self) -> int:
        """Reply tokens beyond a task's own budget. They come on top of the length."""
        return self.framing.thinking.tokens + self.reply_room


def split_model(model: str) -> tuple[str, str]:
    """The scheme and the name. `hf` is the default scheme."""
    scheme, colon, name = model.partition(":")
    if not colon or len(scheme) == 1 or Path(model).exists():
        scheme, name = "hf", model
    if scheme not in registry.names("backends"):
        raise unknown("back end", scheme, registry.names("backends"))
    if not name:
        raise UsageError(f"Name the model after the scheme, as {scheme}:NAME.")
    return scheme, name


def named_model(model: str, options: RunOptions) -> ModelSpec:
    scheme, name = split_model(model)
    kind = registry.load("backends", scheme)
    several = len(options.base_url or ()) > 1
    return ModelSpec(scheme, BalancedBackend(kind, name, options) if several else kind(name, options))


def connect(
    spec: ModelSpec,
    options: RunOptions,
    describe: Callable[[], ModelInfo] | None = None,
    *,
    begun: Protocol | None = None,
) -> Model:
    """`describe` asks another process, whose back end will answer. `begun` is of the run that goes on."""
    backend, retries = spec.backend, min(options.retries, _SETUP_RETRIES)
    accepted = _USUALLY_ACCEPTED if backend.accepts is None else backend.accepts
    # A user who passes --yarn to a server must not believe that it was applied.
    options.refuse(
        (name for name in (*LOADING_OPTIONS, *SERVER_OPTIONS) if name not in accepted),
        f"{{flag}} has no effect on {spec.scheme}: models. {backend.elsewhere}, or drop it.",
    )
    own = parse_settings(backend.settings_type, options).model_dump(mode="json", exclude_defaults=True)
    info = _with_options(with_retries(describe or backend.describe, retries), spec, options, own)
    warnings: list[str] = []
    from_files = begun is not None and not begun.tokenizer_sha256.startswith(SERVED)

    def frame() -> Framing:
        prefix = choose_prefix(asked_prefix(options), options.thinking, continues=info.continues)
        tokenizer = _tokenizer(spec, info, options, warnings.append, resumed=from_files)
        if begun and (earlier := tokenizer.as_recorded(begun.tokenizer_sha256)) is not tokenizer:
            tokenizer = earlier
            warnings.append(_NO_BOS)
        if describe is None:
            backend.use_tokenizer(tokenizer)
        served = info.takes == "messages"
        # Prompt files are sent as they are, wherever that is possible.
        style = "base" if options.from_dir and not served else options.prompt
        recorded = begun.template if begun else None
        return Framing(tokenizer, style, prefix, options.thinking, server_template=served, recorded=recorded)

    framing = with_retries(frame, retries)
    pricer = find_pricer(backend.name, info.provider, options.price, options.long_price, options.tier)
    limit = None if options.beyond_window else info.window
    return Model(
        spec.name,
        backend,
        replace(info, warnings=(*info.warnings, *dict.fromkeys(warnings))),
        framing,
        pricer,
        bool(options.price),
        options.reply_room,
        "reply_room" in options.model_fields_set,
        limit,
    )


def choose(spec: ModelSpec, options: RunOptions, kept: dict[str, Any] | None) -> Choices | None:
    """`kept` is what was chosen for the replies that the folder has, if it has any."""
    if not spec.backend.negotiates:
        return None
    if kept is not None:
        return Choices.kept(options, kept)
    return with_retries(lambda: Choices.first(options, spec.backend), min(options.retries, _SETUP_RETRIES))


def with_choices(model: Model, choices: Choices) -> Model:
    """For a model that was connected with their options."""
    options, room = choices.options, model.reply_room + choices.reply_room
    info = replace(
        model.info, warnings=(*choices.notes(options.thinking.tokens + room), *model.info.warnings)
    )
    tier = options.tier or choices.chosen.get("tier")
    pricer = find_pricer(model.backend.name, info.provider, options.price, options.long_price, tier)
    return replace(model, info=info, pricer=pricer, reply_room=room, choices=choices)


def _with_options(info: ModelInfo, spec: ModelSpec, options: RunOptions, own: dict[str, Any]) -> ModelInfo:
    if options.window:
        info = replace(info, window=min(options.window, info.window or options.window))
    if options.extra_body:
        body = json.loads(options.extra_body)
        decoding = info.decoding | {"extra_body": public_fields(body)}
        info = replace(info, decoding=decoding | {"greedy": False} if any(_sampling(body)) else decoding)
    if spec.scheme not in registry.names("backends") or registry.is_built_in("backends", spec.scheme):
        return info
    # A plugin may not record what it was given, and a resumed run must not mix two settings.
    loading = options.changed(LOADING_OPTIONS)
    given = options.model_dump(include={*loading}) | own
    if spec.backend.accepts is None and loading:
        doubt = f"{spec.scheme}: does not say whether it applies {', '.join(map(flag, loading))}."
        info = replace(info, warnings=(*info.warnings, doubt))
    return replace(info, build=public_fields(given) | info.build)


def _sampling(body: dict[str, Any]) -> Iterator[bool]:
    for name, value in body.items():
        if isinstance(value, dict):
            yield from _sampling(value)
        else:
            yield value not in _GREEDY.get(name.lower().replace("_", ""), (value,))


def _tokenizer(
    spec: ModelSpec, info: ModelInfo, options: RunOptions, warn: Callable[[str], None], *, resumed: bool
) -> Tokenizer:
    named = partial(_named_tokenizer, spec.backend, info, options)
    tokenizer = spec.tokenizer or spec.backend.choose_tokenizer(named, warn, resumed=resumed)
    if (
        tokenizer.server_side_template
        and info.takes != "messages"
        and not (info.simulated or (spec.tokenizer and info.takes == "text"))
    ):
        raise UsageError(
            f"{tokenizer.name} is not this model's tokenizer. Give --tokenizer its Hugging Face name or folder."
        )
    return tokenizer


def _named_tokenizer(backend: Backend, info: ModelInfo, options: RunOptions) -> Tokenizer:
    name = options.tokenizer or info.tokenizer
    if name is None and (served := backend.tokenizer()):
        return served
    name = name or (info.stand_in if info.takes == "messages" else None)
    if name is None:
        raise UsageError(
            f"The server does not tell which tokenizer {backend.name} has. "
            "Pass --tokenizer with its Hugging Face name or folder."
        )
    # The revision is the model's, and means nothing to a tokenizer from elsewhere.
    revision = info.build.get("revision", options.revision) if name == info.tokenizer or info.remote else None
    return load_tokenizer(name, HubOptions(revision=revision, trust_remote_code=options.trust_remote_code))
