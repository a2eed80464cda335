"""Where stages run: in fresh local processes, or on a Dask cluster."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tt_obs.checks import require
from tt_obs.threads import thread_count

Submit = Callable[..., Future[Any]]
CONNECT_SECONDS = 10
THREAD_VARIABLES = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@contextmanager
def local_processes(workers: int) -> Iterator[Submit]:
    """Run each call in a process of its own, so that a crash or lack of memory fails it alone."""
    threads = max(1, thread_count() // workers)
    unset = [name for name in THREAD_VARIABLES if name not in os.environ]
    os.environ.update(dict.fromkeys(unset, str(threads)))  # read by each new process as it starts
    pool = ThreadPoolExecutor(workers)
    try:
        yield lambda *call: pool.submit(_in_new_process, *call)
    finally:
        pool.shutdown(cancel_futures=True)
        for name in unset:
            del os.environ[name]


@contextmanager
def dask_cluster(address: str, folder: Path) -> Iterator[Submit]:
    """Run calls on a cluster whose workers see `folder`. Dask reruns those of a lost worker."""
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"Expected a Dask scheduler at {address}, got: {error}. Start one with "
            "`dask scheduler`, or leave the scheduler out to run here."
        ) from error
    with client:
        blind = [
            worker for worker, sees in client.run(os.path.isdir, str(folder)).items() if not sees
        ]
        if blind:
            raise FileNotFoundError(
                f"Expected every worker to see {folder}, but {blind[0]} does not. "
                "Put the study on a shared file system."
            )
        yield client.get_executor(pure=False).submit


def _in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _follow_parent) as pool:
            return pool.submit(function, *arguments).result()
    except BrokenProcessPool as error:
        raise RuntimeError(
            "Its process died: out of memory, killed, or started by a script without "
            '`if __name__ == "__main__":`.'
        ) from error


def _follow_parent() -> None:
    """End this process when the study is killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
