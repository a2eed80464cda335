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

import numba
from threadpoolctl import threadpool_limits

from tt_obs.checks import require
from tt_obs.threads import thread_count

Submit = Callable[..., Future[Any]]
CONNECT_SECONDS = 10
# Imported once, by the server that each stage's process is forked from. They take seconds.
PRELOADED = ["tt_obs.study.stages", "torch._dynamo"]


@contextmanager
def local_processes(workers: int) -> Iterator[Submit]:
    """Run each call in a process of its own, so that a crash or lack of memory fails it alone."""
    threads = max(1, thread_count() // workers)
    pool = ThreadPoolExecutor(workers)
    try:
        yield lambda *call: pool.submit(_in_new_process, threads, *call)
    finally:
        pool.shutdown(cancel_futures=True)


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


def _in_new_process(threads: int, function: Callable[..., Any], *arguments: Any) -> Any:
    forks = "forkserver" in multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if forks else "spawn")
    context.set_forkserver_preload(PRELOADED)
    try:
        with ProcessPoolExecutor(1, context, _start_stage, (threads, dict(os.environ))) as pool:
            return pool.submit(function, *arguments).result()
    except BrokenProcessPool as error:
        raise RuntimeError(
            "Its process died: out of memory, killed, or started by a script without "
            '`if __name__ == "__main__":`.'
        ) from error


def _start_stage(threads: int, environment: dict[str, str]) -> None:
    """Take the study's environment and a share of its cores, and end when it is killed."""
    import torch

    os.environ.update(environment | {"NUMBA_NUM_THREADS": str(threads)})
    numba.config.reload_config()
    torch.set_num_threads(threads)
    threadpool_limits(threads)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
