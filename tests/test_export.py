"""An exported file: in plain ONNX Runtime, and behind the predictor."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from helpers import build, in_new_process, other_takes, probabilities, tiny_encoder, write_manifest

import emotion
from emotion import EmotionError
from emotion.models.restcn_fda import ResTCNFDA
from emotion.saving import export
from emotion.training.fold import as_saved_model

CASES = [
    "restcn_fda inputs.x=[mfcc,zcr,lpc] features.mfcc.hop=512 data.pca=5",
    "fbank_cnn model.filters=learned",
    "cnn_blstm_mda model.units=16 model.dense=32",
    "fcn_lstm model.weights=random model.stage=1 model.size=[32,32] model.bands=3",
    "lstm_mlp_fusion model.modalities=audio model.audio=gru inputs.audio=mel data.target=score",
    "timnet model.blocks=3",
    "speech_probe model.encoders=[Whisper] model.finetune=lora",
    "speech_probe model.encoders=[Wav2Vec2,Wav2Vec2Bert,WavLM]",
]


@pytest.fixture(scope="module")
def few(demo, tmp_path_factory):
    return write_manifest(tmp_path_factory.mktemp("few") / "few.csv", demo[::6], ("audio", "label", "speaker", "ema"))


def saved(case, data="demo"):
    """An untrained model's folder."""
    model, data = build(*case.split(), "data.augment=[]", "trainer.precision=32", f"data.source={data}")
    as_saved_model(model, data).save(Path("model"), Path("encoders"))
    return "model"


def recipe_of(file):
    return json.loads(onnxruntime.InferenceSession(file).get_modelmeta().custom_metadata_map["recipe"])


def values(answers):
    return np.array([a["score"] for a in answers]) if "score" in answers[0] else probabilities(answers)


@pytest.mark.parametrize("case", CASES)
def test_every_audio_model_answers_as_it_did(case, demo, few):
    for family in ("Whisper", "Wav2Vec2", "Wav2Vec2Bert", "WavLM"):
        if family in case:
            tiny_encoder(family, family)
    model = saved(case, "demo" if "score" in case else few)
    files = [u.audio for u in demo[::50]]
    expected = values(emotion.load(model).predict(files))
    emotion.export(model, "a.onnx")
    shutil.rmtree(model)
    assert np.ptp(expected, axis=0).max() > 1e-4
    np.testing.assert_allclose(values(emotion.load("a.onnx").predict(files)), expected, atol=5e-5)


def test_plain_onnx_runtime_gives_the_runs_answer(exported, demo_run, demo):
    session, model = onnxruntime.InferenceSession(exported), emotion.load(demo_run)
    (answer,) = model.predict(demo[0].audio)
    (found,) = session.run(["probabilities"], {"waveform": 3 * model.info.front_end.cut(demo[0])[None]})
    labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
    assert dict(zip(labels, found[0], strict=True)) == pytest.approx(answer["probabilities"], abs=1e-4)


def test_predict_and_evaluate_take_the_file(exported, demo_run, demo):
    code = "import sys; from emotion.cli import app; app(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    out = in_new_process("-c", code, "predict", exported, demo[0].audio, "--timeline").split()
    assert "angry" in out and "torch" not in out

    others = write_manifest("a.csv", [*other_takes(demo[::6]), demo[1]])
    ours, theirs = (emotion.evaluate(model, others, options=["data.phone=true"]) for model in (exported, demo_run))
    assert ours.summary["n"] == 32 and ours.scores == pytest.approx(theirs.scores, abs=1e-3)


@pytest.mark.parametrize(
    ("case", "cause"),
    [("restcn_fda inputs.x=[mfcc_stats,ema_stats]", "ema file"), ("restcn_fda data.enroll=true", "data.enroll")],
)
def test_what_cannot_be_exported_is_named(case, cause, few, command):
    status, _, err = command("export", saved(case, few), "--out", "a.onnx")
    assert status == 2 and cause in err and not Path("a.onnx").exists()


def test_a_model_that_traces_for_one_length_only_is_refused(few, monkeypatch):
    model, forward = saved("restcn_fda inputs.x=mfcc", few), ResTCNFDA.forward

    def with_plain_numbers(self, batch):
        return forward(self, batch) * torch.tensor(batch["x_length"].tolist())[:, None] / 50

    monkeypatch.setattr(ResTCNFDA, "forward", with_plain_numbers)
    with pytest.raises(EmotionError, match=r"restcn_fda cannot be exported.* other answers for 0\.025 s"):
        emotion.export(model, "a.onnx")


def test_int8_is_kept_only_where_the_answers_hold(few, monkeypatch):
    model = saved("cnn_blstm_mda model.dense=32 model.heads=4", few)  # its attention has one wide product
    sizes = [emotion.export(model, "a.onnx", data=few).stat().st_size]
    monkeypatch.setattr(export, "INT8_WORST_DRIFT", 0)
    sizes.append(emotion.export(model, "b.onnx").stat().st_size)
    assert [recipe_of(name)["precision"] for name in ("a.onnx", "b.onnx")] == ["int8", "32"] and sizes[0] < sizes[1]


def test_another_file_is_named(exported, command, demo):
    Path("cut.onnx").write_bytes(exported.read_bytes()[:999])
    bare = onnx.load(exported)
    del bare.metadata_props[:]
    onnx.save(bare, "bare.onnx")
    for name, cause in {"cut": "is damaged", "bare": "not written by", "none": "does not exist"}.items():
        status, _, err = command("predict", f"{name}.onnx", demo[0].audio)
        assert status == 2 and cause in err


def test_an_encoder_in_int8_gives_nearly_its_values(real_data):
    clips = write_manifest("a.csv", emotion.read_corpus(real_data / "emodb").utterances[::60])
    found = []
    for precision in ("32", "int8"):
        options = [f"features.speech_encoder.precision={precision}"]
        found.append(
            np.stack(list(emotion.extract("speech_encoder:openai/whisper-tiny", clips, options=options).values()))
        )
    error = np.abs(found[0] - found[1]) / found[0].std(axis=0)
    assert 0 < np.median(error) < 0.15
