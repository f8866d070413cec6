import csv
import io
import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from helpers import QUICK, build, other_takes, probabilities, write_manifest
from pytorch_lightning.plugins import MixedPrecision

import emotion
from emotion import EmotionError
from emotion.features.articulation import EMAStats
from emotion.models.bi_mgan import BiMGAN

FEATURE_SETS = [
    "mfcc_stats",
    "mapped_acoustic",
    "ema_stats",
    "mapped_articulatory",
    "mfcc_stats,mapped_articulatory",
    "ema_stats,mapped_acoustic",
    "mfcc_stats,ema_stats",
]


def trainer(**settings):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "limit_val_batches": 0}
    return pl.Trainer(accelerator="cpu", **quiet | settings)


class Times(torch.nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, x):
        return self.factor * x


def test_each_loss_by_hand():
    model = build("bi_mgan")[0].eval()
    model.generators.update({"acoustic": Times(2), "articulatory": Times(-1)})
    model.discriminators.update({"acoustic": Times(1), "articulatory": Times(0)})
    real = {"acoustic": torch.tensor([[3.0]]), "articulatory": torch.tensor([[1.0]])}
    mapped = model.map(real)  # acoustic 2, articulatory -3; around the cycle -6 and -2

    def sigmoid(logit):
        return 1 / (1 + math.exp(-logit))

    assert {name: float(loss) for name, loss in model.generator_losses(real, mapped).items()} == pytest.approx(
        {
            "adversarial": math.log(1 - sigmoid(2)) + math.log(0.5),
            "cycle": 9 + 3,
            "generator": -math.log(sigmoid(2)) - math.log(0.5),
            "mapping": 1 + 4,
        }
    )
    expected = -(math.log(sigmoid(3)) + math.log(1 - sigmoid(2)) + 2 * math.log(0.5))
    assert float(model.discriminator_loss(real, mapped)) == pytest.approx(expected)


def test_each_step_leaves_the_other_player_unchanged(monkeypatch):
    model, data = build("bi_mgan")
    changes = []

    def watched(step):
        def run(*arguments):
            before = {name: weight.clone() for name, weight in model.named_parameters()}
            result = step(*arguments)
            changes.append({name for name, weight in model.named_parameters() if not torch.equal(weight, before[name])})
            return result

        return run

    for step in ("step_generators", "step_discriminators"):
        monkeypatch.setattr(BiMGAN, step, watched(getattr(BiMGAN, step)))
    trainer(max_epochs=1).fit(model, data)
    players = [{n for n, _ in model.named_parameters() if n.startswith(p)} for p in ("generators", "discriminators")]
    assert changes == players * len(data.train_dataloader())


@pytest.mark.parametrize("precision", ["32", "bf16-mixed", "scaler"])
def test_a_known_mapping_is_learned(precision):
    model, _ = build(
        "bi_mgan",
        "model.hidden=[64]",
        "model.noise=0",
        "model.dropout=0",
        "model.clip=50",
        "train.weight_decay=0",
        "train.lr=0.01",
    )
    sources, matrix = torch.randn(640, 28), torch.randn(28, 60) / 28**0.5
    pairs = [{"articulatory": x, "acoustic": x @ matrix} for x in sources]
    scaler = torch.GradScaler("cpu", init_scale=2.0**20)
    settings = (
        {"plugins": MixedPrecision("16-mixed", "cpu", scaler)} if precision == "scaler" else {"precision": precision}
    )
    trainer(max_epochs=20, **settings).fit(model, torch.utils.data.DataLoader(pairs[:600], 50))
    batch = torch.utils.data.default_collate(pairs[600:])
    assert model.task.loss(model.eval()(batch), batch) < 0.2  # predicting the mean gives 0.8
    assert precision != "scaler" or 1 < scaler.get_scale() < 2**20  # it overflowed, backed off, and went on


def test_the_mapping_loss_is_what_pairs_the_sides(demo):
    unlabelled = write_manifest("a.csv", demo, ("audio", "ema", "speaker"))
    errors = {
        variant: emotion.fit(
            "bi_mgan", unlabelled, split="holdout", options=[f"model.variant={variant}", "train.epochs=10"]
        ).scores["forward_mae"]
        for variant in ("gan", "cyclegan", "g", "m", "gm")
    }
    assert len(set(errors.values())) == 5
    assert max(errors["m"], errors["gm"]) < min(errors["gan"], errors["cyclegan"], errors["g"])


def test_scores_follow_from_what_predict_writes(command, converter, demo):
    rows = converter.predictions.query("fold == 0")
    tested = [u for u in demo if u.id in set(rows.id)]
    out = command("predict", converter.path / "fold-0", *(u.audio for u in tested), "--format", "json")[1]
    mapped = np.array([list(record["articulatory"].values()) for record in json.loads(out)])
    errors = (mapped - np.stack([EMAStats()(u) for u in tested]))[:, :21]
    scores = converter.summary["folds"][0]["scores"]
    assert (scores["inverse_mae_mm"], scores["inverse_rmse_mm"]) == pytest.approx(
        (np.abs(errors).mean(), np.sqrt(np.square(errors).mean())), rel=1e-4
    )
    baselines = [converter.summary["baselines"][name]["inverse_mae"] for name in ("constant", "speaker_mean")]
    assert baselines[0] > baselines[1]


def test_a_converter_maps_whichever_side_it_is_given(command, converter, demo):
    speech, movement = csv.DictReader(io.StringIO(command("predict", converter.path, demo[0].audio, demo[0].ema)[1]))
    assert speech["articulatory_tongue_tip_z_mm"] and not speech["acoustic_mfcc0_mean"]
    assert movement["acoustic_mfcc0_mean"] and not movement["articulatory_tongue_tip_z_mm"]


@pytest.mark.parametrize("features", FEATURE_SETS)
def test_a_classifier_inherits_the_folds(converter, features, demo):
    run = emotion.fit("restcn_fda", converter=converter.path, options=[f"inputs.x={features}", "train.epochs=8"])
    folds = [json.loads((path / "folds.json").read_text())["folds"] for path in (run.path, converter.path)]
    assert folds[0] == folds[1] and run.summary["split"] == "random"
    assert run.scores["ua"] > 0.5
    assert emotion.fit(config=run.path / "config.yaml").path == run.path


def test_a_classifier_carries_its_folds_converter(converter, demo):
    own = shutil.copytree(converter.path, Path("gan"))
    run = emotion.fit("restcn_fda", converter=own, options=QUICK)
    shutil.rmtree(own)
    for fold in ("fold-0", "fold-1"):
        (carried,) = (run.path / fold).glob("model/converter-*/model.safetensors")
        assert carried.read_bytes() == (converter.path / fold / "model/model.safetensors").read_bytes()
    row = run.predictions.set_index("id").loc[demo[0].id]
    alone = emotion.load(run.path / f"fold-{row.fold}").predict(shutil.copy(demo[0].audio, "plain.wav"))
    np.testing.assert_allclose(probabilities(alone)[0], row.filter(like="p_").astype(float), atol=1e-5)


def test_leaks_are_refused(converter, demo):
    with pytest.raises(EmotionError, match="trained on the test utterance"):
        emotion.fit("restcn_fda", converter=converter.path, split="loso")
    with pytest.raises(EmotionError, match="trained on the test utterance"):
        emotion.fit("restcn_fda", converter=converter.path, options=["data.split_seed=1"])
    with pytest.raises(EmotionError, match="trained on the test speaker"):
        emotion.fit("restcn_fda", write_manifest("a.csv", other_takes(demo)), converter=converter.path)
    with pytest.raises(EmotionError, match="this command reads"):
        emotion.fit("restcn_fda", converter=converter.path, out=converter.path, overwrite=True)
    with pytest.raises(EmotionError, match="needs --converter"):
        emotion.fit("restcn_fda", options=["inputs.x=mapped_acoustic"])


def test_an_audio_only_corpus_gets_the_mean_of_the_folds(converter, demo):
    manifest = write_manifest("a.csv", other_takes(demo[:48], speaker="new"))
    data = emotion.DataModule(emotion.configure("restcn_fda", manifest, converter=converter.path))
    data.select()
    (whole_run,) = converter.predict(demo[0].audio.name)
    np.testing.assert_allclose(
        data.table.value(data.preprocessor.features[1], 0), list(whole_run["articulatory"].values()), atol=1e-4
    )


def test_real_recordings_meet_the_floors(real_data):
    gan = emotion.fit("bi_mgan", real_data / "stem-e2va", split="random")
    for score in ("forward_mae", "inverse_mae"):
        assert gan.scores[score] <= gan.summary["baselines"]["linear"][score]
    for features, floor in [("mfcc_stats", 0.77), ("mfcc_stats,ema_stats", 0.84)]:
        run = emotion.fit("restcn_fda", real_data / "stem-e2va", converter=gan.path, options=[f"inputs.x={features}"])
        assert run.scores["wa"] >= floor
