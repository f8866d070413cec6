"""Reading every recording once, before any training: is it usable, and which recording is it?"""

from collections.abc import Collection, Iterable, Sequence

from emotion.errors import EmotionError, refuse, require
from emotion.features.base import Feature
from emotion.features.fingerprint import AudioFingerprint, EMAFingerprint, Fingerprint, unpack
from emotion.features.store import Derived, FeatureStore
from emotion.files import digest
from emotion.options import DataOptions
from emotion.utterance import describe_source

Prints = dict[str, list[str]]  # by id: a hash of each of the utterance's signals, the audio first


class Survey:
    """Of the utterances in a store. Those that the features cannot use are refused, or left out with a note."""

    def __init__(self, store: FeatureStore, features: Iterable[Feature], options: DataOptions) -> None:
        features, utterances = list(features), store.utterances
        self.store, self.sources, rows = store, sorted({f.source for f in features}), range(len(utterances))
        for source in self.sources:
            found = any(u.has(source) for u in utterances)
            require(
                found, f"The model's inputs need each utterance's {describe_source(source)}, and this data has none."
            )
        self.signals = self._signals(self.sources, options.pair_tolerance)
        for feature in features:
            if feature.source != "audio" and not isinstance(feature, Derived):  # these can refuse a readable file
                store.extract(feature, rows, f"Reading {feature.source}")
        problems = [store.problem(row) for row in sorted(store.failures)]
        if not options.skip_unusable:
            refuse("Mend these utterances, or leave them out with data.skip_unusable=true:", problems)
        self.rows = {u.id: row for row, u in enumerate(utterances) if row not in store.failures}
        require(self.rows, f"No utterance can be used. The first is {''.join(problems[:1])}")
        self.notes = [f"Left out {problem}." for problem in problems]
        self.prints: Prints = {key: self._prints(row) for key, row in self.rows.items()}

    def contents(self, key: str) -> list[str]:
        """Hashes of all that the utterance's features are made from."""
        others = [source for source in self.sources if source not in ("audio", "ema")]
        return self.prints[key] + [self.store.content(source, self.rows[key]) for source in others]

    def clips(self, keys: Sequence[str]) -> list[Fingerprint]:
        return [self.signals[self.rows[key]][0] for key in keys if "audio" in self.sources]

    def _signals(self, sources: Collection[str], tolerance: float) -> dict[int, list[Fingerprint]]:
        store = self.store
        found: dict[int, list[Fingerprint]] = {row: [] for row in range(len(store.utterances))}
        for feature in (AudioFingerprint(), EMAFingerprint()):
            if feature.source in sources:
                store.extract(feature, found, f"Reading {feature.source}")
                for row in found.keys() - store.failures.keys():
                    found[row].append(unpack(store.value(feature, row)))
        for row, prints in found.items():
            if len(prints) == 2 and abs(prints[0].seconds - prints[1].seconds) > tolerance:
                store.failures[row] = EmotionError(
                    f"its audio lasts {prints[0].seconds:.2f} s and its EMA {prints[1].seconds:.2f} s, "
                    f"which differ by more than data.pair_tolerance={tolerance}"
                )
        return found

    def _prints(self, row: int) -> list[str]:
        u, content = self.store.utterances[row], self.store.content
        prints = [signal.digest for signal in self.signals[row]]
        prints += [digest(content(s, row), u.start, u.end) for s in ("video", "openface") if s in self.sources]
        # Two people can say the same words, so the first hash, which the splits go by, includes who said them.
        words = [] if prints else [content(source, row) for source in self.sources]
        return prints or [digest(words, u.speaker, u.session), digest(words)]
