"""Folders of release 1bc4391 hold some secrets in clear. They are hidden as the folder is read."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from longrule.core.records import Manifest, Record
from longrule.core.secrets import HIDDEN, private_texts, public_fields, public_settings, public_url, scrub

_OUR_ADDRESS = re.compile(r"https?://\S+(?= (answered|cannot be reached|did not answer|broke|sent a reply))")
"""Records outlive the options that they were made with, so an address is also known by the words after it."""
_BASIC = re.compile(r"(?<=Basic )(?![a-z]+\b)[A-Za-z0-9+/]{8,}")


def _public_message(message: str, secrets: Iterable[str]) -> str:
    message = _BASIC.sub(HIDDEN, message)
    return scrub(_OUR_ADDRESS.sub(lambda found: public_url(found[0]), message), secrets)


def redact_records(records: Iterable[Record], options: dict[str, Any]) -> Iterator[Record]:
    """`options` are the folder's, as they are stored."""
    secrets = private_texts(options)
    for record in records:
        if record.problem:
            record.problem.message = _public_message(record.problem.message, secrets)
        yield record


def redact(manifest: Manifest) -> Manifest:
    secrets, decoding = private_texts(manifest.options), manifest.protocol.decoding
    manifest.options = public_settings(manifest.options)
    manifest.warnings = [_public_message(warning, secrets) for warning in manifest.warnings]
    if isinstance(body := decoding.get("extra_body"), dict):
        # A back end also records its own fields with the user's merged in.
        decoding |= public_fields(
            {name: decoding[name] for name in ("extra_body", *body) if name in decoding}
        )
    return manifest
