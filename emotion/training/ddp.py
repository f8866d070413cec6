"""One model on several devices. The ranks start before the data is read, so that they share the extraction."""

import atexit
import gc
import os
import socket
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment
from pytorch_lightning.strategies import DDPStrategy

from emotion.devices import ranks
from emotion.errors import require
from emotion.runtime.progress import console
from emotion.training.workers import Workers

PATIENCE = timedelta(hours=12)  # the others wait while the first rank scores a fold
SLURM_PORTS = range(15_000, 25_000)


class OneDeviceARank(LightningEnvironment):
    """It shows Lightning each rank as a node with one device, which holds however ranks and GPUs are spread."""

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return 0

    def node_rank(self) -> int:
        return ranks.rank()

    def teardown(self) -> None:
        """Leave the launcher's variables for the next fold."""


def launch[Result](work: Callable[[], Result], devices: int | None, device: str) -> Result:
    """Do the work as one rank of a torchrun or srun job, or in `devices` new processes, or alone."""
    _adopt_slurm()
    if "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1:
        return _as_rank(work, device, devices)
    if devices in (None, 1):
        return work()
    assert devices is not None
    gpus = 0 if device == "cpu" else torch.cuda.device_count()
    require(1 < devices <= (gpus or devices), f"--devices is {devices}, and this machine has {gpus} GPUs.")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with Workers(devices, max(1, torch.get_num_threads() // devices), own_gpu=False) as workers:
        results = list(workers.map(partial(_as_local_rank, work, device, devices, port), range(devices)))
    return results[0]


def trainer_settings(device: torch.device) -> dict[str, Any]:
    devices = [device.index] if device.type == "cuda" else 1
    if ranks.count() == 1:  # said outright, or Lightning takes a SLURM array job for a cluster
        return {"devices": devices, "plugins": [LightningEnvironment()]}
    # A GAN's players take turns, so each step leaves some weights without a gradient.
    strategy = DDPStrategy(cluster_environment=OneDeviceARank(), find_unused_parameters=True)
    return {"devices": devices, "num_nodes": ranks.count(), "strategy": strategy}


def gpu_for(local_rank: int, local_count: int, visible: int) -> int:
    """Choose a rank's GPU. One that sees a single GPU was given its own, as by srun --gpus-per-task=1."""
    require(visible == 1 or local_count <= visible, f"This machine has {local_count} ranks, and {visible} GPUs.")
    return local_rank % visible


def _as_local_rank[Result](work: Callable[[], Result], device: str, devices: int, port: int, rank: int) -> Result:
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(devices), MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    return _as_rank(work, device, devices)


def _adopt_slurm() -> None:
    """State a task's place in torchrun's terms, as far as a container has not done so."""
    variables = os.environ
    if int(variables.get("SLURM_STEP_NUM_TASKS", 1)) == 1:
        return
    variables.setdefault("RANK", variables["SLURM_PROCID"])
    variables.setdefault("WORLD_SIZE", variables["SLURM_STEP_NUM_TASKS"])
    nodes = variables.get("SLURM_STEP_NODELIST") or variables.get("SLURM_NODELIST", "127.0.0.1")
    variables.setdefault("MASTER_ADDR", SLURMEnvironment.resolve_root_node_address(nodes))
    step = 100 * int(variables.get("SLURM_JOB_ID", 0)) + int(variables.get("SLURM_STEP_ID", 0))
    variables.setdefault("MASTER_PORT", str(SLURM_PORTS[step % len(SLURM_PORTS)]))


def _as_rank[Result](work: Callable[[], Result], device: str, devices: int | None) -> Result:
    require(device in ("auto", "cpu", "cuda"), f"Each rank has its own GPU, so --device cannot be {device}.")
    for name in ("MASTER_ADDR", "MASTER_PORT"):
        require(name in os.environ, f"The launcher set RANK, but not {name}. Set it too, or use torchrun or srun.")
    on_gpu = device != "cpu" and torch.cuda.is_available()
    by_nccl = on_gpu and dist.is_nccl_available()
    if not dist.is_initialized():
        dist.init_process_group("cpu:gloo,cuda:nccl" if by_nccl else "gloo", timeout=PATIENCE)
        atexit.register(_leave)
    # Launchers differ in what they say of a rank's neighbours, so the ranks ask each other. That runs on gloo.
    hosts = ranks.gathered(socket.gethostname())
    host = hosts[ranks.rank()]
    here = hosts.count(host)
    require(devices in (None, here), f"--devices is {devices}, but the launcher started {here} on this machine.")
    if on_gpu:
        torch.cuda.set_device(gpu_for(hosts[: ranks.rank()].count(host), here, torch.cuda.device_count()))
    if by_nccl:
        gpus = ranks.gathered(str(torch.cuda.get_device_properties(None).uuid))
        require(len(set(gpus)) == len(gpus), "Several ranks share a GPU. Start one for each GPU, or use --device cpu.")
    console.quiet = ranks.rank() > 0
    return work()


def _leave() -> None:
    """End the process group, since a thread of gloo's that still runs when Python ends aborts the process."""
    gc.collect()  # finished trainers hold on to the group
    if dist.is_initialized():
        dist.destroy_process_group()
