"""What tests read in place of the corpora and encodings that are not ours to ship."""

import json
from pathlib import Path

import tiktoken
from huggingface_hub import hf_hub_download

from longrule.corpora import builtin


def write_corpora(folder):
    """The built-in corpus's articles, laid out as the essays, SQuAD and HotpotQA are."""
    (folder / "essays").mkdir()
    (folder / "essays" / "all.txt").write_text("\n\n".join(builtin.essays().pieces[:400]), "utf-8")
    (folder / "squad.json").write_text(json.dumps(_squad(builtin.one_hop())))
    (folder / "hotpotqa.json").write_text(json.dumps(_hotpotqa(builtin.two_hop())))
    return folder


def _squad(source):
    paragraphs = {}
    for question in source.questions[:700]:
        asked = {"question": question.text, "answers": [{"text": text} for text in question.answers]}
        paragraphs.setdefault(source.documents[question.support[0]], []).append(asked)
    left = [{"context": text, "qas": asked} for text, asked in paragraphs.items()]
    articles = []
    while left:
        size = 7 + len(articles) % 9  # unequal, or every way to weight them would look right
        articles.append({"paragraphs": left[:size]})
        del left[:size]
    return {"data": articles}


def _hotpotqa(source):
    def paragraph(number):
        title, _, text = source.documents[number].partition("\n")
        return [title, [text]]

    return [
        {
            "question": question.text,
            "answer": question.answers[0],
            "supporting_facts": [[paragraph(number)[0], 0] for number in question.support],
            "context": [paragraph(number) for number in (*question.support, *question.related)],
        }
        for question in source.questions[:500]
    ]


def encoding(name):
    """GPT-2's vocabulary, which the model hub has, under the name of one of OpenAI's later encodings."""
    # Its file spells a printable byte as itself, and the others as the characters from 256 on.
    printable = {chr(byte): byte for byte in range(33, 256) if chr(byte).isprintable()}
    others = [byte for byte in range(256) if chr(byte) not in printable]
    spelling = printable | {chr(256 + number): byte for number, byte in enumerate(others)}
    vocabulary = json.loads(Path(hf_hub_download("openai-community/gpt2", "vocab.json")).read_bytes())
    ranks = {bytes(map(spelling.get, token)): rank for token, rank in vocabulary.items()}
    pattern = r" ?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
    return tiktoken.Encoding(name, pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
