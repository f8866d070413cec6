"""Data and models that exist only in memory."""

import os
from pathlib import Path

import datasets
import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
import soundfile
from helpers import QUICK, probabilities, write_manifest

import emotion
from emotion import EmotionError, registry

CELL = """
from torch import nn
import emotion

def squash(x):
    return x.{}()

class InACell(emotion.Model):
    inputs = {{"x": ["mfcc_stats"]}}

    def __init__(self, spec):
        super().__init__(spec)
        self.head = nn.Linear(60, spec.task.outputs)

    def forward(self, batch):
        return self.head(squash(batch["x"]))
"""


@pytest.fixture
def few(demo):
    return demo[::8]


def frame_of(utterances):
    rows = [(os.path.relpath(u.audio), u.label, float(u.speaker[1])) for u in utterances]
    return pd.DataFrame(rows, columns=["Path", "Emotion", "speaker_id"])


def dataset_of(utterances):
    labels = sorted({u.label for u in utterances})
    columns = {
        "audio": [{"bytes": u.audio.read_bytes(), "path": u.audio.name} for u in utterances],
        "label": [labels.index(u.label) for u in utterances],
        "speaker": [int(u.speaker[1]) for u in utterances],
    }
    dataset = datasets.Dataset.from_dict(columns).cast_column("label", datasets.ClassLabel(names=labels))
    return dataset.cast_column("audio", datasets.Audio())


def parquet_of(table):
    table.to_parquet("a.parquet")
    return "a.parquet"


def arrays_of(utterances):
    audio = [{"array": soundfile.read(u.audio)[0], "sampling_rate": 16000} for u in utterances]
    return frame_of(utterances).assign(Path=audio, id=[u.id for u in utterances])


FORMS = {
    "DataFrame": frame_of,
    "arrays": arrays_of,
    "Parquet": lambda utterances: parquet_of(frame_of(utterances)),
    "Dataset": dataset_of,
    "a Dataset's Parquet": lambda utterances: parquet_of(dataset_of(utterances)),
    "Corpus": lambda utterances: emotion.read_corpus(frame_of(utterances)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_data_is_read_as_its_manifest_is(form, few, exported):
    data, model = FORMS[form](few), emotion.load(exported)
    assert [(u.id, u.label, u.speaker) for u in emotion.read_corpus(data).utterances] == [
        (u.id, u.label, u.speaker[1]) for u in few
    ]
    expected, found = (emotion.extract("mfcc_stats", own) for own in (write_manifest("a.csv", few), data))
    np.testing.assert_array_equal(np.stack(list(found.values())), np.stack(list(expected.values())))
    assert (probabilities(model.predict(data)) == probabilities(model.predict([u.audio for u in few]))).all()


def test_a_run_of_a_dataframe_is_reopened_and_repeated(few):
    first, again = (emotion.fit("restcn_fda", frame_of(few), folds=2, options=QUICK) for _ in range(2))
    assert first == again and emotion.fit(config=first.path / "config.yaml") == first
    assert emotion.fit("restcn_fda", frame_of(few[1:]), folds=2, options=QUICK) != first
    assert f"{100 * first.scores['ua']:.1f}" in first._repr_html_()
    assert emotion.read_corpus(emotion.read_corpus("demo")).synthetic
    with pytest.raises(EmotionError, match="is a dict"):
        emotion.fit("restcn_fda", {"audio": []})


def test_a_class_from_a_cell_trains_again_once_it_is_edited(few, monkeypatch):
    monkeypatch.setattr(registry.models, "registered", dict(registry.models.registered))
    monkeypatch.setattr(registry.models, "entries", dict(registry.models.entries))
    runs = []
    for function in ("tanh", "tanh", "relu"):
        exec(CELL.format(function), cell := {"__name__": "a_notebook"})
        runs.append(emotion.fit(cell["InACell"], frame_of(few), folds=2, options=QUICK))
    assert runs[0] == runs[1] != runs[2] and not runs[0].predictions.equals(runs[2].predictions)
    assert runs[2].predict(few[0].audio)[0]["label"]


def test_the_notebook_runs():
    notebook = nbformat.read(Path(__file__).parents[1] / "docs/notebook.ipynb", 4)
    nbclient.NotebookClient(notebook).execute()
    shown = "".join(
        output.get("data", {}).get("text/html", "") for c in notebook.cells for output in c.get("outputs", [])
    )
    assert "linear baseline" in shown and "Mine (width=64)" in shown and "office" in shown
