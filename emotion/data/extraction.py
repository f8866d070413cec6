"""Extraction for training, which several ranks may share."""

from collections.abc import Iterable
from functools import partial

from emotion.devices import ranks
from emotion.features.base import Feature
from emotion.features.table import Derived, Failures, FeatureTable


def fill_on_all_ranks(table: FeatureTable, features: Iterable[Feature]) -> Failures:
    """Fill the table. Every rank must call this, because each extracts a share for the others."""
    features = list(features)
    for feature in features:
        if not table.has(feature) and not isinstance(feature, Derived):
            ranks.fill_cache(partial(table.extractor.extract, feature, show_progress=True), table.utterances)
    return table.fill(features, show_progress=True)
