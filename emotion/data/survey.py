"""Reading every recording once, before any training: is it usable, and which recording is it?"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

from emotion.config.options import DataOptions
from emotion.corpora.contents import ContentHashes
from emotion.corpora.copies import connected, copy_links, equal_links, segment_links
from emotion.data.extraction import fill_on_all_ranks
from emotion.errors import EmotionError, refuse, require, some
from emotion.features.base import Feature
from emotion.features.extractor import Extractor
from emotion.features.table import Derived, FeatureTable
from emotion.media import front_end
from emotion.media.audio import load_audio, segment
from emotion.media.ema import read_track
from emotion.media.fingerprint import Fingerprint, signal_digest
from emotion.media.front_end import FrontEnd, speech_spans
from emotion.runtime.progress import progress_bar
from emotion.runtime.threads import in_threads
from emotion.storage import cache
from emotion.storage.files import WriteError, digest
from emotion.utterance import Utterance, describe_source

Hashes = dict[str, list[str]]  # by id: of each of the utterance's signals and files, the audio first

VERSION = 4  # of the cached fingerprints
OTHER_SOUNDS = 0.2  # of a label's clips; the detector misses far less speech than this


class Survey:
    """It checks the utterances. Those that the features cannot use are refused, or left out with a note."""

    def __init__(
        self,
        utterances: Sequence[Utterance],
        sources: Iterable[str],
        options: DataOptions,
        features: Sequence[Feature] = (),
    ) -> None:
        self.sources = sorted(set(sources))
        for source in self.sources:
            lacking = f"The model's inputs need each utterance's {describe_source(source)}, and this data has none."
            require(any(utterance.has(source) for utterance in utterances), lacking)

        self.contents = ContentHashes()
        self.usable = {utterance.id: utterance for utterance in utterances}
        self._problems: list[str] = []
        self.audio = self._fingerprints("audio")
        self.ema = self._fingerprints("ema")
        self._check_pairs(options.pair_tolerance)
        self._check_features([f for f in features if f.source != "audio" and not isinstance(f, Derived)])

        problems = sorted(self._problems)
        if not options.skip_unusable:
            refuse("Mend these utterances, or leave them out with data.skip_unusable=true:", problems)
        require(self.usable, f"No utterance can be used. The first is {''.join(problems[:1])}")
        self.audio = {key: clip for key, clip in self.audio.items() if key in self.usable}
        self.notes = [f"Left out {problem}." for problem in problems]
        self.notes += [f"{key}: {clip.damage}." for key, clip in self.audio.items() if clip.damage]
        self.hashes: Hashes = {key: self._hashes(utterance) for key, utterance in self.usable.items()}

    @classmethod
    def for_features(cls, utterances: Sequence[Utterance], features: Iterable[Feature], options: DataOptions) -> Self:
        features = list(features)
        return cls(utterances, [feature.source for feature in features], options, features)

    def content(self, key: str) -> list[str]:
        """Hash all that the utterance's features are made from, in the same way on every machine."""
        return [self.contents.of_segment(self.usable[key], source) for source in self.sources]

    def other_sounds(self) -> list[str]:
        """List the labels that many clips without speech have, such as laughter."""
        labels = {key: self.usable[key].label or "the clips" for key in self.audio}
        counts = Counter(labels.values())
        speechless = Counter(labels[key] for key, clip in self.audio.items() if not clip.speech)
        return sorted(label for label, count in speechless.items() if count > max(1, OTHER_SOUNDS * counts[label]))

    def marked_for(self, hearing: FrontEnd) -> tuple[list[Utterance], list[str]]:
        """Return the usable utterances with the speech that was found in them, and notes on those without."""
        if not hearing.speech_only:
            return list(self.usable.values()), []
        marked = [replace(u, spans=self.audio[u.id].speech) if u.id in self.audio else u for u in self.usable.values()]
        speechless = [key for key, clip in self.audio.items() if not clip.speech]
        if not speechless:
            return marked, []
        return marked, [f"No speech was found in {some(speechless)}. Their other sounds are used."]

    def clips(self, keys: Iterable[str]) -> list[Fingerprint]:
        return [self.audio[key] for key in keys if key in self.audio]

    @cached_property
    def recordings(self) -> dict[str, str]:
        """For each id, a name that it shares with its copies and with the other segments of its file."""
        utterances = list(self.usable.values())
        links = [*copy_links(utterances, self.audio), *segment_links(utterances)]
        links += equal_links({key: hashes[0] for key, hashes in self.hashes.items()})
        return {key: group[0] for group in connected(self.usable, links) for key in group}

    def whole_file_digest(self, key: str) -> str | None:
        """Hash the samples of the whole file that a segment is cut from."""
        try:
            return self._fingerprint("audio", replace(self.usable[key], start=None, end=None)).digest
        except EmotionError:  # it is too long to have been a training clip
            return None

    def _reject(self, utterance: Utterance, cause: object) -> None:
        del self.usable[utterance.id]
        self._problems.append(f"{utterance.id}: {cause}")

    def _fingerprints(self, source: str) -> dict[str, Fingerprint]:
        if source not in self.sources:
            return {}
        utterances, fingerprints = list(self.usable.values()), {}
        results = in_threads(partial(self._fingerprint, source), utterances)
        with progress_bar(f"Reading {source}", len(utterances), keep=False) as advance:
            for utterance, result in zip(utterances, results, strict=True):
                advance()
                if isinstance(result, WriteError):
                    raise result
                if isinstance(result, EmotionError):
                    self._reject(utterance, utterance.blamed(result, source))
                else:
                    fingerprints[utterance.id] = result
        return fingerprints

    def _fingerprint(self, source: str, utterance: Utterance) -> Fingerprint:
        utterance.require(source)
        folder = cache.feature_folder(digest("fingerprint", source, VERSION, front_end.VERSION))
        entry = folder / self.contents.of_segment(utterance, source)
        stored = cache.read(entry)
        if stored:
            return Fingerprint.from_bytes(stored)
        fingerprint = _of_audio(utterance) if source == "audio" else _of_ema(utterance)
        cache.write(entry, fingerprint.to_bytes())
        return fingerprint

    def _check_pairs(self, tolerance: float) -> None:
        for key in self.ema.keys() & self.audio.keys():
            audio, ema = self.audio[key].seconds, self.ema[key].seconds
            if abs(audio - ema) > tolerance:
                lengths = f"its audio lasts {audio:.2f} s and its EMA {ema:.2f} s"
                self._reject(self.usable[key], f"{lengths}, which differ by more than data.pair_tolerance={tolerance}")

    def _check_features(self, features: list[Feature]) -> None:
        """Extract features that can refuse a readable file, as when a video shows no face."""
        table = FeatureTable(list(self.usable.values()), Extractor(FrontEnd(), self.contents))
        for row, error in fill_on_all_ranks(table, features).items():
            self._reject(table.utterances[row], error)

    def _hashes(self, utterance: Utterance) -> list[str]:
        whole = {source: self.contents.of_whole(utterance, source) for source in self.sources}
        hashes = [signals[utterance.id].digest for signals in (self.audio, self.ema) if utterance.id in signals]
        hashes += [digest(whole[s], utterance.start, utterance.end) for s in ("video", "openface") if s in whole]
        hashes += [whole[source] for source in ("audio", "ema", "video", "openface") if source in whole]
        if hashes:
            return hashes
        # Two people can say the same words, so the first hash, which the splits go by, includes who said them.
        words = list(whole.values())
        return [digest(words, utterance.speaker, utterance.session), digest(words)]


def _of_audio(utterance: Utterance) -> Fingerprint:
    damage: list[str] = []
    samples = load_audio(utterance, damage.append)
    return replace(Fingerprint.of_audio(samples), speech=speech_spans(samples), damage=" ".join(damage) or None)


def _of_ema(utterance: Utterance) -> Fingerprint:
    assert utterance.ema is not None
    positions, rate, _ = read_track(utterance.ema)
    positions = positions[segment(utterance, len(positions), rate)]
    return Fingerprint(signal_digest(positions), len(positions) / rate)
