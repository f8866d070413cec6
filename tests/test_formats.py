"""Saved models open in every later release. These tiny ones were trained on the demo corpus; never remake them."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import chirp

import emotion

SAVED = sorted(path.parent for path in Path(__file__).parent.glob("formats/*/*/expected.json"))


def signal():
    time = np.arange(24000) / 16000
    return 0.05 * np.sign(chirp(time, 110, 1.5, 190)) * np.sin(9 * time) ** 2 + 0.003 * np.sin(1e5 * time**2)


@pytest.mark.parametrize("folder", SAVED, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_a_released_model_predicts_as_it_did(folder):
    (prediction,) = emotion.load(folder).predict(signal(), 16000)
    expected = json.loads((folder / "expected.json").read_text())
    assert prediction.get("probabilities", prediction.get("score")) == pytest.approx(expected, abs=1e-3)
