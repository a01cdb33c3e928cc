"""Multiple-choice questions, each with the article that answers it."""

from longrule.core.seeds import Rng
from longrule.corpora.builtin.articles import article
from longrule.corpora.builtin.names import ENTITY_COUNT, SEED
from longrule.corpora.builtin.questions import one_hop_question
from longrule.corpora.types import LETTERS, Item


def choice_question(index: int) -> Item:
    rng, question = Rng(SEED, "choices", index), one_hop_question(index)
    options = {question.answers[0]: None}
    while len(options) < len(LETTERS):
        options[one_hop_question(rng.below(ENTITY_COUNT)).answers[0]] = None
    shuffled = rng.shuffled(list(options))
    letter = LETTERS[shuffled.index(question.answers[0])]
    return Item.of(f"{article(question.support[0])} {question.text}", shuffled, letter)
