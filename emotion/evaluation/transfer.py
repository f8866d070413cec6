"""A saved run on another corpus."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from emotion.corpora import read_corpus
from emotion.corpora.base import Corpus
from emotion.corpora.labels import emotion_key, spelling_key
from emotion.data.noise import Noise
from emotion.data.protocol import conditions
from emotion.data.recordings import Survey
from emotion.errors import refuse, require, some
from emotion.evaluation.results import identified, publish, tested
from emotion.features.store import FeatureStore
from emotion.files import digest, folder_name, read_json, remove
from emotion.inference.predictor import load
from emotion.inference.saved import Origin
from emotion.inference.sources import PathLike
from emotion.layers import Data, Options, data_options, flag_layer, to_layer
from emotion.run import Run
from emotion.tasks import Classification, Regression
from emotion.utterance import Utterance

FILES = ("summary.json", "report.html", "predictions.csv")
FOR_SCORING = ("skip_unusable", "pair_tolerance", "noise", "snr", "split_seed")


def evaluate(
    run: PathLike,
    data: Data,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    options: Options = (),
    corpus: str | None = None,
) -> Run:
    """Score a run, or one of its folds, on the utterances of `data` that it never saw. `options` are `data.` ones."""
    layer, predictor = flag_layer(data, corpus=corpus) | to_layer(options), load(run)
    first, task, origins = predictor.models[0], predictor.task, [saved.origin for saved in predictor.models]
    settings = replace(data_options(layer, FOR_SCORING), enroll=first.inputs.enroll)
    if isinstance(task, Regression):
        settings = replace(settings, target=settings.target or task.names)
    found = read_corpus(settings)
    utterances, notes = found.utterances, list[str]()
    if isinstance(task, Classification):
        utterances, notes = _matched(found, task.labels)
    elif isinstance(task, Regression):
        require(len(found.targets) == len(task.names), f"data.target needs a column for each of {some(task.names)}.")
        others = (name for name in found.targets if name not in task.names)  # those go by their order
        names = {name: name if name in found.targets else next(others) for name in task.names}
        utterances = [replace(u, scores={ours: u.scores[theirs] for ours, theirs in names.items()}) for u in utterances]
        for name, low, high in zip(task.names, task.low, task.high, strict=True):
            values, slack = [u.scores[name] for u in utterances], (high - low) / 2
            scales = f"{name} runs from {min(values):g} to {max(values):g} here, and {low:g} to {high:g} in training"
            require(low - slack <= min(values) and max(values) <= high + slack, f"{scales}. Put them on one scale.")

    store = FeatureStore(utterances)
    survey = Survey(store, first.inputs.features, settings)
    unseen = {
        key: row for key, row in survey.rows.items() if not any(o.has_recording(survey.prints[key]) for o in origins)
    }
    require(unseen, "The model trained on every one of these utterances. Its own summary has the honest score.")
    if seen := len(survey.rows) - len(unseen):
        notes.append(f"Left out {seen} utterances that the model trained on.")
    rows = list(unseen.values())
    if settings.noise:
        require("audio" in predictor.sources, "Noise needs a model of audio.")
        noise = Noise(settings)
        rows = [store.add(noise.added_to(store.utterances[row], survey.prints[key][0])) for key, row in unseen.items()]
    utterances = [store.utterances[row] for row in rows]
    if settings.enroll:
        require(all(u.speaker for u in utterances), "A run fitted with enrolment needs each utterance's speaker.")
        own = defaultdict[str | None, list[int]](list)
        for row, utterance in zip(rows, utterances, strict=True):
            own[utterance.speaker].append(row)
            store.own_clips[row] = own[utterance.speaker]

    contents = [(u.id, u.label, u.scores, u.speaker, survey.contents(u.id), repr(u.perturbations)) for u in utterances]
    identity = digest([saved.digest for saved in predictor.models], contents)
    folder = Path(out or Path("runs", folder_name(first.name, "on", found.name, identity[:8]))).expanduser()
    _make_way(folder, identity, overwrite)
    for feature in (feature for saved in predictor.models for feature in saved.inputs.features):
        store.extract(feature, rows, "Extracting features")
    refuse("These utterances cannot be used:", [store.problem(row) for row in rows if row in store.failures])
    result = tested(first, store, rows, predictor.average(store, rows), first.model.spec.examples(store, rows).truth)

    synthetic = found.synthetic or predictor.synthetic
    summary: dict[str, Any] = {
        "model": first.name,
        "corpus": found.name,
        "synthetic": synthetic,
        "split": "evaluation",
        "protocol": f"trained on {first.origin.corpus}, tested on {found.name}{conditions(settings)}",
        "speakers_heard": _heard(utterances, found.name, origins, bool(seen)),
        "notes": notes + survey.notes,
        "speakers": len({u.speaker for u in utterances} - {None}),
        "labels": task.labels if isinstance(task, Classification) else [],
        "baselines": {},
        "folds": [],
        "identity": identity,
    }
    remove(folder / "summary.json")
    publish(folder, summary, task, identified(result["test"], utterances, 0, 0, synthetic), [result])
    return Run(folder)


def _matched(corpus: Corpus, labels: list[str]) -> tuple[list[Utterance], list[str]]:
    """The utterances whose label the model has, under the model's name for it."""
    require(corpus.labels, "The data has no column named label or emotion. Name it with data.columns.label=NAME.")
    exact, usual = ({key(label): label for label in labels} for key in (spelling_key, emotion_key))
    names = {own: exact.get(spelling_key(own)) or usual.get(emotion_key(own)) for own in corpus.labels}
    matches = [own if own == name else f"{own} as {name}" for own, name in names.items() if name]
    require(
        matches,
        f"None of the labels {some(corpus.labels, 12)} is one of the model's: {some(labels, 12)}. "
        "Match them with data.merge.THEIRS=OURS.",
    )
    notes = [f"Labels matched: {', '.join(matches)}."]
    if strays := Counter(u.label or "no label" for u in corpus.utterances if not names.get(u.label or "")):
        counts = ", ".join(f"{label} ({count})" for label, count in strays.items())
        notes.append(f"Left out {strays.total()} utterances whose label the model lacks: {counts}.")
    if others := [label for label in labels if label not in names.values()]:
        notes.append(f"The model can also answer {', '.join(others)}, which counts as an error.")
    return [replace(u, label=name) for u in corpus.utterances if (name := names.get(u.label or ""))], notes


def _heard(utterances: list[Utterance], corpus: str, origins: list[Origin], shares_clips: bool) -> bool | None:
    speakers, trained_on = {u.speaker for u in utterances}, set(origins[0].corpus.split("+"))
    # Among joined corpora, a speaker has the name of their own in front.
    bare = {name.rpartition("/")[2] for name in speakers if name}
    aliases = {*filter(None, speakers), *bare, *(f"{part}/{name}" for part in trained_on for name in bare)}
    if any(origin.has_speaker(name) for name in aliases for origin in origins):
        return shares_clips or bool(trained_on & set(corpus.split("+"))) or None  # two corpora may each have an 03
    return None if None in speakers or not all(origin.speakers for origin in origins) else False


def _make_way(folder: Path, identity: str, overwrite: bool) -> None:
    require(not folder.is_file(), f"--out {folder} is a file.")
    require(not (folder / "folds.json").exists(), f"{folder} holds a trained run. Choose another --out.")
    same = (
        (folder / "summary.json").is_file()
        and not overwrite
        and read_json(folder / "summary.json").get("identity") == identity
    )
    taken = any((folder / name).exists() for name in FILES) and not folder.name.endswith(identity[:8])
    require(overwrite or same or not taken, f"{folder} holds other results. Choose another --out, or say --overwrite.")
