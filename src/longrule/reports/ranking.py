"""A ranking in words, and as a terminal's table."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from longrule.analysis.notes import listed
from longrule.analysis.ranking.result import Contrast, Place, Ranking
from longrule.analysis.search.words import guessed
from longrule.core.lengths import format_length
from longrule.core.text import counted, format_dollars
from longrule.reports import phrases
from longrule.reports.terminal_tables import plain, ruled

_NOTABLE = 0.8
"""A price or a time must be under this share of another to be a reason."""


def _effective(ranking: Ranking, place: Place) -> str:
    if place.holds is False:
        return f"under {format_length(place.lengths[-1].length)}"
    if place.effective_length is None and place.estimate:
        return f"best guess: {guessed(place.estimate, [row.length for row in place.lengths])}"
    if place.effective_length is None and place.effective_range[0]:
        return f"not settled: {format_length(place.effective_range[0])} or more"
    window = ranking.models[ranking.labels.index(place.label)].claimed_length
    if place.at_least and window and window == place.effective_length and not place.fails_at:
        return f"{format_length(window)}, its whole window"
    return phrases.effective(place)


def rows(ranking: Ranking) -> list[list[str]]:
    """A header, then a row a model. Columns that are empty throughout are left out."""
    places, at = ranking.ranking, format_length(ranking.request_length or 0)
    columns = {
        "Model": [place.label for place in places],
        "Effective length": [_effective(ranking, place) for place in places],
        "Avg": ["" if place.avg is None else f"{place.avg:.1f}" for place in places],
        "Cost": ["" if place.cost is None else format_dollars(place.cost) for place in places],
        f"1,000 requests at {at}": [
            "" if place.request_cost is None else format_dollars(1000 * place.request_cost)
            for place in places
        ],
        f"Seconds at {at}": ["" if place.seconds is None else f"{place.seconds:.2f}" for place in places],
    }
    kept = ([name, *(cell or "-" for cell in cells)] for name, cells in columns.items() if any(cells))
    return [list(row) for row in zip(*kept, strict=True)]


def rule(ranking: Ranking) -> str:
    threshold, base = ranking.threshold, ranking.base
    if threshold is None:
        return "none, as " + ("guessing would reach it" if base else "no length has a score of every model")
    if base:
        best = f"{base.label}: {base.score:.1f}, {base.low:.1f} to {base.high:.1f}"
        return (
            f"above {threshold:.1f}, which is 85% of the best score at {format_length(base.length)} ({best})"
        )
    return f"above {threshold:g}, " + ("RULER's threshold" if ranking.rule == "ruler" else "your threshold")


def method(ranking: Ranking) -> str:
    parts = [f"One threshold for all: {rule(ranking)}."]
    if any(model.adaptive for model in ranking.models) and ranking.base:
        parts.append(
            "The searches' confidence is for that number, and leaves out the doubt in the best score."
        )
    if ranking.avg_lengths:
        parts.append(f"Avg is over {listed(ranking.avg_lengths)}, where all have a score.")
    if any({cell.task for cell in model.cells} - set(ranking.tasks) for model in ranking.models):
        parts.append(f"Only the tasks that all have count: {', '.join(ranking.tasks) or 'none'}.")
    return " ".join(parts)


def _tie(contrast: Contrast) -> str:
    how = "" if contrast.paired else " by their effective lengths (their samples cannot be paired)"
    if contrast.difference is not None:
        how = f": Avg differs by {contrast.difference:.1f} ({contrast.low:.1f} to {contrast.high:.1f})"
    return f"{contrast.a} and {contrast.b} cannot be told apart{how}."


def findings(ranking: Ranking) -> list[str]:
    lines = [_tie(contrast) for contrast in ranking.contrasts if not contrast.ahead]
    if ranking.contrasts and not lines:
        which = "Any two of them" if ranking.contrasts[1:] else "The two"
        lines.append(f"{which} differ by more than chance explains.")
    return [*lines, *(f"{each.label} is not ranked, as it failed: {each.error}" for each in ranking.failed)]


def _names(places: Sequence[Place]) -> str:
    *others, last = (place.label for place in places)
    return f"{', '.join(others)} and {last}" if others else last


def _saving(places: Sequence[Place], than: Place) -> tuple[Place, str] | None:
    """The cheapest, or else the fastest, if it clearly beats `than`."""
    for name, words in (("request_cost", "costs {:.0%} less"), ("seconds", "took {:.0%} less time here")):
        known = [place for place in places if getattr(place, name) is not None]
        if known and (usual := getattr(than, name)):
            least = min(known, key=lambda place: getattr(place, name))
            if (share := getattr(least, name) / usual) < _NOTABLE:
                return least, f"{words.format(1 - share)} than {than.label}"
            if share > 1 / _NOTABLE:
                return None  # speed is no reason to pay much more
    return None


def advice(ranking: Ranking) -> str:
    best, *others = ranking.ranking
    if not ranking.contrasts:
        return "Fewer than two models have scores, so there is nothing to choose between yet."
    if best.effective_length == 0:
        return f"Choose none of these: none is above the threshold, even at {format_length(best.lengths[0].length)}."
    if all(place.holds is False for place in ranking.ranking):
        return f"Choose none of these: none holds at {format_length(best.lengths[-1].length)}."
    if not ranking.complete and any(
        place.effective_length is place.holds is None for place in ranking.ranking
    ):
        guess = f" By the best guesses, {best.label} reaches furthest." if best.estimate else ""
        return f"It is too early to choose, as not every effective length is settled. The warnings say why.{guess}"
    if best.effective_length is None and best.avg is None:
        return "These runs give no ground to choose. Run the models in one command."
    ahead = {each.b: each.ahead for each in ranking.contrasts if each.a == best.label}
    tied = [place for place in others if ahead.get(place.label) == []]
    equals = [place for place in tied if place.effective_length == best.effective_length]
    reach = f" for prompts up to {format_length(best.effective_length)}" if best.effective_length else ""
    choose = "Choose" if ranking.complete else "On the results so far, choose"
    chosen = best
    if saving := _saving(equals, best):
        chosen = saving[0]
        behind = next(
            each.high for each in ranking.contrasts if (each.a, each.b) == (best.label, chosen.label)
        )
        doubt = "" if behind is None else f" (at worst {behind:.1f} points behind)"
        text = (
            f"{choose} {chosen.label}{reach}: it cannot be told apart from the best{doubt}, and {saving[1]}."
        )
    elif tied:
        text = f"{choose} {best.label}{reach}: it ranks first"
        if saving := next(filter(None, (_saving([best], place) for place in equals)), None):
            text += f" and {saving[1]}"
        text += f", though its lead over {_names(tied)} may be chance."
    else:
        reason = "no other model was found to hold as far" if reach else "it has the best Avg"
        if reach and any(place.effective_length == best.effective_length for place in others):
            reason = "it scores best of those that hold that far"
        text = f"{choose} {best.label}{reach}: {reason}."
    for each in ranking.contrasts:
        if each.a == best.label and each.more_questions:
            text += f" About {each.more_questions:,} more questions would tell {each.a} from {each.b}."
    passing = [place for place in others if place.effective_length and place is not chosen]
    if saving := _saving(passing, chosen):
        enough = format_length(saving[0].effective_length or 0)
        text += f" Up to {enough}, {saving[0].label} also passes, and {saving[1]}."
    return text


def render(ranking: Ranking, *, verbose: bool) -> Iterator[RenderableType]:
    title = f"{counted(len(ranking.ranking), 'model')}, best first"
    yield plain(f"SIMULATED: {title}" if ranking.simulated else title, "bold")
    header, *body = rows(ranking)
    table = ruled()
    for place, name in enumerate(header):
        if place < 2:
            table.add_column(name, overflow="fold")
        else:
            table.add_column(name, justify="right", min_width=max(len(row[place]) for row in body))
    for row in body:
        table.add_row(*map(plain, row))
    yield table
    yield from map(plain, ["", method(ranking), *findings(ranking)])
    if verbose:
        yield plain(ranking.models[0].caveat, "dim")
    yield from (plain(""), plain(ranking.advice, "bold"))
