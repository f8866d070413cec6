"""Trials of a search, ranked by cross-validation beside one test split, which only the winner meets."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import torch

from emotion.config.options import Options
from emotion.config.overrides import Overrides, flatten, from_flags
from emotion.corpora import Data, sources_of
from emotion.data.config import configure
from emotion.data.module import DataModule
from emotion.errors import EmotionError, require, unknown
from emotion.evaluation.run import Run
from emotion.runtime.progress import notify
from emotion.storage.files import PathLike, WriteError, digest, read_json
from emotion.storage.locks import alone
from emotion.storage.outputs import require_ours, write_json
from emotion.training.fit import fit
from emotion.training.identity import identity_of
from emotion.training.jobs import default_jobs
from emotion.training.search import Search
from emotion.training.workers import Workers

INNER_FOLDS = 5

Trial = dict[str, Any]  # its "number", "point" and "options"; once it ends its "score" and "interval", or an "error"


class Sweep(NamedTuple):
    trials: list[Trial]  # the best first
    metric: str
    winner: Run  # the best trial's options, trained again and tested


@dataclass(frozen=True)
class Runner:
    """It has what all trials share."""

    folder: Path
    config: str | None
    options: Overrides
    metric: str
    device: str
    wandb: bool
    jobs: int | None = None

    def fit(self, name: str, options: Overrides) -> Run:
        out = self.folder / name
        return fit(
            config=self.config,
            options=self.options | options,
            out=out,
            device=self.device,
            jobs=self.jobs,
            wandb=self.wandb,
        )

    def __call__(self, trial: Trial) -> Trial:
        try:
            summary = self.fit(f"trial-{trial['number']}", trial["options"]).summary
        except WriteError:
            raise
        except EmotionError as error:  # such as a rate at which it diverges
            return trial | {"error": str(error)}
        if self.metric not in summary["scores"]:
            raise unknown("metric", self.metric, summary["scores"])
        if summary["scores"][self.metric] is None:
            return trial | {"error": f"Its {self.metric} is undefined."}
        return trial | {"score": summary["scores"][self.metric], "interval": summary["intervals"].get(self.metric)}


def sweep(
    file: PathLike,
    data: Data = None,
    *,
    out: PathLike,
    trials: int | None = None,
    options: Options = (),
    jobs: int | None = None,
    device: str = "auto",
    wandb: bool = False,
) -> Sweep:
    """Run a W&B sweep file with no account. The same call goes on where it stopped, also to more trials.

    Args:
        file: The sweep, such as one of configs/sweeps/.
        data: The corpus, as for `emotion.fit`, in place of the file's own.
        out: The sweep's folder, which gets a run for each trial and one for the winner.
        trials: How many to run in all. By default it is the file's `run_cap`, or a whole grid.
        options: Options for every trial, as for `emotion.fit`.
        jobs: How many trials run side by side. By default it suits the model and the machine.
        device: "auto", "cpu", "cuda:N" or "mps".
        wandb: Log each trial to Weights & Biases.
    """
    search, folder, given = Search.read(Path(file)), Path(out).expanduser(), flatten(options)
    count = min(trials or search.run_cap or search.size, search.size)
    require(1 <= count < float("inf"), "Say how many --trials to run.")
    varied = search.options(search.next_point([]))
    for key in varied.keys() & given.keys():
        raise EmotionError(f"The sweep varies {key}, so it cannot be set for every trial.")
    shared: Overrides = {"data.inner_folds": INNER_FOLDS} | search.fixed | from_flags(sources_of(data), {}) | given
    config = shared.pop("config", None)

    # The first trial's data is read here, so that a fault ends the sweep and the trials find their features cached.
    module = DataModule(configure(config=config, options=shared | varied, device=device))
    model = module.config.build_model(module.select())
    identity = digest(identity_of(module), repr(search.space), search.choices, search.metric, search.is_maximised)
    jobs = jobs or default_jobs(module, model, int(count) * INNER_FOLDS)
    runner = Runner(folder, config, shared, search.metric, device, wandb)
    with alone(folder / ".locks/sweep", f"sweeping in {folder}"):
        done = _search(search, runner, _Record(folder / "sweep.json", identity), int(count), jobs)

    scored = sorted((t for t in done if "score" in t), key=lambda t: t["score"], reverse=search.is_maximised)
    failed = [trial for trial in done if "error" in trial]
    if not scored:
        raise EmotionError(f"Every trial failed. The first: {failed[0]['error']}")
    tested = scored[0]["options"] | {"data.inner_folds": None, "data.split": module.config.data.split}
    return Sweep(scored + failed, search.metric, runner.fit(f"winner-{scored[0]['number']}", tested))


class _Record:
    """The trials so far, in a file that is written whenever one starts or ends."""

    def __init__(self, path: Path, identity: str) -> None:
        require_ours([path])
        stored: Any = read_json(path) if path.exists() else {"identity": identity, "trials": []}
        require(
            stored["identity"] == identity, f"{path.parent} holds another sweep, or other data. Choose another --out."
        )
        self.path, self.identity = path, identity
        self.trials: dict[int, Trial] = {trial["number"]: trial for trial in stored["trials"]}

    def put(self, trial: Trial) -> None:
        self.trials[trial["number"]] = trial
        write_json(self.path, {"identity": self.identity, "trials": list(self.trials.values())})


def _search(search: Search, runner: Runner, record: _Record, count: int, jobs: int) -> list[Trial]:
    def waiting() -> Iterator[Trial]:
        yield from [trial for trial in record.trials.values() if trial.keys().isdisjoint(("score", "error"))]
        while len(record.trials) < count:
            point = search.next_point([(trial["point"], trial.get("score")) for trial in record.trials.values()])
            trial = {"number": len(record.trials), "point": point, "options": search.options(point)}
            record.put(trial)
            yield trial

    for trial in map(runner, waiting()) if jobs == 1 else _side_by_side(runner, waiting(), jobs):
        record.put(trial)
        outcome = f"validation {search.metric} {trial['score']:.4f}" if "score" in trial else trial["error"]
        notify(f"trial-{trial['number']}: {outcome}")
    return list(record.trials.values())


def _side_by_side(runner: Runner, trials: Iterator[Trial], jobs: int) -> Iterator[Trial]:
    """Ask for each trial only when a worker is free, so that the search knows all that has ended."""
    single = replace(runner, jobs=1)
    with Workers(jobs, max(1, torch.get_num_threads() // jobs), own_gpu=":" not in runner.device) as workers:
        running: set[Future] = {workers.submit(single, trial) for trial in islice(trials, jobs)}
        while running:
            ended, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in ended)
            running |= {workers.submit(single, trial) for trial in islice(trials, len(ended))}
