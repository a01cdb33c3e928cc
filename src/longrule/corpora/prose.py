"""The essays as running text for the haystack."""

import hashlib
from collections.abc import Callable

from longrule.core.errors import UsageError
from longrule.core.text import encodable
from longrule.corpora.folders import Located
from longrule.corpora.pins import WHOLE_ESSAYS
from longrule.corpora.questions import Passage
from longrule.corpora.types import Prose, Source
from longrule.readers.json_values import read_json_as
from longrule.readers.text import read_text


def read_essays(located: Located, warn: Callable[[str], None]) -> Prose:
    if located.path.name.startswith(WHOLE_ESSAYS):
        text = encodable(read_json_as(located.path, Passage, '{"text": "..."}').text)
        note = f"The essays come from a copy of {WHOLE_ESSAYS} that differs from NVIDIA's official file."
        edition = f"NVIDIA's {WHOLE_ESSAYS}"
    else:
        # No separator, as in RULER's own haystack.
        text = "".join(read_text(file) for file in located.files)
        note = "The essays are a copy that differs from the official files."
        edition = "Kamradt's 49 files"
        if located.unused:
            warn(f"{located.unused} is not used, because {located.path} is there too.")
    if located.lacking:
        note = f"The essays are a copy that lacks {located.lacking} of the official files."
    if not text.strip():
        raise UsageError(f"{located.path} holds no plain text. The essays must be running text.")
    # Tasks collapse white space, so it must not change the hash.
    digest = hashlib.sha256(" ".join(text.split()).encode()).hexdigest()
    if located.official:
        return Prose(Source("essays", "official", digest, edition=edition), (text,))
    return Prose(Source("essays", "copy", digest, note), (text,))
