"""A run's folds, side by side or one after another."""

import math
import multiprocessing
from collections.abc import Callable, Sequence
from functools import partial

import torch

from emotion.data.config import Config
from emotion.data.module import DataModule
from emotion.devices.hardware import gpu_count
from emotion.models.base import Model
from emotion.runtime.progress import console, progress_bar
from emotion.training.trainer import device_for
from emotion.training.workers import Workers, can_fork

FEATURE_BYTES = 2**29  # over all default jobs; each works on a few copies of the features
JOBS_A_GPU = 6
GPU_BYTES_A_JOB = 2**32
SMALL_ON_A_GPU = 10_000_000  # weights
STEPS_TO_SPAWN = 1500  # of a small model; a new process takes about as long to import Lightning

_data: DataModule | None = None  # a worker's own, which a forked one inherits


def run_jobs(
    work: Callable[..., str],
    data: DataModule,
    tasks: Sequence[tuple],
    jobs: int | None,
    model: Model,
    done: Callable[[], None],
) -> None:
    """Call `work(data, *task)` for each task, print what it returns, and call `done`."""
    global _data
    jobs = min(jobs or default_jobs(data, model, len(tasks)), len(tasks))
    if jobs <= 1:
        for task in tasks:
            console.print(work(data, *task))
            done()
        return
    threads = 1 if model.light else max(1, torch.get_num_threads() // jobs)
    try:
        _data = data
        with Workers(jobs, threads, own_gpu=":" not in data.config.device) as workers:
            # They fork here, before the bar's thread can hold a lock.
            lines = workers.map(partial(_call, work, data.config), tasks)
            with progress_bar("Training", len(tasks), keep=False) as advance:
                for line in lines:
                    console.print(line)
                    advance()
                    done()
    finally:
        _data = None


def default_jobs(data: DataModule, model: Model, tasks: int) -> int:
    """Choose how many of that many trainings run at once."""
    device = device_for(data, model)
    if multiprocessing.current_process().daemon or not _leaves_idle(model, device):
        return 1
    if not can_fork() and (tasks - 1) * _steps(data) < STEPS_TO_SPAWN:
        return 1
    for_memory = FEATURE_BYTES // (data.table.nbytes + 1)
    jobs = max(1, min(torch.get_num_threads(), for_memory))
    if device.type == "cuda":
        a_gpu = min(JOBS_A_GPU, torch.cuda.mem_get_info(device)[0] // GPU_BYTES_A_JOB)
        return max(1, min(jobs, a_gpu * gpu_count()))
    if 1 < jobs < for_memory and tasks % jobs == 1:
        return jobs + 1  # or the last fold would run alone, beside idle cores
    return jobs


def _leaves_idle(model: Model, device: torch.device) -> bool:
    """Tell whether one such model cannot keep the device busy. A GPU waits for Python between a small one's kernels."""
    weights = sum(weight.numel() for weight in model.parameters())
    return model.light or (device.type == "cuda" and weights < SMALL_ON_A_GPU)


def _steps(data: DataModule) -> int:
    config = data.config
    if config.model_class.is_solved(config.model):
        return 1
    return config.train.epochs * math.ceil(len(data.split("train").numbers) / config.train.batch_size)


def _call(work: Callable[..., str], config: Config, task: tuple) -> str:
    global _data
    _data = _data or DataModule(config)
    return work(_data, *task)
