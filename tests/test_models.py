"""What every model must do. A model in the registry is tested here by existing."""

import shutil

import numpy as np
import pytest
import torch
from conftest import build, probabilities

import emotion
from emotion import registry
from emotion.tasks import Conversion

# What keeps a model small and offline.
SMALL = {
    "speech_probe": "model.encoders=[{whisper}] features.{feature}.precision=32",
    "fcn_lstm": "model.weights=random model.stage=1 model.size=[32,32] model.width=32 model.units=16",
    "cnn_blstm_mda": "model.units=16 model.dense=32 features.mel.n_mels=16",
}
VARIANTS = [
    "restcn_fda model.residual=false model.attention=none",
    "restcn_fda model.attention=fa",
    "restcn_fda model.attention=da",
    "restcn_fda inputs.x=mfcc",
    "restcn_fda inputs.x=[mfcc_stats,ema_stats]",
    "restcn_fda inputs.x=mel data.pca=6",
    "fbank_cnn model.filters=learned",
    "cnn_blstm_mda model.attention=single model.skip=false",
    "cnn_blstm_mda model.attention=multi model.heads=5",
    "cnn_blstm_mda model.attention=none",
    "cnn_blstm_mda model.blstm=false",
    "fcn_lstm model.fusion=plain",
    "fcn_lstm model.branches=lstm inputs.frames=mel",
    "speech_probe model.finetune=top",
]


@pytest.fixture(params=[*registry.models.entries, *VARIANTS])
def case(request, tiny_whisper):
    name, *options = request.param.split()
    feature = "speech_frames" if "finetune" in request.param else "speech_encoder"
    return name, [*SMALL.get(name, "").format(whisper=tiny_whisper, feature=feature).split(), *options]


def test_it_learns_the_demo_corpus_and_survives_saving(case, demo):
    name, options = case
    run = emotion.fit(name, split="holdout", out="run", options=[*options, "train.epochs=10", "train.batch_size=16"])
    scores, constant, rows = run.scores, run.summary["baselines"]["constant"], run.predictions
    shutil.move("run", "moved")
    predictor = emotion.load("moved")
    predictions = predictor.predict(
        [file for u in demo if u.id in set(rows.id) for file in (u.audio, u.ema)][:: 1 if "ema" in str(options) else 2]
    )
    if isinstance(predictor.task, Conversion):
        assert scores["forward_mae"] < 0.8 * constant["forward_mae"] and len(predictions) == len(rows)
    else:
        assert scores["ua"] > 0.5
        np.testing.assert_allclose(probabilities(predictions), rows.filter(like="p_"), atol=1e-4)


def test_every_parameter_gets_a_gradient(case):
    model, data = build(case[0], *case[1])
    for weight in model.parameters():  # some start at zero on purpose, which hides those before them
        weight.data += 0.01
    batch = data.batch(range(0, 192, 24))
    loss = model.task.loss(model(batch), batch)
    if hasattr(model, "discriminator_loss"):
        loss = loss + model.discriminator_loss(batch, model.map(batch))
    loss.backward()
    assert not [
        name for name, p in model.named_parameters() if p.requires_grad and (p.grad is None or not p.grad.any())
    ]


def test_padding_and_neighbours_change_no_output(case):
    model, data = build(case[0], *case[1])
    rows = [0, 20, 40]
    batch = data.batch(rows)
    for slot in filter(data.inputs.is_sequence, data.inputs.slots):
        batch[slot] = torch.cat([batch[slot], torch.randn_like(batch[slot][:, :13])], dim=1)
    alone = torch.cat([model.eval()(data.batch([row])) for row in rows])
    torch.testing.assert_close(model(batch), alone, atol=1e-4, rtol=1e-4)


def test_the_shortest_clip_gets_an_answer(case):
    model, data = build(case[0], *case[1])
    batch = data.batch([0])
    for slot in filter(data.inputs.is_sequence, data.inputs.slots):
        batch[slot], batch[f"{slot}_length"] = batch[slot][:, :1], torch.tensor([1])
    assert model.eval()(batch).isfinite().all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("precision", [None, "32", "16-mixed"])
def test_it_trains_on_cuda(case, precision):
    run = emotion.fit(case[0], split="holdout", precision=precision, options=[*case[1], "train.epochs=10"])
    headline, constant = next(iter(run.scores.values())), next(iter(run.summary["baselines"]["constant"].values()))
    assert headline > constant if "ua" in run.scores else headline < constant
