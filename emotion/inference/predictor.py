"""Answers for new recordings, from any back end."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import batched
from typing import BinaryIO

import numpy as np

from emotion.config.options import DataOptions, Options
from emotion.errors import Absent, EmotionError, NoSpeech, raise_it, require, some
from emotion.inference.adapting import Adapted, LabelNames, label_list, labels_of, neutral_place, reference_shift
from emotion.inference.answers import Answer, Labels
from emotion.inference.backend import Backend, Output
from emotion.inference.clips import NO_SPEECH, Clip, Timeline, TooLong, whole_clip
from emotion.inference.explaining import moments
from emotion.inference.rttm import Rttm
from emotion.inference.sources import FILE_SOURCES, Gatherer, Inputs, OnError, paired, with_text
from emotion.media.fingerprint import Fingerprint
from emotion.runtime.progress import notify
from emotion.runtime.threads import in_background, in_threads, one_ahead
from emotion.storage.files import PathLike
from emotion.utterance import Utterance

CHUNK = 64  # clips in memory at a time
FEW_CLIPS = 5

Result = tuple[Clip, Output | EmotionError]


class Predictor:
    """A loaded model. `emotion.load` makes one, and several threads may share it."""

    def __init__(self, backend: Backend) -> None:
        self.backend, self.info = backend, backend.info

    def predict(
        self,
        audio: Inputs = (),
        sample_rate: float | None = None,
        *,
        labels: LabelNames = None,
        reference: Inputs | None = None,
        text: str | None = None,
        timeline: bool = False,
        speakers: PathLike | BinaryIO | None = None,
        explain: bool = False,
        enroll: Inputs | None = None,
        options: Options = (),
        on_error: OnError | None = None,
    ) -> list[Answer]:
        """Return a dict for each recording, with its "file", "label" and "probabilities", or its "score".

        Where nobody speaks, those are None, and "reason" says so.

        Args:
            audio: A file, folder or manifest; a DataFrame, Dataset or Corpus; a file's bytes, or an open file; an
                array or tensor; a dict with "array" and "sampling_rate"; or a list of any of these.
            sample_rate: The rate of the arrays, in Hz.
            labels: Answer only with these of the model's labels.
            reference: Clips of ordinary, neutral speech by the same voice or microphone, to adapt to.
            text: What a single clip says, for a model that reads text.
            timeline: Answer each stretch of speech, with its "start" and "end" in seconds, and with its "channel"
                where the channels hold different people.
            speakers: A diariser's RTTM file. It gives a timeline in which each stretch has its "speaker".
            explain: Add each clip's "moments" with their weights for its label, and the run's "nearest" clips.
            enroll: Clips of the same speaker, for a run that was fitted with `data.enroll`.
            options: `data.` options for reading a manifest, as a dict or as "key=value" strings.
            on_error: A function that receives the EmotionError of each bad input. Without it, the first is raised.
        """
        answers = self.stream(
            audio,
            sample_rate,
            labels=labels,
            reference=reference,
            text=text,
            timeline=timeline,
            speakers=speakers,
            explain=explain,
            enroll=enroll,
            options=options,
            on_error=on_error,
        )
        return list(answers)

    def stream(
        self,
        audio: Inputs = (),
        sample_rate: float | None = None,
        *,
        labels: LabelNames = None,
        reference: Inputs | None = None,
        text: str | None = None,
        timeline: bool = False,
        speakers: PathLike | BinaryIO | None = None,
        explain: bool = False,
        enroll: Inputs | None = None,
        options: Options = (),
        on_error: OnError | None = None,
    ) -> Iterator[Answer]:
        """Yield the answers of `predict` as they are made."""
        report, sources = on_error or raise_it, self.info.sources
        timeline = timeline or speakers is not None
        require(text is None or "text" in sources, "This model reads no text. Leave out --text.")
        require(not timeline or "audio" in sources, "A timeline needs a model of audio.")
        require(not timeline or text is None, "A timeline takes no --text.")
        require(not (explain and timeline), "--explain takes whole clips, and no timeline.")
        require(not explain or "audio" in sources, "--explain needs a model of audio.")
        require(not explain or isinstance(self.info.answers, Labels), "--explain needs a model of labels.")
        data = self.reading(options)
        predictor = self.enrolled(enroll, sample_rate, data).adapted(labels, reference, sample_rate)
        utterances = self.gather(audio, sample_rate, data, report)
        if text is not None:
            is_alone = isinstance(audio, list | tuple) and not audio
            utterances = with_text([Utterance("<text>")] if is_alone else utterances, text)
        rttm = Rttm(speakers) if speakers else None
        for name, outcome in predictor.outcomes(utterances, timeline, rttm, explain):
            if isinstance(outcome, EmotionError):
                report(type(outcome)(f"{name}: {outcome}"))
            else:
                yield outcome

    def outcomes(
        self, utterances: Iterable[Utterance], timeline: bool = False, rttm: Rttm | None = None, explain: bool = False
    ) -> Iterator[tuple[str, Answer | EmotionError]]:
        """Yield each answer or error with its utterance's id."""
        for clip, output in self._timelines(utterances, rttm) if timeline else self.wholes(utterances):
            if isinstance(output, EmotionError) and not isinstance(output, NoSpeech):
                yield clip.utterance.id, output
            elif explain and isinstance(output, Output):
                yield clip.utterance.id, self.answer(clip, output) | self._explanation(clip, output)
            else:
                yield clip.utterance.id, self.answer(clip, output)

    def _explanation(self, clip: Clip, output: Output) -> Answer:
        if clip.utterance.samples is None and clip.utterance.has("audio"):
            notify(f"{clip.utterance.id} is too long to explain. Give its stretches in a manifest, by start and end.")
            return {"moments": [], "nearest": []}
        found = moments(self.backend, clip.utterance, output, clip.offset_s)
        return {"moments": found, "nearest": self.backend.nearest(clip.utterance)}

    def reading(self, options: Options) -> DataOptions:
        """Check the `data.` options of `predict`."""
        if not options:
            return DataOptions()
        # OmegaConf takes a tenth of a second to import, which a single prediction would feel.
        from emotion.config.overrides import flatten
        from emotion.config.schema import data_options

        data = data_options(flatten(options))
        idle = [f"data.given.{name}" for name in data.given if f"given.{name}" not in self.info.sources]
        require(not idle, f"This model reads no {some(idle)}.")
        return data

    def adapted(
        self, labels: LabelNames = None, reference: Inputs | None = None, sample_rate: float | None = None
    ) -> "Predictor":
        """Return the model with the `labels` and the `reference` of `predict` built in, to use them many times."""
        if labels is None and reference is None:
            return self
        count = len(labels_of(self.info))
        places = list(range(count)) if labels is None else self.info.answers.places(label_list(labels))
        shift = np.zeros(count) if reference is None else self._reference_shift(reference, sample_rate)
        return Predictor(Adapted(self.backend, shift, places))

    def _reference_shift(self, clips: Inputs, sample_rate: float | None) -> np.ndarray:
        neutral, heard = neutral_place(self.info), []
        for clip, output in self.wholes(self.gather(clips, _rate_for(clips, sample_rate), DataOptions(), raise_it)):
            if isinstance(output, Output):
                heard.append(output.values)
            elif not isinstance(output, NoSpeech):
                raise EmotionError(f"The reference clip {clip.utterance.id} cannot be used: {output}")
        require(heard, "No speech was found in the reference clips.")
        if len(heard) < FEW_CLIPS:
            notify(f"Reference clips: {len(heard)}. About twenty, of ordinary and neutral speech, work best.")
        return reference_shift(np.stack(heard), neutral)

    def answer(self, clip: Clip, output: Output | NoSpeech) -> Answer:
        """Put a clip's output in the form that users get."""
        if isinstance(output, NoSpeech):
            answer = clip.place | self.info.answers.empty(str(output))
        else:
            answer = clip.place | self.info.answers.describe(output.values)
            if self.info.optional_slots:
                answer["missing"] = list(output.missing)
        if self.info.origin.synthetic:
            answer["synthetic"] = True
        if clip.damage:
            answer["warning"] = clip.damage[0]
        return answer

    def gather(
        self, audio: Inputs, sample_rate: float | None, data: DataOptions, report: OnError
    ) -> Iterator[Utterance]:
        """Find the utterances that the inputs hold for this model."""
        utterances = Gatherer(self.info.sources, data, report).gather(audio, sample_rate)
        reads_several_files = len(self.info.sources.intersection(FILE_SOURCES)) > 1
        return paired(utterances) if reads_several_files and not self.info.any_source else utterances

    def enrolled(self, clips: Inputs | None, sample_rate: float | None, data: DataOptions) -> "Predictor":
        """Return the model with the `enroll` of `predict` built in."""
        if not self.info.needs_enrolment:
            require(clips is None, "This run was not fitted with data.enroll=true, so it cannot use --enroll.")
            return self
        if clips is None:
            raise EmotionError("This run was fitted with enrolment. Give it clips of the same speaker with --enroll.")
        utterances = list(self.gather(clips, _rate_for(clips, sample_rate), data, raise_it))
        require(len({u.speaker for u in utterances}) == 1, "--enroll takes the clips of one speaker.")
        notify(f"Enrolment clips: {len(utterances)}. Give five or more, of mixed emotions.")
        return Predictor(self.backend.enrolled(utterances))

    def wholes(self, utterances: Iterable[Utterance]) -> Iterator[Result]:
        """Give each utterance one result."""
        # Decoding mostly holds the interpreter's lock and the model does not, so together they fill the cores.
        for decoded in one_ahead(self._decoded, batched(utterances, CHUNK)):
            clips = [clip for _, clip in decoded if isinstance(clip, Clip)]
            self._notify_of_training_clips({c.utterance.id: c.fingerprint for c in clips if c.fingerprint})
            outputs = iter(self._outputs(clips))
            for utterance, result in decoded:
                if isinstance(result, TooLong):
                    yield self._pooled(utterance)
                elif isinstance(result, EmotionError):
                    yield Clip(utterance, {}), result
                else:
                    yield result, next(outputs)

    def _decoded(self, chunk: Sequence[Utterance]) -> list[tuple[Utterance, Clip | TooLong | EmotionError]]:
        return list(zip(chunk, in_threads(partial(whole_clip, info=self.info), chunk), strict=True))

    def _outputs(self, clips: Sequence[Clip]) -> list[Output | EmotionError]:
        outputs = self.backend.predict([clip.utterance for clip in clips])
        for place, clip in enumerate(clips):
            if clip.absence and isinstance(outputs[place], Absent):
                outputs[place] = clip.absence
        return outputs

    def _pooled(self, utterance: Utterance) -> Result:
        """Average over a long recording's stretches of speech, each weighed by its length."""
        timeline = Timeline(utterance, self.info)
        whole = Clip(utterance, {"file": utterance.id}, damage=timeline.damage)
        total, seconds = np.zeros(self.info.answers.size), 0.0
        for clip, output in self._stretches(utterance, timeline.mixed()):
            if isinstance(output, EmotionError):
                return whole, output
            length = clip.place["end"] - clip.place["start"]
            total += length * output.values
            seconds += length
        return whole, Output(total / seconds) if seconds else NoSpeech(NO_SPEECH)

    def _timelines(self, utterances: Iterable[Utterance], rttm: Rttm | None) -> Iterator[Result]:
        for utterance in utterances:
            try:
                timeline = Timeline(utterance, self.info, rttm.turns(utterance) if rttm else None)
            except EmotionError as error:
                yield Clip(utterance, {}), error
                continue
            # The last result is held back, because any damage is known only at the end.
            last: Result | None = None
            for result in self._stretches(utterance, timeline.clips()):
                if last:
                    yield last
                last = result
            clip, output = last or (timeline.nothing_found(), NoSpeech(NO_SPEECH))
            clip.damage = timeline.damage
            yield clip, output

    def _stretches(self, utterance: Utterance, clips: Iterator[Clip]) -> Iterator[Result]:
        """Judge the stretches of one recording, while the next ones are being found."""
        try:
            for number, chunk in enumerate(in_background(batched(clips, CHUNK))):
                if number == 0:  # that is enough to tell a training file by
                    samples = np.concatenate([c.utterance.samples for c in chunk[:8]])
                    self._notify_of_training_clips({utterance.id: Fingerprint.of_audio(samples)})
                yield from zip(chunk, self._outputs(chunk), strict=True)
        except EmotionError as error:
            yield Clip(utterance, {}), error
        except OSError as error:
            yield Clip(utterance, {}), EmotionError(error.strerror or str(error))

    def _notify_of_training_clips(self, fingerprints: dict[str, Fingerprint]) -> None:
        heard = sorted(self.info.origin.copies(fingerprints))
        if heard:
            notify(f"The model trained on {some(heard, 3)}, so those answers say nothing of its accuracy.")


def _rate_for(clips: Inputs, sample_rate: float | None) -> float | None:
    """Pass the rate on to clips that are arrays too."""
    first = clips[0] if isinstance(clips, list | tuple) and clips else clips
    return sample_rate if hasattr(first, "__array__") else None
