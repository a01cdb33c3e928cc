"""The texts that haystacks and questions are made from."""

from longrule.corpora.loader import Corpora
from longrule.corpora.status import CorpusStatus, prepare
from longrule.corpora.types import Origin, Prose, QaSet, Question, Source

__all__ = ["Corpora", "CorpusStatus", "Origin", "Prose", "QaSet", "Question", "Source", "prepare"]
