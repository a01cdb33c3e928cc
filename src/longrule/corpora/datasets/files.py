"""Where a data set's files lie: in a user's data folder, or else in the cache, fetched from the hub."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from longrule.core.errors import LongruleError, UsageError, first_line, refuse_unreadable
from longrule.corpora.folders import cache_folder

_REVISIONS = {
    "mrcr": "f4c69fae7cf81f7ca26b9fee34b392a50f6b8a1d",
    "graphwalks": "f338bb265735a56a79f4b0f5def722c9c3268ead",
}


class Part(NamedTuple):
    """The files that one task needs at one length."""

    dataset: str
    files: dict[str, str]
    """The SHA-256 of each, by its path on the hub."""


def _needles(count: int, *hashes: str) -> Part:
    return Part("mrcr", {f"{count}needle/{count}needle_{n}.parquet": each for n, each in enumerate(hashes)})


def _graphs(span: str, sha256: str) -> Part:
    return Part("graphwalks", {f"graphwalks_{span}.parquet": sha256})


PARTS = {
    "mrcr_2": _needles(
        2,
        "1c297b254bf64a31856b74918cd7db889a214503e0b67daa834e84f20df6aa93",
        "a5a1dc9ccc945623253d04d33c03d89aee2d676c88955ce368da2ab16a0ce94d",
    ),
    "mrcr_4": _needles(
        4,
        "4d4fa3d11ce064749de3cd039eef1a621e30a81c2c9b3e64f1df37f8afeaf312",
        "8dfdb94a208cf3eee73c4e7ac6ee8a5ccb7236c6934c13c6c5f67c0a9928cdf3",
    ),
    "mrcr_8": _needles(
        8,
        "65df601a2e0ae4a3cfb56920a6ef99f26c0de37c6b1018695e8aed684e6a94c1",
        "c80b19573bff1d38e1c157d6a0bdf9cfd1a8ab6372296174c9a7015e164189e3",
    ),
    "graphwalks_short": _graphs(
        "128k_and_shorter", "54036036c91d8e04bb2a5fcd9e36f8e2a852cacece5dfc2b1ee40e3a6182b516"
    ),
    "graphwalks_long": _graphs(
        "256k_to_1mil", "537879431c72a42e3b500f80efc3047e7facb90390b6063d33679b4320985911"
    ),
}


def is_cached(part: Part) -> bool:
    return all((cache_folder() / part.dataset / name).is_file() for name in part.files)


def locate(part: Part, own: Path | None) -> dict[Path, str]:
    """Each file with its SHA-256. The user's `own` folder may hold a copy, or only some."""
    if own is None:
        return {_fetch(part, name): sha256 for name, sha256 in part.files.items()}
    paths = [own / part.dataset / name for name in part.files]
    if not (found := {path: sha256 for path in paths if (sha256 := _sha256(path))}):
        raise UsageError(
            f"There is no {paths[0]}. Drop --data-dir and LONGRULE_DATA to have it downloaded, or fill the "
            f"folder: {_command(part, own)}"
        )
    return found


def _command(part: Part, folder: Path | str) -> str:
    return (
        f"hf download openai/{part.dataset} {' '.join(part.files)} --repo-type dataset "
        f"--revision {_REVISIONS[part.dataset]} --local-dir {Path(folder, part.dataset)}"
    )


def _sha256(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        refuse_unreadable(error)


def _fetch(part: Part, name: str) -> Path:
    folder, repo = cache_folder() / part.dataset, f"openai/{part.dataset}"
    if (found := _sha256(path := folder / name)) == part.files[name]:
        return path
    from huggingface_hub import hf_hub_download

    way_out = (
        f"Try again later, or pass --data-dir DIR with a folder that was filled by: {_command(part, 'DIR')}"
    )
    try:
        if found:
            path.unlink(missing_ok=True)
        hf_hub_download(repo, name, repo_type="dataset", revision=_REVISIONS[part.dataset], local_dir=folder)
    except Exception as error:  # each of the hub's transports has errors of its own
        raise LongruleError(
            f"Could not download {name} of {repo}: {first_line(error).rstrip('.')}. {way_out}"
        ) from None
    if _sha256(path) != part.files[name]:
        path.unlink(missing_ok=True)
        raise LongruleError(f"{name} of {repo} came with a wrong checksum, and was deleted. {way_out}")
    return path
