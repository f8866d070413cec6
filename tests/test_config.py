from pathlib import Path

import pytest

from emotion import EmotionError, configure, registry

PAPERS = sorted((Path(__file__).parents[1] / "configs/papers").glob("*.yaml"))


def test_later_layers_win():
    Path("c.yaml").write_text("model: restcn_fda\ntrain: {epochs: 7, lr: 0.5}\ndata:\n  labels: [03, no]\n")
    config = configure(config="c.yaml", options=["--train.lr=1e-05"])
    assert (config.train.epochs, config.train.lr, config.data.labels) == (7, 1e-5, ["03", "no"])
    assert config.train.weight_decay == registry.models.load("restcn_fda").defaults["train"]["weight_decay"]


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("model.dropout=0.1", 0.1),
        ("--model.residual=False", False),
        ("model.channels=None", None),
        ("data.labels=[03,None]", ["03", "None"]),
        ("data.labels=['a', 'b']", ["a", "b"]),
        ("data.labels=a,b", ["a", "b"]),
        ("data.merge={01: calm}", {"01": "calm"}),
        ("data.speaker_pattern=[a-z]+", "[a-z]+"),
        ("inputs.x=mfcc", ["mfcc"]),
        ("trainer.gradient_clip_val=1e-05", 1e-5),
        ("trainer.deterministic=True", True),
    ],
)
def test_values_take_their_options_type(option, expected):
    section, key = option.removeprefix("--").partition("=")[0].split(".")
    assert configure("restcn_fda", options=[option]).to_dict()[section][key] == expected


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("model.dropot=0.1", "Did you mean 'model.dropout'"),
        ("epochs=3", "Did you mean 'train.epochs'"),
        ("trainer.max_epoch=3", "Did you mean 'trainer.max_epochs'"),
        ("inputs.y=mfcc", "inputs.x"),
        ("inputs.x=mfc", "Did you mean 'mfcc'"),
        ("features.mfcc.hop=80", "no input uses"),
        ("model.attention=all", "model.attention"),
        ("train.epochs=many", "train.epochs"),
        ("train.epochs=0", "train.epochs"),
        ("data.labels=[a", "brackets"),
        ("data.crop=0.5", "least,most"),
        ("data.crop=[0.6,0.2]", "least,most"),
        ("data.crop=[0,1]", "least,most"),
    ],
)
def test_wrong_options_are_named(option, message):
    with pytest.raises(EmotionError, match=message):
        configure("restcn_fda", options=[option])


def test_a_written_config_reads_back():
    config = configure("restcn_fda", options=["data.merge.007=no", "data.labels=[no,'${x}']", "trainer.precision=32"])
    Path("c.yaml").write_text(config.to_yaml())
    assert configure(config="c.yaml") == config
    assert configure(config="c.yaml", options=["inputs.x=mfcc"]).features.keys() == {"mfcc"}


@pytest.mark.parametrize("path", PAPERS, ids=lambda path: path.stem)
def test_paper_configs_resolve(path):
    assert path.stem.startswith(configure(config=path).name)


def test_a_list_takes_plain_values():
    with pytest.raises(EmotionError, match="plain values"):
        configure("restcn_fda", options=["inputs.x=[mfcc: 20]"])
