import pytest
import torch

import emotion

VARIANTS = {
    "tcn": ["model.residual=false", "model.attention=none"],
    "restcn": ["model.attention=none"],
    "restcn_fa": ["model.attention=fa"],
    "restcn_da": ["model.attention=da"],
    "restcn_fda": [],
    "frames": ["inputs.x=mfcc"],
    "joined": ["inputs.x=[mfcc_stats,mfcc_stats:4]"],
}


def build(options):
    config = emotion.configure("restcn_fda", options=options)
    data = emotion.DataModule(config)
    torch.manual_seed(0)
    return config.build_model(data.select()), data


@pytest.mark.parametrize("name", VARIANTS)
def test_it_learns_the_demo_corpus(name):
    run = emotion.fit("restcn_fda", split="holdout", options=[*VARIANTS[name], "train.epochs=15"])
    assert run.scores["ua"] > 0.6


@pytest.mark.parametrize("name", VARIANTS)
def test_every_parameter_gets_a_gradient(name):
    model, data = build(VARIANTS[name])
    model.training_step(data.batch(range(8)), 0).backward()
    assert all(parameter.grad.any() for parameter in model.parameters())


def test_the_ablations_differ():
    outputs = set()
    for options in list(VARIANTS.values())[:5]:
        model, data = build(options)
        outputs.add(model.eval()(data.batch([0])).sum().item())
    assert len(outputs) == 5


@pytest.mark.parametrize("training", [False, True])
def test_padding_changes_no_output(training):
    model, data = build(["inputs.x=mfcc", "model.noise=0", "model.dropout=0"])
    batch = data.batch([0, 20, 40])
    padded = batch | {"x": torch.cat([batch["x"], torch.randn(3, 50, 12)], dim=1)}
    torch.testing.assert_close(model.train(training)(padded), model(batch), atol=1e-5, rtol=0)
