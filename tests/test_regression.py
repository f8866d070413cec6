from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import QUICK
from scipy.stats import pearsonr
from sklearn import metrics
from torchmetrics.functional import concordance_corrcoef

import emotion
from emotion import EmotionError
from emotion.tasks import Regression


def scores(truth, guess, sentiment=None):
    return Regression(["score"], [0], [1], [-9], [9], sentiment=sentiment).scores(
        {"score": list(truth), "prediction": list(guess)}
    )


@pytest.mark.parametrize("seed", range(3))
def test_scores_agree_with_the_references(seed):
    random = np.random.default_rng(seed)
    truth = random.integers(-5, 6, 300) / 5
    guess = (0.6 * truth + random.normal(0.1, 0.4, 300)).clip(-1, 1).round(1)  # often on an edge

    def accuracy(*edges):
        return metrics.accuracy_score(*(np.digitize(values, edges, right=True) for values in (truth, guess)))

    assert scores(truth, guess, 1) == pytest.approx(
        {
            "mae": metrics.mean_absolute_error(truth, guess),
            "corr": pearsonr(truth, guess)[0],
            "ccc": float(concordance_corrcoef(torch.tensor(guess), torch.tensor(truth))),
            "acc2": accuracy(0),
            "acc3": accuracy(-0.1, 0.1),
            "acc5": accuracy(-0.7, -0.1, 0.1, 0.7),
            "f1": metrics.f1_score(truth > 0, guess > 0, average="weighted"),
        },
        abs=1e-3,
    )


def test_a_scale_of_three_leaves_neutral_clips_out_of_acc2():
    found = scores([-3, -1, 0, 2], [-2.4, 0.2, -0.1, 2.6], 3)
    assert [found[k] for k in ("acc2", "acc2_has0", "acc5", "acc7")] == pytest.approx([2 / 3, 2 / 4, 3 / 4, 1 / 4])


def test_several_targets(regressor, demo):
    rows, found = regressor.predictions, regressor.scores
    assert list(rows)[4:8] == ["score_valence", "prediction_valence", "score_arousal", "prediction_arousal"]
    assert found["mae_arousal"] == pytest.approx(
        metrics.mean_absolute_error(rows.score_arousal, rows.prediction_arousal)
    )
    assert found["ccc"] == pytest.approx((found["ccc_valence"] + found["ccc_arousal"]) / 2) and "acc2" not in found
    assert found["ccc_arousal"] > 0.7
    assert list(regressor.predict(demo[0].audio)[0]["score"]) == ["valence", "arousal"]


def test_a_score_column_means_regression_in_its_own_units(demo, command):
    rows = [f"{u.audio};{u.speaker};{1000 + 100 * (u.label == 'angry')},5" for u in demo]
    Path("a.csv").write_text("\n".join(["File;Speaker;Score", *rows]))
    run = emotion.fit("restcn_fda", "a.csv", folds=2, out="run", options={"train.epochs": 15})
    assert set(run.predictions.score) == {1000.5, 1100.5} and run.predictions.prediction.between(1000, 1101).all()
    assert run.scores["mae"] < run.summary["baselines"]["constant"]["mae"]
    assert command("predict", "run", demo[0].audio)[1].startswith("score +1")


def test_bad_targets_are_named(demo):
    Path("a.csv").write_text(f"audio,score\n{demo[0].audio},high\n{demo[1].audio},\n{demo[2].audio},nan\n")
    with pytest.raises(EmotionError, match=r"(?s)row 2: the score 'high'.*row 3: no score.*row 4"):
        emotion.read_corpus("a.csv")
    with pytest.raises(EmotionError, match="dominance"):
        emotion.fit("restcn_fda", options=QUICK | {"data.target": "dominance"})


def test_the_training_mean_scores_as_published_on_ch_sims(real_data):
    utterances = emotion.read_corpus(real_data / "ch-sims").utterances
    sides = {
        name: [u.scores["score"] for u in utterances if u.subset == name] for name in ("train", "validation", "test")
    }
    assert list(map(len, sides.values())) == [1368, 456, 457]
    found = scores(sides["test"], [np.mean(sides["train"])] * 457, 1)
    assert [round(100 * found[key], 2) for key in ("acc2", "acc3", "acc5", "f1")] == [69.37, 54.27, 21.23, 56.82]


def test_numbers_under_the_name_label(demo):
    Path("a.csv").write_text("audio,label\n" + "".join(f"{u.audio},{n / 7}\n" for n, u in enumerate(demo[:40])))
    with pytest.raises(EmotionError, match=r"data\.target=label"):
        emotion.fit("restcn_fda", "a.csv")
    assert "mae" in emotion.fit("restcn_fda", "a.csv", folds=2, options=QUICK | {"data.target": "label"}).scores
