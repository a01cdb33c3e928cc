"""Joining a Ray cluster, or starting one on this machine."""

import logging
import os
import secrets
import signal
import site
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from longrule.core.errors import LongruleError, UsageError, first_line
from longrule.core.options import RunOptions

_HOMES = ("HOME", "USERPROFILE")


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


class Cluster:
    def __init__(self, options: RunOptions, *, wants_gpu: bool) -> None:
        self._stack = ExitStack()
        self.patience = 600 if options.ray else 120
        """Seconds to wait for a worker's place. The user's cluster may have to add a machine."""
        self._variables = {name: os.environ[name] for name in ("LONGRULE_DATA",) if name in os.environ}
        try:
            self._join(options.ray, options.workers or 1)
            gpus = int(self.ray.cluster_resources().get("GPU", 0))
            given = options.gpus_per_worker
            self.gpus_each = int(wants_gpu and gpus > 0) if given is None else given
            self.workers = options.workers or max(1, int(gpus / self.gpus_each) if self.gpus_each else 1)
            # Only a cluster of the user's can grow.
            if not options.ray and self.workers * self.gpus_each > gpus:
                raise UsageError(
                    f"{self.workers} workers need {self.workers * self.gpus_each:g} GPUs, and there are {gpus}. "
                    "Lower --workers or --gpus-per-worker."
                )
        except BaseException:
            self.close()
            raise

    def _join(self, address: str | None, workers: int) -> None:
        # Ray reads this as it is imported. With it, a cluster of our own listens on loopback alone.
        with _environment({} if address else {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}):
            try:
                import ray
            except ImportError:
                raise UsageError(
                    '--workers and --ray need Ray. In your clone of longrule: pip install ".[ray]"'
                ) from None
            self.ray: Any = ray
            if ray.is_initialized():
                return
            on_sigterm = signal.getsignal(signal.SIGTERM)
            private = {} if address else self._private(workers)
            # Ray tells of a dead worker on stdout, which belongs to the result.
            self._stack.enter_context(redirect_stdout(sys.stderr))
            self._stack.callback(ray.shutdown)
            try:
                with _environment(private):
                    own: dict[str, Any] = {} if address else {"include_dashboard": False}
                    ray.init(address or "local", logging_level=logging.ERROR, log_to_driver=False, **own)
            except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
                fix = (
                    "Check `ray status`, and --ray." if address else "See Ray's logs in the temporary folder."
                )
                raise LongruleError(f"Ray did not start: {first_line(error)}. {fix}") from None
            finally:
                # Ray's own handler would exit without our clean end.
                if threading.current_thread() is threading.main_thread():
                    signal.signal(signal.SIGTERM, on_sigterm)

    def _private(self, workers: int) -> dict[str, str]:
        """The environment of a cluster that reports to nobody."""
        # Even with usage reports off, Ray probes the clouds' metadata services unless its home holds this file.
        home = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="longrule-"))
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        self._variables |= dict.fromkeys(_HOMES, str(Path.home()))
        threads = str(max(1, (os.cpu_count() or 1) // workers))
        self._variables["OMP_NUM_THREADS"] = os.environ.get("OMP_NUM_THREADS", threads)
        # Ray would otherwise keep its token in that home, where the workers do not look.
        token = os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex()
        self._stack.enter_context(_environment({"RAY_AUTH_TOKEN": token}))
        # Packages that were installed with --user must still be found.
        packages = os.environ.get("PYTHONUSERBASE") or site.getuserbase()
        return {
            **dict.fromkeys(_HOMES, home),
            "PYTHONUSERBASE": packages,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_worker_niceness": "0",  # Ray's default starves the workers on a busy machine
        }

    def spawn(self, kind: type, threads: int, *arguments: Any) -> Any:
        actor = self.ray.remote(kind).options(
            num_cpus=0,
            num_gpus=self.gpus_each,
            max_concurrency=threads,
            scheduling_strategy="SPREAD",
            runtime_env={"env_vars": self._variables},
        )
        return actor.remote(*arguments)

    def close(self) -> None:
        self._stack.close()
