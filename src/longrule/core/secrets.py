"""What may be shown or stored of the user's settings: values known to be harmless, and a hash of each other one."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from typing import Any
from urllib.parse import unquote, urlsplit

from longrule.core.options import RunOptions

HIDDEN = "[hidden]"
"""In place of a value of which no hash is kept."""
HASH = re.compile(r"hidden-[0-9a-f]{4}")

_FIELDS = re.compile(
    # Objects that hold settings
    r"extrabody|options|chattemplatekwargs|generationconfig|samplingparams|thinking(config)?|reasoning|provider"
    r"|outputconfig|promptcacheoptions|cachecontrol|safetysettings|responseformat|logitbias|maxprice|plugins"
    # Decoding and thinking
    r"|seed|topk|stop(sequences|tokenids)?|samplers|(max|min|budget)\w*tokens|num(ctx|batch|keep|predict)|repeatlastn"
    r"|(thinking|reasoning)(budget|level|effort|format)|think|effort|verbosity|display|type|mode|responsemimetype"
    # Routing and loading
    r"|models?|only|order|ignore|sort|route|transforms|datacollection|servicetier|keepalive|ttl|category|threshold"
    r"|quant(izations?)?|precision|(kvcache)?dtype|device(map)?|attention|fastpath|yarnoriginal"
    # Headers and queries
    r"|apiversion|anthropic(version|beta)|openaibeta|accept|contenttype|useragent"
)
_ROUTES = re.compile(
    r"|v[0-9]{1,2}((alpha|beta)[0-9]?)?|api|openai|anthropic|gemini|google|azure|ollama|vllm|sglang|inference|proxy"
    r"|compatible-mode|engines|deployments|models|endpoints|chat|completions?|messages|responses|count_tokens|generate"
    r"|(de)?tokenize|apply-template|props|slots|health|version|show|tags|ps|(get_)?(server|model)_info"
)
_WORDS = ("context-compression",)
"""Harmless under any name."""
_UNLIKE_A_SETTING = re.compile(r"://|@|[A-Za-z0-9]{24}|.{81}", re.DOTALL)

Hide = Callable[[Any], str]


@cache
def is_hidden(text: str) -> bool:
    return HIDDEN in text or bool(HASH.search(text))


@cache
def _digest(text: str) -> str:
    # Slow, so that guesses are dear, and short, so that many guesses fit. It must never change: folders hold it.
    return hashlib.scrypt(text.encode(), salt=b"longrule", n=2**14, r=8, p=1, dklen=2).hex()


def _hashed(value: Any) -> str:
    """What is hidden already stays as it is, so that stored settings can be made public again."""
    if isinstance(value, str) and HASH.fullmatch(value):
        return value
    text = json.dumps(value, sort_keys=True)
    return HIDDEN if json.dumps(HIDDEN) in text else f"hidden-{_digest(text)}"


def _public(value: Any, hide: Hide) -> Any:
    """Of a field that is known to hold a setting."""
    if isinstance(value, dict):
        return {name: _field(name, item, hide) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_public(item, hide) for item in value]
    return hide(value) if isinstance(value, str) and _UNLIKE_A_SETTING.search(value) else value


def _field(name: object, value: Any, hide: Hide) -> Any:
    if _FIELDS.fullmatch(re.sub("[_-]", "", str(name).lower())):
        return _public(value, hide)
    # No hash could protect a switch or a small number.
    small = re.fullmatch(r"|none|true|false|-?[0-9]{1,3}(\.[0-9]+)?(e-[0-9]+)?", str(value).lower())
    return value if small or value in _WORDS else hide(value)


def public_fields(value: Any, hide: Hide = _hashed) -> Any:
    return _public(value, hide)


def _pair(line: str, mark: str, hide: Hide) -> str:
    name, found, value = line.partition(mark)
    return f"{name}{mark}{_field(name, value, hide)}" if found else hide(line)


def public_url(url: str, hide: Hide = _hashed) -> str:
    """The one way to show or store an address. It is the same on every machine, and leaves a password out."""
    try:
        parts = urlsplit(url.strip())
        if not parts.hostname or parts.port == 0:
            return hide(url)
    except ValueError:
        return hide(url)
    steps = parts.path.split("/")
    path = (
        step
        if _ROUTES.fullmatch(step)
        else _public(step, hide)
        if before in ("models", "deployments")
        else hide(unquote(step))
        for before, step in zip(["", *steps], steps, strict=False)
    )
    user = f"{hide(unquote(parts.username))}@" if parts.username else ""
    query = "&".join(_pair(unquote(pair), "=", hide) for pair in parts.query.split("&") if pair)
    host = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=user + host, path="/".join(path), query=query, fragment="").geturl()


def _header(line: str, hide: Hide) -> str:
    name, _, value = map(str.strip, line.partition(":"))
    if name.lower().endswith("authorization"):
        return f"{name}: {HIDDEN}"  # it may hold a password, which even a hash would help to guess
    return _pair(f"{name}: {value}" if ":" in line else line, ": ", hide)


def public_settings(options: Mapping[str, Any], hide: Hide = _hashed) -> dict[str, Any]:
    """Of options as JSON, whether given now or read from a folder."""
    rules: dict[str, Callable[[Any], Any]] = {
        "base_url": lambda urls: [public_url(url, hide) for url in urls],
        "header": lambda lines: [_header(line, hide) for line in lines],
        "option": lambda lines: [_pair(line, "=", hide) for line in lines],
        "extra_body": lambda body: _public(body, hide),
        "judge": lambda given: f"{given.partition(' --')[0]} --{HIDDEN}" if " --" in given else given,
        "ray": lambda address: public_url(address, hide) if "://" in address else address,
    }
    return {name: rules[name](value) if value and name in rules else value for name, value in options.items()}


def public_options(options: RunOptions) -> dict[str, Any]:
    """The options as run.json may hold them."""
    given = options.model_dump(mode="json", exclude={"out", "dry_run", "no_report"})
    return public_settings(given | {"extra_body": options.extra_body and json.loads(options.extra_body)})


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _texts([*value.values(), *(name for name in value if re.search("[0-9]", name))])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value is not None and not isinstance(value, bool):
        # A secret may be quoted without what surrounds it: a scheme, a cookie's name, an address.
        yield from (text := str(value), *re.findall(r"(?:^\w+ |[=/:])([^\s=/:;&@]{6,}=*)(?=$|[/;&@])", text))


def private_texts(options: Mapping[str, Any]) -> set[str]:
    """What `public_settings` hides. Texts of under four characters are left, as any message may hold them."""
    found: set[str] = set()

    def note(value: Any) -> str:
        found.update(_texts(value))
        return HIDDEN

    public_settings(options, note)
    return {text for text in found if len(text) >= 4 and text != HIDDEN and not HASH.fullmatch(text)}


def _spellings(character: str) -> str:
    """As it is, and escaped for JSON, Python, an address or HTML, also several times over."""
    if character.isascii() and character.isalnum():
        return character
    code, escaped = ord(character), json.dumps(character)[1:-1].replace("\\", "", 1)
    percent = "".join(f"%(?:25){{0,2}}{byte:02x}" for byte in character.encode(errors="replace"))
    names = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}
    forms = [
        rf"\\{{0,7}}{re.escape(character)}",
        rf"\\{{1,4}}(?:u{code:04x}|x{code:02x}|{re.escape(escaped)})",
        percent,
        rf"&(?:#0*{code}|#x0*{code:x}|{names.get(character, '#')});",
    ]
    return f"(?i:{'|'.join([*forms, '[+]'] if character == ' ' else forms)})"


def scrub(text: str, secrets: Iterable[str]) -> str:
    """Hide these wherever another's text quotes them. A short one is hidden only as a whole word."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = _pattern(secret).sub(HIDDEN, text)
    return text


@lru_cache(256)
def _pattern(secret: str) -> re.Pattern[str]:
    pattern = "".join(map(_spellings, secret))
    return re.compile(pattern if len(secret) >= 8 else rf"(?:(?<!\w)|(?<=%[0-9A-Fa-f]{{2}})){pattern}(?!\w)")
