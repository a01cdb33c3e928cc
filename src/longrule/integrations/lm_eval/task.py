"""One of our tasks, at every length, as an lm-eval task."""

import inspect
import logging
from collections.abc import Mapping
from functools import lru_cache
from statistics import fmean
from typing import Any, ClassVar

from lm_eval.api.instance import Instance
from lm_eval.api.model import LM, CachingLM
from lm_eval.api.task import ConfigurableTask

from longrule import scoring
from longrule.api.models import as_tokenizer
from longrule.api.prompts import open_source
from longrule.core.backend import Reply
from longrule.core.events import Events
from longrule.core.options import GenerateOptions, HubOptions
from longrule.core.samples import Key
from longrule.core.tokenizer import Tokenizer
from longrule.integrations.lm_eval import checks
from longrule.integrations.lm_eval.checks import Refusal
from longrule.integrations.lm_eval.settings import SPELLING, read_options
from longrule.integrations.problems import Problems, keys, refusing
from longrule.scoring.answer import Asked, read_reply

_log = logging.getLogger("lm_eval.longrule")
Doc = dict[str, Any]


class _Docs(list[Doc]):
    """In place of a `datasets.Dataset`, whose rows could not be filled in later."""

    features: ClassVar[dict[str, None]] = dict.fromkeys(("task", "max_length", "index", "outputs"))


class LongruleTask(ConfigurableTask):
    """A doc starts as a key. Its prompt is made once the model, and so the tokenizer, is known."""

    def __init__(self, config: dict[str, Any]) -> None:
        self._name = config["task"].removeprefix("longrule_")
        self._metadata = dict(config.get("metadata") or {})
        with refusing(Refusal, SPELLING):
            self._options = read_options(self._name, self._metadata)
        # Only lengths that are run have a metric, so there are no placeholders.
        metrics: list[Doc] = [{"metric": str(n), "aggregation": "mean"} for n in self._options.lengths or ()]
        # Lengths share their needles, so lm-eval's standard error would be too small. It gives fmean none.
        metrics.append({"metric": "avg", "aggregation": fmean})
        super().__init__(
            config={
                **{name: value for name, value in config.items() if name != "class"},
                "output_type": "generate_until",
                "test_split": "test",
                "num_fewshot": 0,
                "generation_kwargs": dict(checks.GREEDY),
                "process_results": "LongruleTask.process_results",
                "metric_list": [{**metric, "higher_is_better": True} for metric in metrics],
            }
        )

    def download(self, *_: Any, **__: Any) -> None:
        docs = (
            {"task": task, "max_length": length, "index": index, "outputs": []}
            for task, length, index in keys([self._name], self._options)
        )
        self.dataset = {"test": _Docs(docs)}

    def doc_to_text(self, *_: Any) -> str:
        return ""

    def doc_to_target(self, doc: Doc, *_: Any) -> Any:
        return doc["outputs"]

    def build_all_requests(self, **flags: Any) -> None:
        model, options = _model(), self._options
        checks.check_flags(options, flags)
        checks.check_decoding(self.config.generation_kwargs)
        checks.check_window(model, options)
        self._as_messages = options.prompt == "chat" and checks.takes_messages(model)
        # A checkpoint's own penalty punishes copying, which is what the tasks ask for.
        local = hasattr(getattr(model, "model", None), "generation_config")
        self._neutral = {"repetition_penalty": 1.0} if local else {}
        with refusing(Refusal, SPELLING):
            self._problems = self._prepare(model)
            # lm-eval's cache key holds neither lengths nor seed, so it would hand back other prompts.
            super().build_all_requests(**flags | {"cache_requests": False})
            protocol = self._problems.protocol()
        self.VERSION = protocol["tasks"][self._name]["version"]
        self.config.metadata = {**self._metadata, "longrule": protocol}
        for warning in protocol["warnings"]:
            _log.warning("%s: %s", self.config.task, warning)

    def _prepare(self, model: Any) -> Problems:
        options = self._options
        if self._as_messages:
            if options.prefix == "assistant":
                raise Refusal('A chat API cannot continue the assistant\'s turn. Use "prefix": "user".')
            options = options.model_copy(update={"prefix": options.prefix or "user"})
        maker = open_source(options, Events(), _tokenizer(model, options, self._metadata))
        if not self._as_messages:
            if options.prompt == "chat":
                checks.check_template(model, maker.framing)
            checks.check_tokens(model, maker.framing)
        return Problems(maker, options)

    def fewshot_context(self, doc: Doc, *_: Any, chat_template: Any = None, **__: Any) -> Any:
        sample = self._problems.make(_key(doc))
        doc.update(
            outputs=list(sample.answers),
            length=sample.tokens + sample.budget,
            answer_prefix=sample.prompt.prefix,
            max_new_tokens=sample.budget + self._options.room,
        )
        if self._as_messages:
            return chat_template([{"role": "user", "content": sample.prompt.message}])
        return sample.prompt.text

    def construct_requests(self, doc: Doc, ctx: Any, metadata: Any, **_: Any) -> Any:
        # lm-eval appends to `until`, so each request has its own.
        ours = {"until": [], "max_gen_toks": doc["max_new_tokens"], **self._neutral}
        arguments = (ctx, self.config.generation_kwargs | ours)
        return Instance("generate_until", doc=doc, arguments=arguments, idx=0, metadata=metadata)

    def process_results(self, doc: Doc, results: list[str]) -> dict[str, float]:
        (reply,) = results
        # Only a reply this long is worth making the prompt again.
        body = self._problems.make(_key(doc)).body if len(reply) > doc["max_length"] / 2 else ""
        asked = Asked(body, prefix=doc["answer_prefix"], markers=self._problems.maker.framing.markers)
        if (answer := read_reply(Reply(reply), asked)).fault:
            raise Refusal(answer.fault.message)
        with refusing(Refusal, SPELLING):
            score = 100 * scoring.score(self._problems.metric(self._name), answer.text, doc["outputs"])
        return {str(doc["max_length"]): score, "avg": score}


def _key(doc: Doc) -> Key:
    return Key(doc["task"], doc["max_length"], doc["index"])


def _model() -> Any:
    """lm-eval never shows a task the model, and the checks need it. The caller, `evaluate`, has it."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if isinstance(model := frame.f_locals.get("lm"), LM | CachingLM):
            return model.lm if isinstance(model, CachingLM) else model
    raise Refusal(
        "The model cannot be seen, so nothing shows that its prompts stay whole. "
        "Use the lm-eval command, `simple_evaluate` or `evaluate`, of lm-eval 0.4.13."
    )


_loaded = lru_cache(maxsize=1)(as_tokenizer)


def _tokenizer(model: Any, options: GenerateOptions, metadata: Mapping[str, Any]) -> Tokenizer:
    own = getattr(model, "tokenizer", None)
    given = options.tokenizer or (own if hasattr(own, "apply_chat_template") else metadata.get("tokenizer"))
    if given is None:
        raise Refusal(
            "Lengths are counted in the model's own tokens, and this model has no tokenizer. "
            """Name it with --metadata '{"longrule": {"tokenizer": "NAME"}}'."""
        )
    return _loaded(given, HubOptions(revision=options.revision, trust_remote_code=options.trust_remote_code))
