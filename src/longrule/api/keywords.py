"""The options of the Python functions, as types for editors and mypy. A test holds them to core/options.py."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, SupportsIndex, TypedDict

from longrule.core.options import PrefixMode, PromptStyle, Rule

PathLike = str | Path
Texts = str | Iterable[str]
Size = int | str
"""As 4096 or "4k"."""


class GenerateKeywords(TypedDict, total=False):
    suite: str
    tasks: Texts | None
    tasks_file: PathLike | None
    set: Texts | Mapping[str, Any] | None
    lengths: Size | Iterable[str | SupportsIndex] | None
    samples: int
    share: int
    seed: int
    prompt: PromptStyle
    prefix: PrefixMode | None
    corpus: Literal["official", "builtin"]
    data_dir: PathLike | None
    haystack: PathLike | None
    qa: PathLike | None
    revision: str | None
    trust_remote_code: bool
    reasoning: int | str | None
    no_reasoning: bool
    reply_room: int


class RunKeywords(GenerateKeywords, total=False):
    out: PathLike | None
    label: str | None
    same_model: bool
    no_report: bool
    from_dir: PathLike | None
    no_context: bool
    judge: str | None
    rule: Rule | None
    threshold: float | None
    dtype: Literal["auto", "float32", "bfloat16", "float16"]
    device_map: str | None
    attention: str | None
    yarn: float | None
    yarn_original: int | None
    fast_path: Literal["auto", "on", "off"]
    beyond_window: bool
    option: Texts | None
    base_url: Texts | None
    api_key_env: str | None
    header: Texts | None
    extra_body: str | dict[str, Any] | None
    window: Size | None
    concurrency: int | None
    tokens_in_flight: Size | None
    requests_per_minute: float | None
    tokens_per_minute: Size | None
    retries: int
    timeout: float | str | None
    price: str | Iterable[float] | None
    long_price: str | None
    max_cost: float | None
    max_tokens: Size | None
    max_time: float | str | None
    batch: bool
    yes: bool
    no_first_check: bool
    workers: int | None
    ray: str | None
    gpus_per_worker: int | None
    shard: str | None


class GateKeywords(RunKeywords, total=False):
    margin: float
    tolerance: float
    fail_fast: bool


class NiahKeywords(RunKeywords, total=False):
    depths: str | Iterable[float] | None
    depth_steps: int
    spacing: Literal["linear", "sigmoid"]
    repeats: int | None
    needles: int
    needle: Texts | None
    question: str | None
    answer: Texts | None


class SweepKeywords(RunKeywords, total=False):
    vary: Texts | None
    preset: Literal["paper"] | None
