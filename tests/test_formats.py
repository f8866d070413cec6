"""Saved models and runs open in every later release. These were trained on the demo corpus; never remake them."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import chirp

import emotion

FORMAT_1 = Path(__file__).parent / "formats/1"
FORMAT_2 = FORMAT_1.with_name("2")
SAVED = sorted(path.parent for path in Path(__file__).parent.glob("formats/*/*/expected.json"))


def signal():
    time = np.arange(24000) / 16000
    return 0.05 * np.sign(chirp(time, 110, 1.5, 190)) * np.sin(9 * time) ** 2 + 0.003 * np.sin(1e5 * time**2)


@pytest.mark.parametrize("folder", SAVED, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_a_released_model_predicts_as_it_did(folder):
    (prediction,) = emotion.load(folder).predict(signal(), 16000)
    expected = json.loads((folder / "expected.json").read_text())
    assert prediction.get("probabilities", prediction.get("score")) == pytest.approx(expected, abs=1e-3)


def test_a_released_run_opens_in_predict_evaluate_and_compare(command, demo):
    run, evaluation = FORMAT_1 / "run", FORMAT_1 / "evaluation"
    status, out, _ = command("predict", run, demo[0].audio)
    assert status == 0 and out.startswith("angry")

    again = emotion.evaluate(run / "fold-0", "demo")
    assert again.columns["id"] == emotion.Run(evaluation).columns["id"]
    assert again.scores == pytest.approx(emotion.Run(evaluation).scores, abs=1e-4)

    first, second = emotion.compare(evaluation, again)
    assert (first["group"], second["group"], second["difference"]) == (1, 1, 0)
    status, out, _ = command("compare", run, run)
    assert status == 0 and f"{100 * emotion.Run(run).scores['ua']:.1f}" in out


def test_the_curve_of_a_released_run_is_trained_in_one_way_throughout():
    rows = emotion.learning_curve(FORMAT_1 / "run", shares=[0.5])
    assert [emotion.load(row["run"]).backend.models[0].front_end.raw for row in rows] == [False, False]


@pytest.mark.parametrize("name", ["run", "fold-0.onnx"])
def test_a_run_and_an_export_of_format_2_predict_as_they_did(name):
    (prediction,) = emotion.load(FORMAT_2 / name).predict(FORMAT_2 / "clip.flac")
    expected = json.loads((FORMAT_2 / "expected.json").read_text())
    assert prediction["probabilities"] == pytest.approx(expected[name], abs=1e-3)


def test_a_run_of_format_2_opens_in_evaluate_and_compare():
    run = emotion.Run(FORMAT_2 / "run")
    again = emotion.evaluate(run.path / "fold-0", "demo")
    assert again.columns["prediction"] == list(run.predictions.query("fold == 0").prediction)
    assert emotion.compare(run, run)[1]["difference"] == 0
