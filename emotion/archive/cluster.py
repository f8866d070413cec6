"""A job's batches on Ray Data, which starts a worker again if it dies."""

import logging
import os
import pickle
import socket
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from emotion.archive.journal import Entry
from emotion.archive.worker import Stamped, Worker
from emotion.errors import EmotionError
from emotion.runtime.progress import console


class RemoteWorker:
    def __init__(self, worker: Worker) -> None:
        console.quiet = True
        self.worker = worker

    def __call__(self, rows: dict[str, Any]) -> dict[str, list[bytes]]:
        return {"entries": [pickle.dumps(self.worker(pickle.loads(batch))) for batch in rows["item"]]}


def on_cluster(address: str, worker: Worker, batches: Sequence[Sequence[Stamped]]) -> Iterator[list[Entry]]:
    """Yield each batch's entries, in the order in which they finish. Every node must see the files and the model."""
    try:
        import ray
    except ModuleNotFoundError as error:
        raise EmotionError("--ray needs the extra 'ray': pip install '.[ray]'") from error

    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    is_ours = not ray.is_initialized()
    try:
        if is_ours:
            _require_listener(address)
            ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError) as error:
        raise EmotionError(f"No Ray cluster answers at {address}: {error}") from error
    try:
        ray.data.DataContext.get_current().enable_progress_bars = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        resource = "GPU" if worker.device.startswith("cuda") else "CPU"
        count = min(len(batches), max(1, int(ray.cluster_resources().get(resource, 1))))
        inputs = ray.data.from_items(list(map(pickle.dumps, batches)), override_num_blocks=len(batches))
        outputs = inputs.map_batches(
            RemoteWorker,
            fn_constructor_args=[replace(worker)],  # a copy, without the loaded model
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=count, initial_size=count),
            batch_size=1,
            num_cpus=1,
            num_gpus=int(resource == "GPU"),
        )
        for row in outputs.iter_rows():
            yield pickle.loads(row["entries"])
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise EmotionError(f"The job failed on the cluster: {cause} The same command goes on with it.") from error
    finally:
        if is_ours:
            ray.shutdown()


def _require_listener(address: str) -> None:
    """Try a HOST:PORT first, since Ray would go on trying for minutes."""
    place = urlsplit(address if "://" in address else f"//{address}")
    if place.hostname and place.port:
        socket.create_connection((place.hostname, place.port), timeout=10).close()
