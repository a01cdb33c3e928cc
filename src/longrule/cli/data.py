from dataclasses import asdict
from json import dumps
from pathlib import Path

from longrule.cli import flags
from longrule.core.text import printable
from longrule.reports.progress import ConsoleEvents


def data(*, data_dir: Path | None = None, check: bool = False, json: flags.Json = False) -> int:
    """Fetch or check the corpora, for use offline.

    Args:
        data_dir: The folder to fill or check. Default: $LONGRULE_DATA, or else the cache.
        check: Only check; download nothing.
    """
    from longrule.corpora import prepare

    with ConsoleEvents() as events:
        corpora = prepare(data_dir, check_only=check, progress=events.download)
    if json:
        print(dumps({"corpora": [asdict(corpus) for corpus in corpora]}, indent=2, default=str))
    else:
        for corpus in corpora:
            state = f"ok ({corpus.origin}), {corpus.path}" if corpus.ok else "not ready"
            print(printable(f"{corpus.name}: {state}: {corpus.detail}"))
    return 0 if all(corpus.ok for corpus in corpora) else 1
