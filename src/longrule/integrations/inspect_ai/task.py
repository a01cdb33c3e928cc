"""`inspect eval longrule/ruler`."""

import logging
from contextlib import suppress
from typing import Any

from inspect_ai import Task, task
from inspect_ai._util.error import PrerequisiteError  # the one kind that is printed without a traceback
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import GenerateConfig, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from longrule.core.errors import LongruleError, UsageError
from longrule.core.events import Events
from longrule.core.samples import Key
from longrule.core.tokenizer import PROBE
from longrule.integrations.inspect_ai.scorer import by_length, ruler_score
from longrule.integrations.problems import Problems, keys, parse_options, refusing


@task
def ruler(
    tokenizer: str | None = None,
    lengths: Any = None,
    tasks: Any = None,
    samples: int = 100,
    seed: int = 0,
    corpus: str = "official",
    **more: Any,
) -> Task:
    """RULER, or with `suite` another of longrule's suites. The arguments are those of `longrule generate`."""
    # Inspect loads this module for every eval, so the slow import waits.
    from longrule.api.prompts import open_source

    given = {"tokenizer": tokenizer, "lengths": lengths, "tasks": tasks, "samples": samples, "seed": seed}
    with refusing(PrerequisiteError, "-T NAME=VALUE"):
        options = parse_options({"prefix": "user", "corpus": corpus, **given, **more})
        if options.prefix not in ("user", "none") or options.prompt == "base":
            raise UsageError(
                "Inspect sends one user message, so it cannot send a base prompt or begin the assistant's turn. "
                "Drop --prompt and --prefix, or use `longrule run`."
            )
        maker = open_source(options, Events())
        probe = maker.framing.tokenizer.encode(PROBE)
        with suppress(ValueError):  # there is no model yet if the task is built before `eval`
            _check_local(get_model().api, probe)
        problems, names = Problems(maker, options), list(maker.specs)
        dataset = MemoryDataset([_sample(problems, key) for key in keys(names, options)], name="longrule")
        protocol = problems.protocol()
    for warning in protocol["warnings"]:
        logging.getLogger(__name__).warning(warning)
    return Task(
        dataset=dataset,
        solver=within_budget(probe),
        scorer=ruler_score([list(pair) for pair in maker.framing.markers]),
        metrics=[by_length(names, list(options.lengths or ()))],
        config=GenerateConfig(temperature=0),
        version=protocol["version"],
        metadata={"longrule": protocol},
    )


def _sample(problems: Problems, key: Key) -> Sample:
    sample, room = problems.make(key), problems.options.room
    return Sample(
        id=f"{key.task}-{key.length}-{key.number}",
        input=sample.prompt.message,
        target=list(sample.answers),
        metadata={
            "task": key.task,
            "length": key.length,
            "index": key.number,
            "metric": problems.metric(key.task),
            "prompt_tokens": sample.tokens,
            "max_tokens": sample.budget + room,
            "reply_room": room,
            "depths": [needle.depth for needle in sample.needles],
        },
    )


@solver
def within_budget(probe: list[int]) -> Solver:
    """One reply, of at most the task's own budget."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        _check_local(get_model().api, probe)
        return await generate(state, max_tokens=state.metadata["max_tokens"])

    return solve


def _check_local(api: Any, probe: list[int]) -> None:
    """Inspect's hf provider samples by default, and keeps the checkpoint's penalties."""
    if not hasattr(api, "do_sample"):
        return
    if api.do_sample:
        raise LongruleError("RULER is greedy, but Inspect's hf models sample. Pass -M do_sample=false.")
    if api.model.generation_config.repetition_penalty not in (None, 1):
        raise LongruleError(
            "The checkpoint has a repetition penalty, which punishes copying. Pass -M generation_config=default."
        )
    if api.tokenizer.encode(PROBE, add_special_tokens=False) != probe:
        raise LongruleError(
            "The tokenizer is not the model's, so the lengths would be wrong. Check -T tokenizer."
        )
