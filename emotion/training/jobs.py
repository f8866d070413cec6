"""Work side by side, each process with its own GPU or share of the cores."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any, Self

import torch

from emotion.config import Config
from emotion.data.module import DataModule
from emotion.errors import EmotionError
from emotion.progress import console, progress_bar

FEATURE_BYTES = 2**29  # over all default jobs; each works on a few copies of the features

_data: DataModule  # a worker's own


def run_jobs(
    work: Callable[..., str],
    data: DataModule,
    tasks: Sequence[tuple],
    jobs: int | None,
    light: bool,
    done: Callable[[], None],
) -> None:
    """Call `work(data, *task)` for each task, print what it returns, and call `done`."""
    cores, room = torch.get_num_threads(), FEATURE_BYTES // (data.store.nbytes + 1)
    useful = 1 if light and room > 1 else cores  # threads for one fold
    if jobs is None:
        jobs = min(cores // useful, max(room, 1)) if _can_fork() and not multiprocessing.current_process().daemon else 1
        if 1 < jobs < room and len(tasks) % jobs == 1:
            jobs += 1  # or the last fold would run alone, beside idle cores
    jobs = min(jobs, len(tasks))
    if jobs <= 1:
        torch.set_num_threads(useful)
        try:
            for task in tasks:
                console.print(work(data, *task))
                done()
        finally:
            torch.set_num_threads(cores)
        return
    with (
        Workers(jobs, min(useful, max(1, cores // jobs)), data) as workers,
        progress_bar("Training", len(tasks), keep=False) as advance,
    ):
        for line in workers.map(partial(_call, work), tasks):
            console.print(line)
            advance()
            done()


class Workers:
    """Processes that end with their parent, and all at once when one fails."""

    def __init__(self, count: int, threads: int, data: DataModule | None = None) -> None:
        fork = _can_fork() and threads == 1  # OpenMP's threads do not survive a fork
        context: Any = multiprocessing.get_context("fork" if fork else "spawn")
        self.stop = context.RawValue("b", False)
        shared = data if fork or data is None else data.config
        self.pool = ProcessPoolExecutor(count, context, _start, (shared, threads, context.Value("i", 0), self.stop))

    def map(self, work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """In the order in which they finish."""
        return (future.result() for future in as_completed([self.pool.submit(work, item) for item in items]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        self.stop.value = error is not None
        self.pool.shutdown()
        if isinstance(error, BrokenProcessPool):
            raise EmotionError("A training process died, perhaps short of memory. Try --jobs 1.") from error


def _can_fork() -> bool:
    """A fork starts at once and shares the features. It is unsafe beside CUDA, and on macOS."""
    return sys.platform == "linux" and not torch.cuda.is_available()


def _start(data: DataModule | Config | None, threads: int, started: Any, stop: Any) -> None:
    global _data
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_watch, args=(os.getppid(), stop), daemon=True).start()
    torch.set_num_threads(threads)
    console.quiet = True
    if data is None:  # a rank, which sees every GPU
        return
    with started.get_lock():
        number, started.value = started.value, started.value + 1
    gpus, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else list(map(str, range(gpus)))
    # Empty where there is none, or each optimizer step would search for the driver.
    os.environ["CUDA_VISIBLE_DEVICES"] = names[number % gpus] if gpus else ""
    _data = data if isinstance(data, DataModule) else DataModule(data)


def _watch(parent: int, stop: Any) -> None:
    """End the worker with its parent, even after kill -9, so that nothing goes on writing to the run."""
    while not stop.value and os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def _call(work: Callable[..., str], task: tuple) -> str:
    return work(_data, *task)
