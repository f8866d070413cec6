"""Decoding an input into clips that a model can take: a whole short recording, or each stretch of speech."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from emotion.errors import Absent, NoSpeech, require
from emotion.inference.backend import ModelInfo
from emotion.inference.rttm import Turns, by_speaker
from emotion.media.audio import MAX_CLIP_S, MIN_SAMPLES, SAMPLE_RATE, join_blocks, stream_audio, stream_channels
from emotion.media.channels import are_separate, without_bleed
from emotion.media.fingerprint import Fingerprint
from emotion.media.front_end import speech_spans, without_pauses
from emotion.media.segmenter import Segmenter, Stretch, find_stretches
from emotion.utterance import Utterance

WHOLE_UP_TO_S = 30  # or the longest training clip; a longer recording is cut into stretches of speech
NO_SPEECH = "no speech was found"


@dataclass
class Clip:
    utterance: Utterance
    place: dict[str, Any]  # the first fields of its answer: the file, and in a timeline where in it
    fingerprint: Fingerprint | None = None
    absence: Absent | None = None  # why its audio was left out
    damage: list[str] = field(default_factory=list)
    offset_s: float = 0.0  # of its samples in the recording


class TooLong:
    """The recording cannot be judged whole."""


def whole_clip(utterance: Utterance, info: ModelInfo) -> Clip | TooLong:
    """Decode the utterance and mark its speech."""
    clip = Clip(utterance, {"file": utterance.id}, offset_s=utterance.start or 0.0)
    if "audio" not in info.sources or not utterance.has("audio"):
        return clip
    longest = max(WHOLE_UP_TO_S, info.origin.longest + 1) if info.sources == {"audio"} else MAX_CLIP_S
    blocks, length = [], 0
    try:
        for block in stream_audio(utterance, clip.damage.append):
            blocks.append(block)
            length += len(block)
            if length > longest * SAMPLE_RATE:
                break
        if length > longest * SAMPLE_RATE and info.sources == {"audio"}:
            return TooLong()
        samples = join_blocks(blocks)
        spans = speech_spans(samples) if info.front_end.speech_only else None
        if spans == ():
            raise NoSpeech(NO_SPEECH)
    except Absent as absence:  # a model of several sources may answer all the same
        return replace(clip, utterance=utterance.without_audio(), absence=absence.with_traceback(None))
    decoded = replace(utterance, samples=samples, spans=spans, recording=None)
    return replace(clip, utterance=decoded, fingerprint=Fingerprint.of_audio(samples))


class Timeline:
    """The stretches of speech in one recording, in order of their start."""

    def __init__(self, utterance: Utterance, info: ModelInfo, turns: Turns | None = None) -> None:
        require(utterance.has("audio"), "it has no audio file")
        self.utterance, self.info, self.turns = utterance, info, turns
        self.damage: list[str] = []
        self.first = self.reached = round((utterance.start or 0) * SAMPLE_RATE)

    def mixed(self) -> Iterator[Clip]:
        """Yield the stretches of all channels mixed down."""
        blocks = self._counted(stream_audio(self.utterance, self.damage.append))
        for stretch in find_stretches(blocks, segmenter_for(self.info)):
            yield from self._clips(stretch, {})

    def clips(self) -> Iterator[Clip]:
        """Yield each channel's own stretches, where the channels hold different people."""
        if self.turns is not None or not are_separate(stream_channels(self.utterance)):
            yield from self.mixed()
            return
        segmenters: list[Segmenter] = []
        waiting: list[tuple[Stretch, int]] = []
        for block in self._counted(stream_channels(self.utterance, self.damage.append)):
            segmenters = segmenters or [segmenter_for(self.info) for _ in block.T]
            for channel, samples in enumerate(without_bleed(block).T):
                waiting += [(stretch, channel) for stretch in segmenters[channel].push(samples)]
            yield from self._release(waiting, before=min(segmenter.settled for segmenter in segmenters))
        for channel, segmenter in enumerate(segmenters):
            waiting += [(stretch, channel) for stretch in segmenter.finish()]
        yield from self._release(waiting, before=self.reached)

    def nothing_found(self) -> Clip:
        place = {"file": self.utterance.id, "start": _seconds(self.first), "end": _seconds(self.reached)}
        return Clip(Utterance(self.utterance.id), place, damage=self.damage)

    def _counted(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for block in blocks:
            self.reached += len(block)
            yield block
        require(self.reached - self.first >= MIN_SAMPLES, "the audio is too short: under 25 ms")

    def _release(self, waiting: list[tuple[Stretch, int]], before: int) -> Iterator[Clip]:
        """Take the stretches out of `waiting` that no other can come before."""
        waiting.sort(key=lambda entry: (entry[0].start, entry[1]))
        while waiting and waiting[0][0].start < before:
            stretch, channel = waiting.pop(0)
            yield from self._clips(stretch, {"channel": channel})

    def _clips(self, stretch: Stretch, place: dict[str, Any]) -> Iterator[Clip]:
        stretch = stretch.shifted(self.first)
        if self.turns is None:
            yield stretch_clip(self.utterance.id, stretch, self.info, place)
            return
        for part, speaker in by_speaker(stretch, self.turns):
            yield stretch_clip(self.utterance.id, part, self.info, {"speaker": speaker})


def segmenter_for(info: ModelInfo) -> Segmenter:
    # A model of raw clips expects the margins that its training clips had. Format 1 does not say whether it
    # trained on speech, which nearly all models do, and level alone finds that badly.
    if info.front_end.raw:
        speech_only = info.front_end.speech_only or not info.origin.peaks
        return Segmenter(speech_only, margin_s=max(info.origin.margins))
    return Segmenter(info.front_end.speech_only)


def stretch_clip(name: str, stretch: Stretch, info: ModelInfo, place: dict[str, Any]) -> Clip:
    spans = without_pauses([stretch.shifted(-stretch.offset)])
    samples = stretch.samples
    if info.front_end.raw:
        before, after = (round(seconds * SAMPLE_RATE) for seconds in info.origin.margins)
        samples = samples[max(0, spans[0][0] - before) : spans[-1][1] + after]
        samples = np.trim_zeros(samples) if samples.any() else samples  # digital silence was put there later
    samples = np.pad(samples, (0, max(0, MIN_SAMPLES - len(samples))))
    times = {"start": _seconds(stretch.start), "end": _seconds(stretch.end)}
    return Clip(Utterance(name, samples=samples, spans=spans), {"file": name, **times, **place})


def _seconds(samples: int) -> float:
    return round(samples / SAMPLE_RATE, 3)
