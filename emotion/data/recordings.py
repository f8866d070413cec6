"""Reading every recording once, before any training: is it usable, and which recording is it?"""

from collections.abc import Collection

from emotion.errors import require
from emotion.features.fingerprint import AudioFingerprint, EMAFingerprint, unpack
from emotion.features.store import FeatureStore

Prints = dict[str, list[str]]  # by id: a hash of each of the utterance's signals, the audio first


def survey(store: FeatureStore, sources: Collection[str], tolerance: float) -> Prints:
    """Fingerprint the usable utterances. The others are left in the store's failures."""
    rows = range(len(store.utterances))
    found: dict[int, list] = {row: [] for row in rows}
    for feature in (AudioFingerprint(), EMAFingerprint()):
        present = [row for row in rows if store.utterances[row].has(feature.source)]
        if feature.source in sources:
            require(present, f"The model's inputs need {feature.source} files, and this data has none.")
            store.extract(feature, rows, f"Reading {feature.source}")
            for row in rows:
                if row not in store.failures:
                    found[row].append(unpack(store.value(feature, row)))
    for row, prints in found.items():
        if len(prints) == 2 and abs(prints[0].seconds - prints[1].seconds) > tolerance:
            store.failures[row] = (
                f"its audio lasts {prints[0].seconds:.2f} s and its EMA {prints[1].seconds:.2f} s, "
                f"which differ by more than data.pair_tolerance={tolerance}"
            )
    return {store.utterances[row].id: [p.digest for p in found[row]] for row in rows if row not in store.failures}
