"""Samples that come from files, and are sent as they are."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from longrule.core.errors import UsageError
from longrule.core.lengths import format_length
from longrule.core.options import PrefixMode, PromptStyle
from longrule.core.records import CorpusEntry, TaskEntry
from longrule.core.samples import WORDS, Key, Needle, Sample, Span
from longrule.interop import fields
from longrule.interop.prompt_files import PromptFiles
from longrule.interop.task_file import no_corpora
from longrule.prompts.framing import Framing
from longrule.prompts.source import SampleSource
from longrule.tasks import wording

_AROUND_CONTEXT = {
    "niah": (wording.NIAH_ONE_HEAD[-13:], wording.NIAH_ONE_TAIL[:6]),
    "variable_tracking": (wording.VT_HEAD, wording.VT_TAIL[:11]),
    "common_words_extraction": (wording.CWE_HEAD, wording.CWE_TAIL[:11]),
    "freq_words_extraction": (wording.FWE_HEAD, wording.FWE_TAIL[:11]),
    "qa": (wording.QA_HEAD, wording.QA_TAIL[:40]),
}
_NEEDLE_START = wording.NEEDLE.partition("{")[0]
_TRIAL_SAMPLES = 3
_PLAUSIBLE = (0.4, 1.5)
"""Of the length. The files may be made for another tokenizer."""
_USUAL = (0.8, 1.02)
_QA_FILL = 0.6
"""Scales the lower bounds: NVIDIA's QA prompts may fill only half."""


class FileSamples(SampleSource):
    def __init__(self, files: PromptFiles, framing: Framing) -> None:
        super().__init__(list(files.specs.values()), no_corpora(), framing)
        self.files, self.lengths = files, files.lengths
        firsts = {cell: files.prompt(Key(*cell, 0)) for cell in files.cells}
        self._templated = {
            cell: p.body[:2000] + p.body[-400:] for cell, p in firsts.items() if fields.has_template(p.body)
        }
        self._without_prefix = [fields.has_prefix_in_turn(p.body) for p in firsts.values() if not p.prefix]
        self._warnings: list[str] = []

    @property
    def has_template(self) -> bool:
        return bool(self._templated)

    @property
    def style(self) -> PromptStyle:
        return "chat" if self._templated else self.framing.style

    @property
    def prefix(self) -> PrefixMode:
        if self._without_prefix:
            return "user" if all(self._without_prefix) else "none"
        return self.framing.prefix

    def solve(self, sample: Sample) -> list[str] | None:
        """A solver knows only our own prompts, so a simulated model gets the file's answers."""
        metric = self.task(sample.key.task).metric
        if metric == "ruler2_choice":
            return [f"Answer: {sample.answers[0]}"]
        return list(sample.answers[:1] if metric in ("any", WORDS) else sample.answers)

    def count(self, name: str, length: int, asked: int | None, usual: int) -> int:
        file = self.files.cells.get((name, length))
        return len(file.places[:asked]) if file else 0

    def make(self, key: Key, scale: float | None = None) -> Sample:
        body, prefix, answers = self.files.prompt(key)
        prompt, family = self.framing.prompt(body, prefix), self.specs[key.task].family
        context = _context(body, family)
        return Sample(
            key=key,
            body=body,
            context=context,
            prompt=prompt,
            tokens=self.framing.count(prompt),
            budget=self.budget(key.task, key.length),
            answers=tuple(answers),
            needles=self._needles(body, context, answers) if family == "niah" else (),
            example=(),
            repeats=False,
            facts="each",
            scale=scale,
        )

    def _needles(self, body: str, context: Span, answers: Sequence[str]) -> tuple[Needle, ...]:
        """None unless each is found."""
        spans = []
        for answer in answers:
            end = body.find(ending := f" is: {answer}.", *context)
            if end < 0 or (start := body.rfind(_NEEDLE_START, context[0], end)) < 0:
                return ()
            spans.append((start, end + len(ending)))
        cuts = sorted({*context, *(at for span in spans for at in span)})
        sizes = (self.framing.tokenizer.count(body[a:b]) for a, b in pairwise(cuts))
        before = dict(zip(cuts, accumulate(sizes, initial=0), strict=True))
        others = [max(1, before[context[1]] - before[b] + before[a]) for a, b in spans]
        return tuple(Needle(s, round(before[s[0]] / n, 4)) for s, n in zip(spans, others, strict=True))

    def task_entries(self) -> dict[str, TaskEntry]:
        entries = super().task_entries()
        for (name, _), file in self.files.cells.items():
            entries[name] = fields.with_answer_counts(entries[name], file.answer_counts)
        return entries

    def corpus_entries(self, names: Sequence[str]) -> dict[str, CorpusEntry]:
        return self.files.corpora

    def file_hashes(self) -> dict[str, str]:
        return {f"{length}/{name}": file.sha256 for (name, length), file in self.files.cells.items()}

    def check(
        self, names: Sequence[str], lengths: Sequence[int], samples: int, *, repeats: bool = False
    ) -> None:
        """Holds each file's length against this model's tokens."""
        for length in lengths:
            odd = [
                fact
                for name in names
                if (name, length) in self.files.cells and (fact := self._check_file(name, length))
            ]
            if odd:
                more = f" {len(odd) - 1} more files are off too." if odd[1:] else ""
                self._warnings.append(
                    f"{odd[0]}{more} Scores are listed under the files' length all the same."
                )

    def _check_file(self, name: str, length: int) -> str | None:
        """What to warn of."""
        keys = (Key(name, length, n) for n in range(self.count(name, length, _TRIAL_SAMPLES, 0)))
        most = max(sample.tokens + sample.budget for sample in map(self.make, keys))
        fill = _QA_FILL if self.specs[name].family == "qa" else 1
        fact = (
            f"The first prompts of {self.files.cells[name, length].path} at {format_length(length)} take up to "
            f"{most:,} tokens of {self.framing.tokenizer.name}, with the reply."
        )
        if not fill * _PLAUSIBLE[0] <= most / length <= _PLAUSIBLE[1]:
            raise UsageError(
                f"{fact} Correct the folder's name or --lengths, or use files made for this model."
            )
        return None if fill * _USUAL[0] <= most / length <= _USUAL[1] else fact

    def warnings(self) -> list[str]:
        return [*self._on_templates(), *dict.fromkeys(self.files.warnings), *self._warnings]

    def _on_templates(self) -> Iterator[str]:
        tokenizer = self.framing.tokenizer
        if not self._templated:
            if self.framing.style == "chat":
                yield "This back end takes only messages, so the server put each prompt in its chat template."
            elif tokenizer.template:
                yield "The files hold no chat template and none was added, so the model was run as a base model."
            return
        if bare := self.files.cells.keys() - self._templated.keys():
            yield f"{self.files.cells[min(bare)].path} holds no chat template, although other files do."
        frame = tokenizer.render("a") if tokenizer.template else ""
        bos, text = tokenizer.bos[0] if tokenizer.bos else "", next(iter(self._templated.values()))
        if lacking := sorted(
            t for t in tokenizer.control_tokens if t in frame and t not in text and t != bos
        ):
            yield f"The files' chat template lacks {lacking[0]}, so it may not be this model's. It was sent as it is."


def _context(body: str, family: str) -> Span:
    """A worked example has the same instruction, and comes first."""
    head, tail = _AROUND_CONTEXT.get(family, ("", "\n"))
    # A chat template may end with lines of its own.
    end = body.rfind(tail, 0, len(body) if head else _turn_end(body))
    end = len(body) if end < 0 else end
    start = body.find(head, 0, end) if family in ("niah", "qa") or not head else body.rfind(head, 0, end)
    return 0 if start < 0 else start + len(head), end


def _turn_end(body: str) -> int:
    closing = re.compile(r"<[|\uff5c]|<end_of_turn>|\[/INST\]").search(body, max(0, len(body) - 120))
    return closing.start() if closing else len(body)
