import multiprocessing
import time
from functools import partial

import pytest
from tiny_model import SMOLLM2

from longrule.api.prompts import open_source
from longrule.core.events import Events
from longrule.core.options import GenerateOptions
from longrule.core.samples import Key
from longrule.prompts import parallel

OPTIONS = GenerateOptions(tokenizer=SMOLLM2, tasks="niah_multikey_2", share=3)


@pytest.mark.parametrize("kill", [False, True])
def test_several_processes_make_the_same_samples_in_the_same_order(monkeypatch, kill):
    monkeypatch.setenv("LONGRULE_TOKENIZER_ONLY", "1")
    monkeypatch.setattr(parallel, "_CHUNK_TOKENS", 1000)
    new_maker = partial(open_source, OPTIONS, Events())
    maker, reference, ours = new_maker(), new_maker(), set()
    make = maker.make
    monkeypatch.setattr(maker, "make", lambda key: ours.add(key) or make(key))
    keys = (Key("niah_multikey_2", 400, number) for number in range(10_000))
    samples, theirs = parallel.make_samples(maker, keys, new_maker, 2), []
    for number, sample in enumerate(samples):
        assert sample == reference.make(Key("niah_multikey_2", 400, number))
        if sample.key not in ours:
            theirs.append(number)
            if kill:
                for child in multiprocessing.active_children():
                    child.kill()
        if not theirs:
            time.sleep(0.1)  # until the other process has started
        elif number > theirs[0] + 60:
            break
    samples.close()
    assert theirs and not multiprocessing.active_children()
