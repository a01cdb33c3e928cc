"""What a reader must know before trusting a result."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from longrule.analysis.result import Summary, Usage
from longrule.analysis.rules import chance_level, guessing_passes
from longrule.analysis.suspicions import suspicions
from longrule.analysis.tally import Tallies
from longrule.core.lengths import format_length
from longrule.core.options import Rule
from longrule.core.records import Finding, Manifest
from longrule.tasks.suites import SUITES, usual_lengths

_MOSTLY = 0.5
_COUNT_GAP = 0.03


def listed(lengths: Iterable[int]) -> str:
    return ", ".join(map(format_length, sorted(lengths)))


def still_waiting(samples: int) -> str:
    return (
        f"Not finished: {samples:,} {'sample is' if samples == 1 else 'samples are'} waiting in batches, which may "
        "take a day. Repeat the command that sent them, to collect them."
    )


def missing_tasks(manifest: Manifest) -> list[str]:
    """`--tasks` may name tasks from outside the suite, which do not count toward it."""
    suite = [spec.name for spec in SUITES.get(manifest.protocol.suite, ())]
    held = sum(name in manifest.grid for name in suite)
    return [f"{held} of {len(suite)} tasks"] * (0 < held < len(suite))


def partial(manifest: Manifest, cells: Tallies) -> Iterator[str]:
    suite = SUITES.get(manifest.protocol.suite, ())
    yield from missing_tasks(manifest)
    usual = usual_lengths(manifest.protocol.suite, manifest.grid, manifest.window)
    if suite and (missing := set(usual) - set(manifest.lengths)):
        yield f"not run at {listed(missing)}"
    runnable = [cell for (_, length), cell in cells.items() if length not in manifest.too_long]
    scored, planned = sum(len(cell.scores) for cell in runnable), sum(cell.planned for cell in runnable)
    if scored < planned:
        yield f"{scored:,} of {planned:,} samples scored"
    if manifest.too_long:
        yield f"no room for {listed(manifest.too_long)}"
    if len(cells) < len(manifest.grid) * len(manifest.lengths):
        yield "some tasks were not run at every length"


def warnings(manifest: Manifest, cells: Tallies, usage: list[Usage]) -> list[str]:
    notes = [
        *manifest.too_long.values(),
        *_by_length(manifest, cells),
        *_repeated(manifest, cells),
        *suspicions(manifest, cells),
        *_counting(manifest, usage),
        *_replies(manifest, cells),
        *caveats(manifest, cells),
        *_corpus_notes(manifest),
        *_protocol(manifest, cells),
    ]
    return list(dict.fromkeys([*notes, *manifest.warnings]))


def _by_length(manifest: Manifest, cells: Tallies) -> Iterator[str]:
    for length in manifest.lengths:
        column = [cell for (_, n), cell in cells.items() if n == length]
        problems = [problem for cell in column for problem in cell.problems.values()]
        for cause, count in Counter(problem.cause for problem in problems).items():
            message = next(problem.message for problem in problems if problem.cause == cause)
            yield f"{count:,} unscored at {format_length(length)} ({cause.replace('_', ' ')}): {message}"
        scored, empty = sum(len(cell.scores) for cell in column), sum(cell.counts["empty"] for cell in column)
        if empty > _MOSTLY * scored:
            yield (
                f"{empty:,} of {scored:,} replies at {format_length(length)} are empty, which is likely a set-up "
                "fault. They score 0. Check the template and the window, and read one with `longrule show`."
            )


def _repeated(manifest: Manifest, cells: Tallies) -> Iterator[str]:
    prompts = [
        # The values of one setting may have prompts in common, but they are in no mean.
        (task if "@" in task else "", length, cell.prompts[index])
        for (task, length), cell in cells.items()
        for index in cell.scores.keys() & cell.prompts.keys()
    ]
    if (distinct := len(set(prompts))) < len(prompts):
        yield (
            f"{len(prompts):,} scored samples have only {distinct:,} distinct prompts, and each prompt counts once. "
            "More samples need a longer haystack, or more prompts in the files."
        )


def _counting(manifest: Manifest, usage: list[Usage]) -> Iterator[str]:
    if unchecked := sum(row.unchecked for row in usage):
        yield (
            f"No token count came with {unchecked:,} replies, so it is unchecked whether the model read the "
            f"whole prompt. Their lengths are in the tokens of {manifest.tokenizer}."
        )
    if manifest.calibration and manifest.calibration.kind == "unknown" and not unchecked:
        yield (
            f"The server's counts could not be calibrated, so they are held to those of {manifest.tokenizer}. "
            "If that is not the model's tokenizer, whole prompts may be reported as cut."
        )
    scaled = manifest.calibration is not None and manifest.calibration.kind == "scaled"
    if scaled:
        yield f"{manifest.tokenizer} stands in for the model's tokenizer, calibrated on the server's own counts."
    for row in usage:
        # A lower count is either calibrated for or reported as a cut.
        gap = row.counted_tokens / row.prompt_tokens - 1 if row.counted_tokens and row.prompt_tokens else 0
        if gap > _COUNT_GAP or (scaled and -gap > _COUNT_GAP):
            yield (
                f"At {format_length(row.length)} the server counted {abs(gap):.0%} {'more' if gap > 0 else 'fewer'} "
                f"tokens than {manifest.tokenizer}: {(row.counted_tokens or 0) // row.replies:,} a prompt against "
                f"{row.prompt_tokens // row.replies:,}."
            )


def _replies(manifest: Manifest, cells: Tallies) -> Iterator[str]:
    protocol = manifest.protocol
    counts = sum((cell.counts for cell in cells.values()), Counter[str]())
    scored = sum(len(cell.scores) for cell in cells.values())
    if counts["cut_thinking"]:
        more = protocol.reply_room + max(4096, protocol.reasoning.get("budget", 0))
        # Many hosted models cannot stop thinking.
        off = "" if manifest.calibration else ", or start another --out with --no-reasoning"
        yield (
            f"{counts['cut_thinking']:,} cut off while still thinking, of {scored:,} replies. They score 0. "
            f"Repeat the command with --reply-room {more}, "
            f"which asks only those again{off}."
        )
    if counts["thought"] and protocol.reasoning.get("mode") == "off":
        yield f"The model thought in {counts['thought']:,} replies although --no-reasoning was given."
    talkative = [
        key[0]
        for key, cell in cells.items()
        if cell.modes["cut_off"] - cell.counts["cut_thinking"] > len(cell.scores) / 20
    ]
    if talkative and not (protocol.prefix == "assistant" and manifest.has_answer_prefix):
        more = max(512, 4 * protocol.reply_room, *(protocol.tasks[name].reply_budget for name in talkative))
        yield (
            f"Misses in {', '.join(dict.fromkeys(talkative))} were cut off at the reply limit, so the model may have "
            f"been about to answer. Repeat the command with --reply-room {more}, "
            "which asks only the replies that were cut off again."
        )
    apart = [name for name in manifest.grid if protocol.tasks[name].settings.get("join_turns") is False]
    if apart and any(each.cause == "rejected" for cell in cells.values() for each in cell.problems.values()):
        yield (
            "MRCR starts with two user turns. If the server's template refuses that, "
            f"pass --set {apart[0]}.join_turns=true with another --out."
        )


def _corpus_notes(manifest: Manifest) -> list[str]:
    return [corpus.note for corpus in manifest.protocol.corpora.values() if corpus.note]


def caveats(manifest: Manifest, cells: Tallies) -> Iterator[str]:
    """What follows from the command, whatever the model replied."""
    protocol = manifest.protocol
    if protocol.decoding.get("greedy") is False:
        yield "Decoding was not greedy, so another run may give other replies."
    if not manifest.dataset:
        yield from _corpus_notes(manifest)
    for name in manifest.grid:
        if (changed := protocol.tasks[name].changed) and "@" not in name:  # such a name says its change
            settings = ", ".join(f"{setting}={value}" for setting, value in changed.items())
            yield f"{name} was changed ({settings}), so it is not comparable with published scores."
    if protocol.files:
        yield (
            "The prompts came from files and were sent unchanged. Their tasks are known by name, "
            "and are not checked against the prompts."
        )
    if protocol.prefix != "assistant" and manifest.has_answer_prefix:
        where = "in the user's turn" if protocol.prefix == "user" else "left out"
        yield f"The answer prefix was {where}. The paper starts the assistant's turn with it, so scores may differ."
    if shared := [task for (task, _), cell in cells.items() if cell.haystacks]:
        yield (
            f"Up to {protocol.share} questions shared a haystack in {', '.join(dict.fromkeys(shared))}. "
            "Each haystack counts as one observation."
        )
    if (
        any(protocol.tasks[name].family == "common_words_extraction" for name in manifest.grid)
        and manifest.lengths[0] < 4096 <= manifest.lengths[-1]
    ):
        yield "Below 4K, RULER's cwe repeats its words less often, so it is not the same task as at longer lengths."


def _protocol(manifest: Manifest, cells: Tallies) -> Iterator[str]:
    protocol = manifest.protocol
    # Earlier releases put the prefix straight after a bare role, such as gpt-oss's `<|start|>assistant`.
    bare = re.search(r"(<\|\w+\|>assistant|<\|message_model\|>)\Z", protocol.template or "")
    if bare and protocol.prefix == "assistant" and manifest.markers is None:
        yield (
            f"The answer prefix stood in the header of the assistant's turn, after {bare[0]}, and not in its answer. "
            "These scores may be too low. Run again with another --out."
        )
    if repeating := [key for key, cell in cells.items() if cell.counts["repeats"]]:
        tasks = ", ".join(dict.fromkeys(task for task, _ in repeating))
        start = format_length(min(length for _, length in repeating))
        yield f"The corpus ran out, so the haystack repeats from {start} in {tasks}."
    beyond = [
        n for n in manifest.lengths if manifest.window and n > manifest.window and n not in manifest.too_long
    ]
    if beyond:
        yield f"Run past the model's window of {manifest.window:,} tokens on request: {listed(beyond)}."


def on_threshold(manifest: Manifest, rule: Rule) -> list[str]:
    assumed = "The threshold is RULER's for chat models. For a base model, pass --threshold 79.4."
    return [assumed] * (rule == "ruler" and manifest.imported is not None)


def advice(manifest: Manifest, summary: Summary) -> list[str]:
    """On the choice of rule."""
    if summary.depends_on_unscored:
        return [
            f"Passing at {listed(summary.depends_on_unscored)} depends on what the unscored samples would have scored."
        ]
    rows = [row for row in summary.lengths if row.length not in manifest.too_long]
    chance = chance_level(manifest, {cell.task for cell in summary.cells} or manifest.grid)
    return _advice(summary, [row.length for row in rows], rows[0].score if rows else None, chance)


def search_advice(manifest: Manifest, found: Finding) -> list[str]:
    shortest = found.lengths[0] if found.lengths else None
    base = shortest.score if shortest and shortest.length == found.candidates[0] else None
    return _advice(found, found.candidates, base, chance_level(manifest, found.tasks))


def _advice(result: Summary | Finding, lengths: list[int], base: float | None, chance: float) -> list[str]:
    """`base` is the score at the shortest length."""
    rule, threshold = result.rule, result.threshold
    if result.effective_length == 0:
        return ["No length passes. --rule relative holds the model to its own score at the shortest length."]
    if rule == "relative" and len(lengths) == 1:
        return ["The relative rule needs two or more lengths to give an effective length."]
    if chance and guessing_passes(rule, threshold, chance):
        return [
            f"The effective length cannot be told: 85% of the score at {format_length(lengths[0])} is "
            f"{threshold:.1f}, and guessing scores {chance:.3g}. Start from a shorter length, or use easier tasks."
        ]
    if rule == "custom" and threshold is not None and threshold < chance:
        return [
            f"Guessing scores {chance:.3g}, which passes your threshold of {threshold:g}. Raise --threshold."
        ]
    if rule == "relative" and base is not None and base < 50:
        return [
            f"The score is only {base:.1f} at {format_length(lengths[0])}, "
            "so keeping 85% of it says little about usable length."
        ]
    return []
