from dataclasses import asdict
from json import dumps
from pathlib import Path

from longrule.cli import flags
from longrule.core.text import printable
from longrule.reports.progress import ConsoleEvents


def data(
    *, suite: str = "ruler", data_dir: Path | None = None, check: bool = False, json: flags.Json = False
) -> int:
    """Fetch or check the corpora, for use offline.

    Args:
        suite: The suite whose corpora are wanted.
        data_dir: The folder to fill or check. Default: $LONGRULE_DATA, or else the cache.
        check: Only check; download nothing.
    """
    from longrule.corpora import prepare
    from longrule.interop.task_file import no_corpora
    from longrule.tasks.suites import select

    needed = dict.fromkeys(spec.task(no_corpora()).corpus for spec in select(suite))
    names = [name for name in needed if name and name != "own"]
    with ConsoleEvents() as events:
        corpora = prepare(data_dir, check_only=check, names=names, progress=events.download)
    if json:
        print(dumps({"corpora": [asdict(corpus) for corpus in corpora]}, indent=2, default=str))
    elif not corpora:
        print(f"The {suite} suite needs no corpus.")
    else:
        for corpus in corpora:
            state = f"ok ({corpus.origin}), {corpus.path}" if corpus.ok else "not ready"
            print(printable(f"{corpus.name}: {state}: {corpus.detail}"))
    return 0 if all(corpus.ok for corpus in corpora) else 1
