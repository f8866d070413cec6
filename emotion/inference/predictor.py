"""Predictions for new audio, from one fold's model or the average of a run's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from emotion.audio import duration
from emotion.errors import Absent, EmotionError, refuse, require, some
from emotion.features.store import FeatureStore
from emotion.files import read_json
from emotion.inference.saved import SavedModel, check_format
from emotion.inference.sources import Audio, OnError, PathLike, gather, is_array, paired, with_text
from emotion.layers import Options, data_options, to_layer
from emotion.options import DataOptions
from emotion.progress import console
from emotion.utterance import Utterance

CHUNK = 128  # utterances in memory at a time
WHOLE_UP_TO_S = 30  # or the longest training clip; a longer recording is cut into stretches of speech

Prediction = dict[str, Any]


class Answer(NamedTuple):
    place: dict[str, Any]  # the file, and in a timeline the start and end
    values: Tensor
    missing: list[str]  # the slots that it was made without


def load(run: PathLike) -> "Predictor":
    """Load a run, one of its folds, or a fold's `model` folder."""
    first, *others = model_folders(Path(run))
    saved = SavedModel.load(first)
    return Predictor([saved, *map(SavedModel.load, others if saved.model.averaged else [])])


def model_folders(path: Path) -> list[Path]:
    for folder in (path, path / "model"):
        if (folder / "model.json").is_file():
            return [folder]
    require(path.exists(), f"{path} does not exist.")
    require((path / "folds.json").is_file() or (path / "summary.json").is_file(), f"{path} is not a run or a model.")
    require((path / "summary.json").is_file(), f"{path} is unfinished. Repeat its `emotion fit` to finish it.")
    summary = read_json(path / "summary.json")
    check_format(summary, path)
    require(summary.get("folds"), f"{path} is an evaluation, and holds no model.")
    folders = [path / fold["folder"] / "model" for fold in summary["folds"]]
    for folder in folders:
        require((folder / "model.json").is_file(), f"{path} has lost its model in {folder.parent.name}.")
    return folders


class Predictor:
    def __init__(self, models: list[SavedModel]) -> None:
        self.models, first = models, models[0]
        self.task, self.synthetic, self.sources = first.model.task, first.origin.synthetic, first.inputs.sources
        self.optional_slots = first.model.optional_slots
        self.longest = max(WHOLE_UP_TO_S, *(saved.origin.longest + 1 for saved in models))

    def predict(self, audio: Audio = (), sample_rate: float | None = None, **keywords: Any) -> list[Prediction]:
        """The predictions of `stream`, as a list."""
        return list(self.stream(audio, sample_rate, **keywords))

    def stream(
        self,
        audio: Audio = (),
        sample_rate: float | None = None,
        *,
        text: str | None = None,
        timeline: bool = False,
        enroll: Audio | None = None,
        options: Options = (),
        on_error: OnError | None = None,
    ) -> Iterator[Prediction]:
        """A dict for each file, each file in a folder, each row of a manifest, or an array with its sample rate.

        `text` is what a single clip says. `timeline` gives a dict for each stretch of speech. `enroll` is the
        speaker's own clips, for a run fitted with enrolment. `options` are `data.` options.
        A bad input raises EmotionError, unless `on_error` is given to receive it.
        """
        require(text is None or "text" in self.sources, "This model reads no text. Leave out --text.")
        require(
            not timeline or ("audio" in self.sources and text is None),
            "--timeline needs a model of audio, and no --text.",
        )
        data, report = data_options(to_layer(options)) if options else DataOptions(), on_error or _raise
        enrolment = self._enrolment(enroll, sample_rate, data)
        idle = [f"data.given.{name}" for name in data.given if f"given.{name}" not in self.sources]
        require(not idle, f"This model reads no {some(idle)}.")
        utterances = self._gather(audio, sample_rate, data, report)
        if text is not None:
            alone = isinstance(audio, list | tuple) and not audio
            utterances = with_text([Utterance("<text>")] if alone else utterances, text)
        answers = self._timelines(utterances, enrolment) if timeline else self._clips(utterances, enrolment)
        for answer in answers:
            if isinstance(answer, EmotionError):
                report(answer)
            else:
                marks = {"missing": answer.missing} if self.optional_slots else {}
                marks |= {"synthetic": True} if self.synthetic else {}  # type: ignore[dict-item]
                yield answer.place | self.task.describe(answer.values) | marks

    def _clips(
        self, utterances: Iterator[Utterance], enrolment: FeatureStore | None
    ) -> Iterator[Answer | EmotionError]:
        def is_long(utterance: Utterance) -> bool:
            return self.sources == {"audio"} and utterance.has("audio") and duration(utterance) > self.longest

        for long, group in groupby(utterances, is_long):
            for chunk in _chunks(group, 1 if long else CHUNK):
                yield from [self._pooled(chunk[0], enrolment)] if long else self._answers(chunk, enrolment)

    def _pooled(self, utterance: Utterance, enrolment: FeatureStore | None) -> Answer | EmotionError:
        """The mean over its stretches of speech, each weighed by its length."""
        total, seconds = torch.tensor(0.0), 0.0
        for answer in self._timelines([utterance], enrolment):
            if isinstance(answer, EmotionError):
                return answer
            length = answer.place["end"] - answer.place["start"]
            total, seconds = total + length * answer.values, seconds + length
        return (
            Answer({"file": utterance.id}, total / seconds, [])
            if seconds
            else EmotionError(f"{utterance.id}: no speech was found in it")
        )

    def _timelines(
        self, utterances: Iterable[Utterance], enrolment: FeatureStore | None
    ) -> Iterator[Answer | EmotionError]:
        from emotion.inference.segments import segments

        for utterance in utterances:
            try:
                require(utterance.has("audio"), "it has no audio file")
                for chunk in _chunks(segments(utterance, self.models[0].origin.margins), CHUNK):
                    for answer, segment in zip(self._answers(chunk, enrolment), chunk, strict=True):
                        if isinstance(answer, Answer):
                            answer.place.update(start=segment.start, end=segment.end)
                        yield answer
            except (EmotionError, OSError) as error:
                yield EmotionError(f"{utterance.id}: {getattr(error, 'strerror', None) or error}")

    def _gather(
        self, audio: Audio, sample_rate: float | None, data: DataOptions, report: OnError
    ) -> Iterator[Utterance]:
        utterances = gather(audio, sample_rate, self.sources, data, report)
        in_files = self.sources & {"audio", "video", "ema", "openface"}
        return paired(utterances) if len(in_files) > 1 and not self.task.any_slot else utterances

    def _enrolment(self, clips: Audio | None, sample_rate: float | None, data: DataOptions) -> FeatureStore | None:
        if not self.models[0].inputs.enroll:
            require(clips is None, "This run was not fitted with data.enroll=true, so it cannot use --enroll.")
            return None
        if clips is None:
            raise EmotionError("This run was fitted with enrolment. Give it clips of the same speaker with --enroll.")
        store = FeatureStore(
            list(self._gather(clips, sample_rate if is_array(clips) else None, data, _raise)), cached=False
        )
        require(len({u.speaker for u in store.utterances}) == 1, "--enroll takes the clips of one speaker.")
        for feature in (feature for saved in self.models for feature in saved.inputs.features):
            store.extract(feature, range(len(store.utterances)))
        refuse("These enrolment clips cannot be used:", [store.problem(row) for row in store.failures])
        console.print(f"Enrolment clips: {len(store.utterances)}. Give five or more, of mixed emotions.")
        return store

    def _answers(self, utterances: list[Utterance], enrolment: FeatureStore | None) -> list[Answer | EmotionError]:
        store, slots = FeatureStore(utterances, cached=False, enrolment=enrolment), list(self.models[0].inputs.slots)
        given = {row: list[str]() for row in range(len(utterances))}
        absences: dict[int, EmotionError] = {}
        for slot in slots:
            for feature in (feature for saved in self.models for feature in saved.inputs.slots[slot]):
                store.extract(feature, given)
            for row in given:
                if row not in store.failures:
                    given[row].append(slot)
                elif isinstance(store.failures[row], Absent) and (self.optional_slots or self.task.any_slot):
                    absence = store.failures.pop(row)
                    if row not in absences or str(absences[row]).startswith("it has no"):  # the more telling one
                        absences[row] = absence
        store.failures = {row: absences[row] for row in absences if not given[row]} | store.failures
        by_slots, answers = defaultdict(list), dict[int, Answer | EmotionError]()
        for row in given:
            if row in store.failures:
                answers[row] = EmotionError(store.problem(row))
            else:
                by_slots[tuple(given[row])].append(row)
        for present, rows in by_slots.items():
            missing = [slot for slot in slots if slot not in present]
            for row, values in zip(rows, self.average(store, rows, present), strict=True):
                answers[row] = Answer({"file": utterances[row].id}, values, missing)
        return [answers[row] for row in given]

    def average(self, store: FeatureStore, rows: Sequence[int], slots: Iterable[str] | None = None) -> Tensor:
        return torch.stack([saved.predict(store, rows, slots) for saved in self.models]).mean(dim=0)


def _chunks(items: Iterator[Utterance], size: int) -> Iterator[list[Utterance]]:
    while chunk := list(islice(items, size)):
        yield chunk


def _raise(error: EmotionError) -> None:
    raise error
