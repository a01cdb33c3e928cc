"""Data and configs for OpenCompass, which then needs nothing of ours installed."""

import json
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from pprint import pformat
from typing import Any

from longrule.api.prompts import open_source
from longrule.core.errors import UsageError
from longrule.core.events import Events
from longrule.core.files import replacing, write_text
from longrule.core.lengths import format_length
from longrule.core.options import GenerateOptions
from longrule.core.samples import Key
from longrule.integrations.problems import Problems, parse_options
from longrule.prompts.source import SampleSource
from longrule.tasks.suites import lengths_of

NAME = "longrule_gen"
_EVALUATORS = {"all": "ruler_niah.RulerNiahEvaluator", "any": "ruler_qa.RulerQaEvaluator"}
_EVALUATORS["words"] = _EVALUATORS["any"]  # the nearest that it has
# OpenCompass replaces {COLUMN} wherever it stands, in a haystack too, so the names are unusual.
_PROMPT, _ANSWERS = "longrule_prompt", "longrule_answers"


def export(options: GenerateOptions, folder: Path, events: Events) -> list[Path]:
    """`folder` becomes a --config-dir. Returns the files that were written."""
    options = parse_options(options.model_dump() | {"prefix": options.prefix or "user"})
    if options.prefix == "assistant":
        raise UsageError("OpenCompass sends one user message. Use --prefix user or --prefix none.")
    maker = open_source(options, events)
    _check_metrics(maker)
    problems, lengths = Problems(maker, options), lengths_of(options)
    paths, datasets = [], []
    made, tokens, total = 0, 0, sum(lengths) * len(maker.specs) * options.samples
    for length, task in product(lengths, maker.specs):
        # OpenCompass takes a relative path for the name of something to download.
        paths.append(path := folder.resolve() / "data" / f"{_label(length, task)}.jsonl")
        with replacing(path) as file:
            for index in range(options.samples):
                sample = problems.make(Key(task, length, index))
                row = {_PROMPT: sample.prompt.message, _ANSWERS: sample.answers}
                file.write(json.dumps(row).encode() + b"\n")
                made, tokens = made + 1, tokens + length
                events.progress(made, tokens, total - tokens)
        datasets.append(_dataset(problems, task, length, path))
    protocol = problems.protocol()
    files = {
        f"datasets/{NAME}.py": _config("longrule_datasets", datasets),
        f"summarizers/{NAME}.py": _config("summarizer", _summarizer(list(maker.specs), lengths)),
        "longrule.json": json.dumps(protocol, indent=2) + "\n",
    }
    for name, text in files.items():
        write_text(folder / name, text)
    for warning in protocol["warnings"]:
        events.warn(warning)
    need = max(lengths) + options.room
    events.warn(
        f"OpenCompass cuts prompts to the model's max_seq_len without a word. Set that to {need} or more, "
        "and make the model greedy."
    )
    return [*paths, *(folder.resolve() / name for name in files)]


def _check_metrics(maker: SampleSource) -> None:
    if strict := [name for name in maker.specs if maker.task(name).metric not in _EVALUATORS]:
        raise UsageError(
            f"OpenCompass has no metric for {', '.join(strict)}. Choose other --tasks, or use lm-eval or Inspect."
        )


def _label(length: int, task: str = "") -> str:
    return "_".join(filter(None, ("longrule", task, format_length(length).lower())))


def _config(name: str, value: Any) -> str:
    return f"# Written by `longrule harness opencompass`.\n{name} = {pformat(value, sort_dicts=False)}\n"


def _dataset(problems: Problems, task: str, length: int, path: Path) -> dict[str, Any]:
    template: Any = f"{{{_PROMPT}}}"
    if problems.options.prompt == "chat":
        template = {"round": [{"role": "HUMAN", "prompt": template}]}
    budget = problems.maker.budget(task, length) + problems.options.room
    return {
        "abbr": _label(length, task),
        "type": "opencompass.datasets.custom.CustomDataset",
        "path": str(path),
        "reader_cfg": {"input_columns": [_PROMPT], "output_column": _ANSWERS},
        "infer_cfg": {
            "prompt_template": {"type": "PromptTemplate", "template": template},
            "retriever": {"type": "ZeroRetriever"},
            "inferencer": {"type": "GenInferencer", "max_out_len": budget},
        },
        "eval_cfg": {
            "evaluator": {"type": f"opencompass.datasets.ruler.{_EVALUATORS[problems.metric(task)]}"}
        },
    }


def _summarizer(tasks: Sequence[str], lengths: Sequence[int]) -> dict[str, Any]:
    by_length = {_label(length): [_label(length, task) for task in tasks] for length in lengths}
    cells = [cell for row in by_length.values() for cell in row]
    groups = {"longrule_avg": cells, **by_length}
    return {
        "dataset_abbrs": [*groups, *cells],
        "summary_groups": [{"name": name, "subsets": subsets} for name, subsets in groups.items()],
    }
