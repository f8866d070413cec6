"""What every model must do. A model in the registry is tested here by existing."""

import pytest
import torch

import emotion
from emotion import registry, testing
from emotion.models.restcn_fda import ResTCNFDA

# What keeps a model small and offline.
SMALL = {
    "speech_probe": "model.encoders=[{whisper}] features.{feature}.precision=32",
    "fcn_lstm": "model.weights=random model.stage=1 model.size=[32,32] model.width=32 model.units=16",
    "cnn_blstm_mda": "model.units=16 model.dense=32 features.mel.n_mels=16",
    "lstm_mlp_fusion": "inputs.audio=[zcr,mfcc] features.{text}.encoder={bert} train.lr=0.005",
}
VARIANTS = [
    "restcn_fda model.residual=false model.attention=none",
    "restcn_fda model.attention=fa",
    "restcn_fda model.attention=da",
    "restcn_fda inputs.x=mfcc",
    "restcn_fda inputs.x=[mfcc_stats,ema_stats]",
    "restcn_fda inputs.x=mel data.pca=6",
    "fbank_cnn model.filters=learned data.augment=[]",
    "cnn_blstm_mda model.attention=single model.skip=false",
    "cnn_blstm_mda model.attention=multi model.heads=5",
    "cnn_blstm_mda model.attention=none",
    "cnn_blstm_mda model.blstm=false",
    "fcn_lstm model.fusion=plain",
    "fcn_lstm model.branches=lstm inputs.frames=mel",
    "speech_probe model.finetune=top",
    "speech_probe data.target=[valence,arousal]",
    "restcn_fda data.target=score train.loss=ccc",
    "fbank_cnn data.target=arousal data.augment=[]",
    "cnn_blstm_mda data.target=arousal train.loss=l2",
    "fcn_lstm data.target=[valence,arousal]",
    "lstm_mlp_fusion model.text=bert model.audio=gru model.face=lstm model.bert_lr=0.003",
    "lstm_mlp_fusion model.text=gru model.last_state=true model.own_heads=false model.sigmoid=true data.target=score",
]


@pytest.fixture(params=[*filter(registry.models.is_built_in, registry.models.entries), *VARIANTS])
def case(request, tiny_whisper, tiny_bert):
    name, *options = request.param.split()
    feature = "speech_frames" if "finetune" in request.param else "speech_encoder"
    text = "text_tokens" if "text=bert" in request.param else "text_encoder"
    small = SMALL.get(name, "").format(whisper=tiny_whisper, feature=feature, text=text, bert=tiny_bert)
    return name, [*small.split(), *options]


def test_it_conforms(case):
    testing.check_model(*case)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("precision", [None, "32", "16-mixed"])
def test_it_trains_on_cuda(case, precision):
    run = emotion.fit(case[0], split="holdout", precision=precision, options=[*case[1], "train.epochs=10"])
    headline, constant = next(iter(run.scores.values())), next(iter(run.summary["baselines"]["constant"].values()))
    assert headline > constant if "ua" in run.scores else headline < constant


def test_a_stray_tensor_is_noticed(monkeypatch):
    forward = ResTCNFDA.forward
    monkeypatch.setattr(ResTCNFDA, "forward", lambda self, batch: forward(self, batch) + torch.zeros(4))
    with pytest.raises(AssertionError, match="zeros makes a tensor without"):
        testing.check_device("restcn_fda", ["data.augment=[]"])
