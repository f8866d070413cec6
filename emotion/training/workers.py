"""Processes that work side by side, each with its own GPU or share of the cores."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from types import ModuleType
from typing import Any, Self

import cloudpickle
import torch

from emotion import registry
from emotion.errors import EmotionError
from emotion.runtime.progress import console

REGISTRIES = (registry.models, registry.features, registry.corpora)
KILLED = -9  # the exit code of a process that Linux ended for its memory


class Workers:
    """These processes end with their parent, and all at once when one fails."""

    def __init__(self, count: int, threads: int, own_gpu: bool = True) -> None:
        self.forks = can_fork() and threads == 1  # OpenMP's threads do not survive a fork
        context: Any = multiprocessing.get_context("fork" if self.forks else "spawn")
        self.stop = context.RawValue("b", False)
        self.entries = None if self.forks else cloudpickle.dumps([own.portable_entries() for own in REGISTRIES])
        started = context.Value("i", 0) if own_gpu else None
        self.pool = ProcessPoolExecutor(count, context, _start, (threads, started, self.stop))
        self.processes: set[Any] = set()

    def submit(self, work: Callable[[Any], Any], item: Any) -> Future:
        before = set(multiprocessing.active_children())
        with _without_main():
            future = self.pool.submit(_call, self.entries, work, item)
        self.processes |= set(multiprocessing.active_children()) - before
        return future

    def map(self, work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """Yield the results in the order in which they finish."""
        return (future.result() for future in as_completed([self.submit(work, item) for item in items]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        self.stop.value = error is not None
        self.pool.shutdown()
        if isinstance(error, BrokenProcessPool):
            codes = {process.exitcode for process in self.processes} - {None, 0, -signal.SIGTERM}
            cause = "was killed, perhaps short of memory" if KILLED in codes else f"crashed, with exit codes {codes}"
            raise EmotionError(f"A training process {cause}. Try --jobs 1.") from error


def can_fork() -> bool:
    """Tell whether to fork, which starts at once and shares the features, but is not safe everywhere."""
    has_ray = "ray" in sys.modules  # a child that is forked beside its native threads can crash
    return sys.platform == "linux" and not torch.cuda.is_available() and not has_ray


@contextmanager
def _without_main() -> Iterator[None]:
    """Keep a spawned process from running the user's script again. What it needs of that comes with the registries."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _start(threads: int, started: Any, stop: Any) -> None:
    """Set a worker up. An error here would reach the parent only as a death, so what can fail waits for `_call`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_watch, args=(stop,), daemon=True).start()
    torch.set_num_threads(threads)
    console.quiet = True
    if started is not None:
        with started.get_lock():
            number, started.value = started.value, started.value + 1
        _see_one_gpu(number)


def _see_one_gpu(number: int) -> None:
    gpus, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else list(map(str, range(gpus)))
    # It is empty where there is none, or each optimizer step would search for the driver.
    os.environ["CUDA_VISIBLE_DEVICES"] = names[number % gpus] if gpus else ""


def _watch(stop: Any) -> None:
    """End the worker with its parent, even after kill -9, so that nothing goes on writing to the run."""
    parent: Any = multiprocessing.parent_process()
    while not stop.value and parent.is_alive():
        time.sleep(0.1)
    os._exit(0)


def _call(entries: bytes | None, work: Callable[[Any], Any], item: Any) -> Any:
    if entries:
        for own, registered in zip(REGISTRIES, cloudpickle.loads(entries), strict=True):
            own.restore(registered)
    return work(item)
