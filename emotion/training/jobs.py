"""Folds side by side, each in a process with its own GPU or share of the cores."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import torch

from emotion.config import Config
from emotion.data.module import DataModule
from emotion.errors import EmotionError
from emotion.progress import console, progress_bar

FEATURE_BYTES = 2**29  # over all default jobs; each works on a few copies of the features

_data: DataModule  # a worker's own


def run_jobs(work: Callable[..., str], data: DataModule, tasks: Sequence[tuple], jobs: int | None, light: bool) -> None:
    """Call `work(data, *task)` for each task, and print what it returns."""
    cores, room = torch.get_num_threads(), FEATURE_BYTES // (data.store.nbytes + 1)
    useful = 1 if light and room > 1 else cores  # threads for one fold
    # A fork starts at once and shares the features. It is unsafe beside CUDA, and on macOS.
    fork = sys.platform == "linux" and not torch.cuda.is_available()
    if jobs is None:
        jobs = min(cores // useful, max(room, 1)) if fork and not multiprocessing.current_process().daemon else 1
        if 1 < jobs < room and len(tasks) % jobs == 1:
            jobs += 1  # or the last fold would run alone, beside idle cores
    jobs = min(jobs, len(tasks))
    if jobs <= 1:
        torch.set_num_threads(useful)
        try:
            for task in tasks:
                console.print(work(data, *task))
        finally:
            torch.set_num_threads(cores)
        return

    threads = min(useful, max(1, cores // jobs))
    fork &= threads == 1  # OpenMP's threads do not survive a fork
    context: Any = multiprocessing.get_context("fork" if fork else "spawn")
    started, stop = context.Value("i", 0), context.RawValue("b", False)
    with ProcessPoolExecutor(jobs, context, _start, (data if fork else data.config, threads, started, stop)) as pool:
        try:
            futures = [pool.submit(_call, work, task) for task in tasks]
            with progress_bar("Training", len(tasks), keep=False) as advance:
                for future in as_completed(futures):
                    console.print(future.result())
                    advance()
        except BaseException as error:
            stop.value = True
            if isinstance(error, BrokenProcessPool):
                raise EmotionError("A training process died, perhaps short of memory. Try --jobs 1.") from error
            raise


def _start(data: DataModule | Config, threads: int, started: Any, stop: Any) -> None:
    global _data
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_watch, args=(os.getppid(), stop), daemon=True).start()
    torch.set_num_threads(threads)
    console.quiet = True
    with started.get_lock():
        number, started.value = started.value, started.value + 1
    if gpus := torch.cuda.device_count():
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[number % gpus] if visible else str(number % gpus)
    _data = data if isinstance(data, DataModule) else DataModule(data)


def _watch(parent: int, stop: Any) -> None:
    """End the worker with its parent, even after kill -9, so that nothing goes on writing to the run."""
    while not stop.value and os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def _call(work: Callable[..., str], task: tuple) -> str:
    return work(_data, *task)
