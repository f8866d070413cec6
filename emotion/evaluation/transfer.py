"""A saved run on another corpus."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from emotion.config.options import DataOptions, Options
from emotion.config.overrides import flatten, from_flags, paths_in
from emotion.config.schema import data_options
from emotion.corpora import Data, read_corpus, sources_of
from emotion.data.conditions import Condition
from emotion.data.heard import heard_recordings, speakers_heard
from emotion.data.protocol import conditions
from emotion.data.survey import Survey
from emotion.errors import require
from emotion.evaluation import layout
from emotion.evaluation.groups import By, group_columns
from emotion.evaluation.report import Tests
from emotion.evaluation.results import identified, publish
from emotion.evaluation.run import Run
from emotion.evaluation.testers import tester_for
from emotion.inference.adapting import LabelNames, label_list
from emotion.inference.backend import ModelInfo
from emotion.saving.ready import READY, READY_FOLDER, locate, with_ready
from emotion.storage.files import PathLike, digest, folder_name
from emotion.storage.outputs import remove_ours, require_no_inputs, require_ours
from emotion.tasks import load_task
from emotion.utterance import Utterance, files_of

ALL_HEARD = "The model trained on every one of these recordings. Its own summary has the honest score."
ALL_HEARD_BY_READY = (
    "The model, or the ready model that it started from, trained on every one of these recordings. "
    "A run with model.from_ready=false has heard only its own."
)
FOR_SCORING = ("skip_unusable", "pair_tolerance", "noise", "snr", "phone", "reverb", "split_seed")


def evaluate(
    run: PathLike,
    data: Data,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    options: Options = (),
    corpus: str | None = None,
    labels: LabelNames = None,
    by: By = None,
    device: str = "auto",
) -> Run:
    """Score a trained model on the utterances of a corpus that it never heard, and return the results.

    Args:
        run: A run, one of its folds, an exported file, or "ready".
        data: The corpus, as for `emotion.fit`.
        out: The folder of the results. By default it is a new one under runs/.
        overwrite: Replace other results at `out`.
        options: `data.` options, such as ["data.noise=white", "data.snr=10"].
        corpus: The name of a reader to force.
        labels: Answer only with these of the model's labels, and score only the utterances that have one.
        by: A column of the data, or several. Each of its groups is also scored by itself.
        device: "auto", "cpu", "cuda:N" or "mps".
    """
    overrides = from_flags(sources_of(data), {"corpus": corpus}) | flatten(options)
    path = locate(run)
    tester = tester_for(path, device)
    info = tester.backend.info
    name, origin = READY if path == READY_FOLDER else info.name, with_ready(info.origin)
    task = load_task(info.task, info.name)
    task, places = task.narrowed(label_list(labels)) if labels is not None else (task, None)
    settings = task.reading(replace(data_options(overrides, FOR_SCORING), enroll=info.needs_enrolment))
    found = read_corpus(settings)
    matched, notes = task.matched(found)

    survey = tester.survey(matched, settings)
    usable, speech_notes = survey.marked_for(info.front_end)
    heard = heard_recordings(origin, survey)
    left_out = [u for u in usable if u.id in heard]
    utterances = _under_condition([u for u in usable if u.id not in heard], survey, settings, info)
    require(utterances, ALL_HEARD_BY_READY if origin.started_from_ready else ALL_HEARD)
    groups = group_columns(by, utterances)
    if left_out:
        notes.append(f"Left out {len(left_out)} utterances that the model trained on, as they are or as copies.")
    if "audio" in info.sources and not info.origin.peaks:
        notes.append("This model is of format 1, which cannot recognise changed copies of its training clips.")

    contents = [(u.id, u.label, u.scores, u.speaker, survey.content(u.id), repr(u.perturbations)) for u in utterances]
    identity = digest(tester.backend.digest, contents, places)
    folder = Path(out or Path("runs", folder_name(name, "on", found.name, identity[:8]))).expanduser()
    _make_way(folder, identity, overwrite, paths_in(overrides) + files_of(utterances))
    result = tester.test(utterances, survey, task, places)

    synthetic = found.synthetic or info.origin.synthetic
    summary: dict[str, Any] = {
        "model": name,
        "corpus": found.name,
        "synthetic": synthetic,
        "split": "evaluation",
        "protocol": f"trained on {'+'.join(info.origin.corpora)}, tested on {found.name}{conditions(settings)}",
        "speakers_heard": speakers_heard(origin, found, utterances, left_out),
        "notes": notes + survey.notes + speech_notes + found.notes,
        "speakers": len({u.speaker for u in utterances} - {None}),
        "labels": task.classes(),
        "baselines": {},
        "folds": [],
        "identity": identity,
    }
    remove_ours(folder / "summary.json")
    table = identified(result["test"], utterances, 0, 0, replace(found, synthetic=synthetic))
    publish(folder, summary, task, Tests(table, [result], utterances), groups)
    return Run(folder)


def _under_condition(
    utterances: list[Utterance], survey: Survey, options: DataOptions, info: ModelInfo
) -> list[Utterance]:
    if not options.has_condition:
        return utterances
    require("audio" in info.sources, "Noise, a room or a phone line need a model of audio.")
    condition = Condition(options)
    return [condition.added_to(utterance, survey.content(utterance.id)[0]) for utterance in utterances]


def _make_way(folder: Path, identity: str, overwrite: bool, inputs: list[Path]) -> None:
    require(not folder.is_file(), f"--out {folder} is a file.")
    require(not layout.own_record(folder / "folds.json"), f"{folder} holds a trained run. Choose another --out.")
    layout.adopt_format_1(folder)
    outputs = [folder / name for name in layout.RESULTS]
    require_no_inputs(outputs, inputs)
    require_ours(outputs)
    earlier = layout.own_record(folder / "summary.json")
    replaceable = overwrite or earlier is None or earlier["identity"] == identity
    require(replaceable, f"{folder} holds other results. Choose another --out, or say --overwrite.")
