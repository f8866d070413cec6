import re
import shutil
import sys
from pathlib import Path

import pytest
from helpers import QUICK, cli_process, finished, in_new_process, write_noise

import emotion
from emotion import EmotionError, registry, testing

PLUGIN = """
from dataclasses import dataclass
import torch
import emotion

@dataclass
class Level(emotion.Feature):
    power: int = 2
    def __call__(self, utterance):
        return torch.from_numpy(emotion.load_audio(utterance)).abs().pow(self.power).mean().log()[None]

class Pairs(emotion.Reader):
    def recognises(self, path):
        return (path / "pairs.marker").exists()
    def read(self, path, options):
        return [emotion.Utterance(file.stem, file, file.stem[0]) for file in sorted(path.rglob("*.wav"))]

class Leaky(emotion.Model):
    inputs = {"x": ["mfcc"]}
    def __init__(self, spec):
        super().__init__(spec)
        self.head = torch.nn.Linear(12, spec.task.outputs)
    def forward(self, batch):
        return self.head(batch["x"].mean(dim=1))

class Lazy(Leaky):
    def training_step(self, batch, index):
        return self.head.bias.sum()

class Forgetful(Leaky):
    def restore(self, learned):
        pass

@dataclass
class Hinge(emotion.Classification):
    def loss(self, outputs, batch):
        return torch.nn.functional.multi_margin_loss(outputs, batch["target"])

class Margins(Leaky):
    @classmethod
    def task_type(cls, corpus):
        return Hinge
"""


def rescan():
    registry._entry_points.cache_clear()
    for each in (registry.models, registry.features, registry.corpora):
        vars(each).pop("entries", None)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay a package out as pip would."""

    def install(name, entry_points, code=PLUGIN):
        (info := tmp_path / f"site/{name}-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\nSummary: From {name}\n")
        (info / "entry_points.txt").write_text(entry_points)
        (info.parent / f"{name}.py").write_text(code)
        monkeypatch.syspath_prepend(info.parent)
        sys.modules.pop(name, None)
        rescan()
        return info

    yield install
    shutil.rmtree(tmp_path / "site")
    rescan()


def test_features_and_corpora_plug_in(install, command):
    install("extra", "[emotion.features]\nlevel = extra:Level\n[emotion.corpora]\npairs = extra:Pairs\n")
    assert re.search(r"level +extra +From extra", command("list")[1])
    testing.check_feature("level", power=1)
    write_noise("data/sub/a1.wav"), write_noise("data/sub/b1.wav"), Path("data/pairs.marker").touch()
    testing.check_corpus("pairs", "data")
    assert emotion.read_corpus("data").labels == ["a", "b"]  # and not the general reader's "sub"


def test_a_saved_model_names_its_missing_package(install):
    info = install("extra", "[emotion.features]\nlevel = extra:Level\n")
    run = emotion.fit("restcn_fda", folds=2, options=QUICK | {"inputs.x": "level", "features.level.power": 1})
    shutil.rmtree(info), rescan()
    with pytest.raises(EmotionError, match="'level' comes from the package extra"):
        emotion.load(run)


def test_a_broken_plugin_harms_only_itself(install, command, demo):
    install("broken", "[emotion.models]\nbad = broken:Bad\n[emotion.corpora]\nbad = broken:Bad\n", "1 / 0")
    install("malformed", "[emotion.models]\nno equals sign\n")
    install("wrong", "[emotion.models]\nwrong = wrong:Level\n")
    assert "broken" in command("list", "models")[1]
    for name, cause in (("bad", "from broken is broken: ZeroDivisionError"), ("wrong", "not a subclass")):
        status, _, err = command("fit", "--model", name)
        assert status == 2 and cause in err
    write_noise("data/sad/a.wav")
    assert emotion.read_corpus("data").labels == ["sad"]


def test_two_providers_are_both_named(install):
    for name in ("one", "two"):
        install(name, f"[emotion.models]\ntwin = {name}:Leaky\nfbank_cnn = {name}:Leaky\n")
    with pytest.raises(EmotionError, match="both one and two"):
        emotion.configure("twin")
    with pytest.raises(EmotionError, match="both emotion and one"):
        emotion.configure("fbank_cnn")
    assert emotion.configure("restcn_fda").name == "restcn_fda"
    install("three", "[emotion.corpora]\nemodb = three:Pairs\n")
    write_noise("berlin/wav/03a01Fa.wav"), write_noise("own/sad/a.wav")
    with pytest.raises(EmotionError, match="both emotion and three"):
        emotion.read_corpus("berlin")
    assert emotion.read_corpus("own").labels == ["sad"]


def test_a_wrong_number_of_outputs_is_not_broadcast(install):
    install("extra", "[emotion.models]\nnarrow = extra:Leaky\n", PLUGIN.replace("spec.task.outputs", "1"))
    with pytest.raises(EmotionError, match="Leaky gives the shape"):
        emotion.fit("narrow", options={"data.target": "valence,arousal"})


@pytest.mark.parametrize(
    ("model", "check", "cause"),
    [
        ("Leaky", "check_model", "padding"),
        ("Lazy", "check_gradients", "head.weight"),
        ("Forgetful", "check_saving", "changed"),
    ],
)
def test_the_checks_catch_a_faulty_model(model, check, cause, install):
    install("extra", f"[emotion.models]\nfaulty = extra:{model}\n")
    with pytest.raises(AssertionError, match=cause):
        getattr(testing, check)("faulty")


def test_a_plugins_own_task_is_loaded_in_a_new_process(install, monkeypatch, demo):
    info = install("extra", "[emotion.models]\nmargins = extra:Margins\n")
    run = emotion.fit("margins", split="holdout", options=QUICK, out="run")
    monkeypatch.setenv("PYTHONPATH", str(info.parent))
    code = "import emotion, sys; print(emotion.load('run').backend.task.record()['name'])"
    assert in_new_process("-c", code).strip() == "extra:Hinge" == run.summary["task"]["name"]


@pytest.mark.parametrize(
    "name", ["mfcc", "mfcc_stats", "mel_deltas", "mel_mfcc", "spectrogram", "zcr", "ema_stats", "openface"]
)
def test_built_in_features_conform(name):
    testing.check_feature(name)


def test_the_tutorial(monkeypatch):
    page = (Path(__file__).parents[1] / "docs/plugins.md").read_text("utf-8")
    files = dict(re.findall(r"```\w+ title=(\S+)\n(.*?)```", page, re.S))
    assert sum(len(text.splitlines()) for text in files.values()) < 40
    for name, text in files.items():
        Path(name).write_text(text)
    in_new_process("-m", "pip", "install", "--no-deps", "--target", "site", ".")
    monkeypatch.setenv("PYTHONPATH", "site")
    assert "mine on demo" in finished(cli_process("fit", "--model", "mine", "model.width=32", "--out", "run"))
    assert emotion.Run("run").scores["ua"] > 0.6
