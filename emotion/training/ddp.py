"""One model on several devices. The ranks start before the data is read, so that they share the extraction."""

import atexit
import gc
import os
import socket
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment, TorchElasticEnvironment
from pytorch_lightning.strategies import DDPStrategy

from emotion import ranks
from emotion.errors import require
from emotion.progress import console
from emotion.training.jobs import Workers

Result = TypeVar("Result")

PATIENCE = timedelta(hours=12)  # the others wait while the first rank scores a fold


def launch(work: Callable[[], Result], devices: int | None) -> Result:
    """Do the work as one rank of a torchrun or srun job, or in `devices` new processes, or alone."""
    _adopt_slurm()
    if "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1:
        here = int(os.environ["LOCAL_WORLD_SIZE"])
        require(devices in (None, here), f"--devices is {devices}, but the launcher started {here} on this machine.")
        return _as_rank(work)
    if devices in (None, 1):
        return work()
    assert devices is not None
    gpus = torch.cuda.device_count()
    require(1 < devices <= (gpus or devices), f"--devices is {devices}, and this machine has {gpus} GPUs.")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with Workers(devices, max(1, torch.get_num_threads() // devices)) as workers:
        results = list(workers.map(partial(_as_local_rank, work, devices, port), range(devices)))
    return results[0]


def trainer_settings() -> dict[str, Any]:
    if ranks.count() == 1:  # said outright, or Lightning takes a SLURM array job for a cluster
        return {"devices": 1, "plugins": [LightningEnvironment()]}
    here = int(os.environ["LOCAL_WORLD_SIZE"])
    # A GAN's players take turns, so each step leaves some weights without a gradient.
    strategy = DDPStrategy(cluster_environment=TorchElasticEnvironment(), find_unused_parameters=True)
    return {"devices": here, "num_nodes": ranks.count() // here, "strategy": strategy}


def _as_local_rank(work: Callable[[], Result], devices: int, port: int, rank: int) -> Result:
    _announce(rank, devices, rank, devices, "127.0.0.1", port)
    console.quiet = False
    return _as_rank(work)


def _adopt_slurm() -> None:
    if "RANK" not in os.environ and int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        slurm, nodes = SLURMEnvironment(auto_requeue=False), int(os.environ.get("SLURM_STEP_NUM_NODES", 1))
        count = slurm.world_size()
        _announce(slurm.global_rank(), count, slurm.local_rank(), count // nodes, slurm.main_address, slurm.main_port)


def _announce(rank: int, count: int, local_rank: int, local_count: int, address: str, port: int) -> None:
    """In torchrun's terms, so that every launcher looks the same from here on."""
    place = {"RANK": rank, "WORLD_SIZE": count, "LOCAL_RANK": local_rank, "LOCAL_WORLD_SIZE": local_count}
    place |= {"GROUP_RANK": rank // local_count, "MASTER_PORT": port}
    os.environ.update({key: str(value) for key, value in place.items()}, MASTER_ADDR=address)


def _as_rank(work: Callable[[], Result]) -> Result:
    if not dist.is_initialized():
        if torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        nccl = torch.cuda.is_available() and dist.is_nccl_available()
        dist.init_process_group("cpu:gloo,cuda:nccl" if nccl else "gloo", timeout=PATIENCE)
        atexit.register(_leave)
    console.quiet = ranks.rank() > 0
    return work()


def _leave() -> None:
    """A thread of gloo's that is still running when Python ends aborts the process."""
    gc.collect()  # finished trainers hold on to the group
    if dist.is_initialized():
        dist.destroy_process_group()
