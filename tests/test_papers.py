"""What is particular to each paper's network."""

import math
from pathlib import Path

import pytest
import torch
import torchvision
from helpers import batch_of, build

import emotion
from emotion import EmotionError
from emotion.models.cnn_blstm_mda import BLSTM, Attention
from emotion.models.restcn_fda import DimensionAttention, FeatureAttention

PAPERS = Path(__file__).parents[1] / "configs/papers"


def paper(name, *options):
    config = emotion.configure(config=PAPERS / f"{name}.yaml", options=options)
    data = emotion.DataModule(config)
    return config.build_model(data.select()).eval(), batch_of(data, [0, 1])


def shapes(module, kind):
    return [tuple(layer.weight.shape) for layer in module.modules() if isinstance(layer, kind)]


@pytest.mark.parametrize("option", ["model.attention=fa", "model.attention=da", "model.residual=true"])
def test_each_part_of_restcn_changes_the_answer_of_the_same_weights(option):
    bare = ["model.attention=none", "model.residual=false"]
    (plain, data), (model, _) = build("restcn_fda", *bare), build("restcn_fda", *bare, option)
    assert not model.load_state_dict(plain.state_dict(), strict=False).unexpected_keys
    batch = batch_of(data, [0, 1])
    assert (model.eval()(batch) - plain.eval()(batch)).abs().max() > 1e-3


def test_restcn_attention_follows_equations_10_to_13():
    z, feature, dimension = torch.randn(2, 5, 3), FeatureAttention(), DimensionAttention(3)
    (of_maximum, of_mean), bias = feature.convolution.weight[0], feature.convolution.bias
    by_position = (of_maximum * z.amax(2) + of_mean * z.mean(2) + bias).sigmoid()
    torch.testing.assert_close(feature(z.mT, None).mT / z, by_position[:, :, None].expand_as(z))
    by_channel = (z.mean(1) @ dimension.dense.weight.T + dimension.dense.bias).sigmoid()
    torch.testing.assert_close(dimension(z.mT, None).mT / z, by_channel[:, None].expand_as(z))


def test_attention_pools_the_frames_that_resemble_the_context():
    attention = Attention(2, 2, heads=1, mixed=False)
    attention.load_state_dict({"projection.weight": torch.eye(2), "query.weight": 9 * torch.eye(2)}, strict=False)
    attention.projection.bias.data.zero_()
    frames, mask = torch.tensor([[[1.0, 0], [-1, 0]]]), torch.ones(1, 2, dtype=torch.bool)
    for sign in (1, -1):
        pooled = attention(frames, torch.tensor([[sign, 0.0]]), mask)
        assert pooled[0, 0].item() == pytest.approx(sign * math.tanh(1), abs=1e-4)  # an even pooling gives 0


def test_restcn_keeps_padding_out_of_its_batch_statistics():
    model, data = build("restcn_fda", "inputs.x=mfcc", "model.noise=0", "model.dropout=0")
    batch = batch_of(data, [0, 20, 40, 60])
    padded = batch | {"x": torch.cat([batch["x"], torch.randn(4, 50, 12)], dim=1)}
    torch.testing.assert_close(model.train()(padded), model(batch), atol=1e-4, rtol=0)


def test_bi_mgan_sizes():
    assert shapes(paper("bi_mgan")[0].generators, torch.nn.Linear) == [(512, 28), (60, 512), (512, 60), (28, 512)]


def test_fbank_cnn_sizes():
    model, _ = paper("fbank_cnn")
    x, sizes = torch.zeros(1, 1, 40, 40), []
    for layer in model.convolutions:
        sizes.append(tuple((x := layer(x)).shape[1:3]))
    assert list(dict.fromkeys(sizes)) == [(20, 36), (20, 18), (40, 16), (40, 8), (60, 6), (60, 3), (80, 2)]
    assert model.head[-1].in_features == 320


def test_fbank_cnn_pools_all_crops_at_test():
    model, batch = paper("fbank_cnn")
    clip = batch["x"][:1, : batch["x_length"][0]]
    crops = clip[0].unfold(0, 40, 8).mT
    each = model({"x": crops, "x_length": torch.full((len(crops),), 40)})
    torch.testing.assert_close(model(batch)[0], each.mean(dim=0))
    assert not torch.equal(model.train()(batch), model(batch))  # in training they are drawn at random


def test_cnn_blstm_sizes():
    model, _ = paper("cnn_blstm_mda")
    assert shapes(model.cnn, torch.nn.Conv2d) == [(32, 1, 5, 5), (64, 32, 5, 5)]
    assert (model.cnn.dense[0].out_features, model.blstm.onward.hidden_size) == (1024, 128)
    assert model.attention.mixing.shape == (32, 32)


def test_mixed_attention_with_the_identity_is_multi_head_attention():
    mixed, multi = Attention(16, 8, 4, mixed=True), Attention(16, 8, 4, mixed=False)
    multi.load_state_dict(mixed.state_dict(), strict=False)
    arguments = torch.randn(2, 9, 16), torch.randn(2, 8), torch.ones(2, 9, dtype=torch.bool)
    torch.testing.assert_close(mixed(*arguments), multi(*arguments))
    mixed.mixing.data += torch.randn(4, 4)
    assert not torch.allclose(mixed(*arguments), multi(*arguments))


def test_the_blstm_equals_torchs_own():
    ours, stock, x = BLSTM(3, 5), torch.nn.LSTM(3, 5, batch_first=True, bidirectional=True), torch.randn(1, 9, 3)
    stock.load_state_dict(ours.onward.state_dict() | {f"{k}_reverse": v for k, v in ours.backward.state_dict().items()})
    torch.testing.assert_close(ours(x, torch.tensor([6]))[:, :6], stock(x[:, :6])[0])


def test_fcn_lstm_sizes_and_a_weights_file():
    stock = torchvision.models.alexnet()
    torch.save(stock.state_dict(), "alexnet.pth")
    model, batch = paper("fcn_lstm", "model.weights=alexnet.pth")
    model.setup("fit")
    assert torch.equal(model.branches["fcn"].trunk.network[0].weight, stock.features[0].weight)
    assert batch["picture"].shape[2:] == (3, 64) and batch["frames"].shape[2] == 80
    assert [branch(batch).shape[1] for branch in model.branches.values()] == [1024, 1024]
    dense, batch = paper("fcn_lstm", "model.dense=true", "model.branches=fcn")
    assert shapes(dense.branches["fcn"], torch.nn.Linear) == [(4096, 9216), (4096, 4096)]
    assert dense(batch).shape == (2, 4)


def test_a_failed_download_is_no_random_start(monkeypatch):
    def unreachable(*arguments, **settings):
        raise OSError("no route to host")

    monkeypatch.setattr(torchvision.models._api, "load_state_dict_from_url", unreachable)
    with pytest.raises(EmotionError, match=r"model\.weights=FILE.*model\.trunk.*model\.weights=random"):
        emotion.fit(config=PAPERS / "fcn_lstm.yaml", out="run")
    assert not Path("run").exists()
