"""`predict --out`: the answers go into a journal, from which the table is written again now and then."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from emotion.archive.cluster import on_cluster
from emotion.archive.journal import Entry, Journal
from emotion.archive.tables import writer_for
from emotion.archive.worker import Stamped, Worker
from emotion.config.options import Options
from emotion.errors import EmotionError, require
from emotion.inference.adapting import LabelNames
from emotion.inference.predictor import CHUNK
from emotion.inference.rttm import Rttm
from emotion.inference.sources import FILE_SOURCES
from emotion.inference.text import columns_of
from emotion.runtime.progress import notify, progress_bar
from emotion.saving.ready import READY, READY_FOLDER, locate
from emotion.storage.files import PathLike, digest, naming
from emotion.storage.locks import alone
from emotion.storage.outputs import check_output, remove_ours, write_text, writing
from emotion.storage.tables import to_csv
from emotion.utterance import Utterance, files_of

Paths = PathLike | Sequence[PathLike]

REWRITE_AFTER_S = 1
REWRITE_SHARE = 0.05  # of the time, at most, goes into writing the table again


class Outcome(NamedTuple):
    answered: int  # inputs, now and earlier
    failures: list[tuple[str, str]]  # each input's id, where it has one, and the cause


def predict_into(
    out: PathLike,
    inputs: Paths,
    run: PathLike = READY,
    *,
    labels: LabelNames = None,
    reference: Paths | None = None,
    timeline: bool = False,
    speakers: PathLike | None = None,
    enroll: Paths | None = None,
    options: Options = (),
    device: str = "auto",
    ray: str | None = None,
    overwrite: bool = False,
) -> Outcome:
    """Label files into a table. The same call goes on where it stopped, and answers new, changed and failed files.

    Args:
        out: A .csv or .parquet file. Beside it go a journal, and a table of any inputs that failed.
        inputs: Files, folders or manifests.
        run: The model, as for `emotion.load`.
        labels: As for `Predictor.predict`, and so are `reference`, `timeline`, `speakers`, `enroll` and `options`.
        device: "auto", "cpu", "cuda:N" or "mps".
        ray: The address of a Ray cluster to run on, "auto" for the one that this machine is in, or "local".
        overwrite: Start again, in place of earlier answers at `out`.
    """
    table, paths, model = Path(out).expanduser(), _paths(inputs), locate(run)
    write_table = writer_for(table)
    worker = Worker(
        run=READY if model == READY_FOLDER else model.absolute(),  # a node has its own copy of the package
        device=device,
        labels=labels,
        reference=_absolute(reference),
        enroll=_absolute(enroll),
        timeline=timeline or speakers is not None,
        rttm=Rttm(speakers) if speakers else None,
    )
    predictor, unread = worker.predictor, list[EmotionError]()
    require(not worker.timeline or "audio" in predictor.info.sources, "A timeline needs a model of audio.")
    data = predictor.reading(options)
    utterances = _distinct(predictor.gather(paths, None, data, unread.append))
    require(utterances, "\n".join(map(str, unread)) or "There is nothing to label.")
    if worker.rttm:
        worker.rttm.first_input = str(utterances[0].file)
    job = digest(
        predictor.backend.digest,
        [str(path.resolve()) for path in (*paths, *(worker.enroll or []))],
        [worker.timeline, worker.rttm and worker.rttm.recordings, asdict(data)],
    )
    columns = columns_of(predictor.info, worker.timeline, bool(speakers))
    journal, failed = Journal(table.with_name(f"{table.name}.journal")), failures_file(table)

    def failures() -> list[tuple[str, str]]:
        present = {utterance.id for utterance in utterances}
        return [("", str(error)) for error in unread] + [pair for pair in journal.errors.items() if pair[0] in present]

    def publish() -> None:
        with writing(table) as draft:
            write_table(draft, columns, journal.answers(utterance.id for utterance in utterances))
        if failures():
            write_text(failed, to_csv([["file", "error"], *failures()]))
        else:
            remove_ours(failed)

    with ExitStack() as locks:
        with naming(table):
            locks.enter_context(alone(table.with_name(f".{table.name}.lock"), f"writing {table}"))
        _open(journal, job, [table, failed], [*paths, *files_of(utterances)], overwrite)
        stamped = ((utterance, _stamp(utterance)) for utterance in utterances)
        todo = [(utterance, stamp) for utterance, stamp in stamped if journal.stamps.get(utterance.id) != stamp]
        if len(todo) < len(utterances):
            notify(f"{len(utterances) - len(todo):,} of {len(utterances):,} were answered earlier.")
        _work(_entries(worker, todo, ray), len(todo), journal, publish)
    return Outcome(len(journal.stamps), failures())


def failures_file(table: Path) -> Path:
    return table.with_name(f"{table.name}.failed.csv")


def _paths(given: Paths) -> list[Path]:
    return [Path(path) for path in ([given] if isinstance(given, str | os.PathLike) else given)]


def _absolute(given: Paths | None) -> list[Path] | None:
    return None if given is None else [path.absolute() for path in _paths(given)]


def _distinct(utterances: Iterable[Utterance]) -> list[Utterance]:
    """Keep an input that was named twice once, and give its files paths that hold on any node."""
    by_id: dict[str, Utterance] = {}
    for utterance in utterances:
        files = {kind: getattr(utterance, kind) for kind in FILE_SOURCES}
        utterance = replace(utterance, **{kind: file.absolute() for kind, file in files.items() if file})
        is_same = by_id.setdefault(utterance.id, utterance) == utterance
        require(is_same, f"Two inputs have the id '{utterance.id}', so their answers could not be told apart.")
    return list(by_id.values())


def _stamp(utterance: Utterance) -> str:
    states = [
        (str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files_of([utterance]) if file.exists()
    ]
    return digest(states, utterance.start, utterance.end, utterance.text)[:16]


def _open(journal: Journal, job: str, outputs: list[Path], inputs: list[Path], overwrite: bool) -> None:
    earlier = journal.job()
    for output in outputs:
        check_output(output, overwrite or earlier is not None, inputs)
    if overwrite or earlier is None:
        journal.start(job)
        return
    other = f"{journal.path} is of another model, other inputs or other options."
    require(earlier == job, f"{other} Choose another --out, or start again with --overwrite.")
    journal.resume()


def _entries(worker: Worker, todo: list[Stamped], ray: str | None) -> Iterator[list[Entry]]:
    batches = list(batched(todo, 1 if worker.timeline else CHUNK))  # a timeline's recording may take minutes
    return on_cluster(ray, worker, batches) if ray and batches else map(worker, batches)


def _work(batches: Iterable[list[Entry]], count: int, journal: Journal, publish: Callable[[], None]) -> None:
    publish()  # so that an output which cannot be written fails before the work
    due = 0.0
    try:
        with progress_bar("Predicting", count) as advance:
            for entries in batches:
                journal.add(entries)
                advance(len(entries))
                started = time.monotonic()
                if started >= due:
                    publish()
                    due = started + max(REWRITE_AFTER_S, (time.monotonic() - started) / REWRITE_SHARE)
    finally:
        publish()
