"""From runs to a paper's tables."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import QUICK, other_takes, write_manifest
from sklearn.metrics import accuracy_score, balanced_accuracy_score

import emotion


def test_other_columns_reach_the_predictions_and_group_the_scores(demo, command):
    table = pd.read_csv(write_manifest("a.csv", demo))
    table.assign(Room=["=booth", "07", ""] * 64, fold=9).to_csv("a.csv", index=False)
    fit = "fit", "--model=restcn_fda", "--data=a.csv", "--folds=2", "--out=run", "train.epochs=3", "data.augment=[]"
    status, _, err = command(*fit, "--by=rooms")
    assert status == 2 and "Did you mean" in err and not Path("run").exists()
    command(*fit)
    status, out, err = command(*fit, "--by=room")
    assert status == 0 and "nothing was trained" in err and "unknown" in out
    assert "By Room" in Path("run/report.html").read_text("utf-8")

    run = emotion.Run("run")
    rows, scores = run.predictions, run.scores_by("room")
    assert set(rows.Room) == {"=booth", "07", ""} and set(rows.data_fold) == {"9"}
    own = rows[rows.Room == "07"]
    assert scores.ua["07"] == pytest.approx(balanced_accuracy_score(own.label, own.prediction))
    assert scores.ua_low["07"] < scores.ua["07"] == run.summary["by"]["Room"]["07"]["scores"]["ua"]


def test_the_published_corpora_know_their_speakers_sex(real_data):
    for corpus, speakers in {"ravdess": ("01", "24"), "emodb": ("03", "16")}.items():
        sexes = {u.speaker: u.columns["sex"] for u in emotion.read_corpus(real_data / corpus).utterances}
        assert [sexes[speaker] for speaker in speakers] == ["male", "female"]
        assert 2 * list(sexes.values()).count("male") == len(sexes)


def test_seeds_and_folds_have_deviations_of_their_own():
    run = emotion.fit("restcn_fda", folds=2, repeats=2, options=QUICK)
    hits = run.predictions.assign(hit=lambda rows: rows.label == rows.prediction)
    for unit in ("seed", "fold"):
        assert run.summary[f"{unit}_deviation"]["wa"] == pytest.approx(hits.groupby(unit).hit.mean().std(ddof=0))
    assert "by seed" in run._repr_html_()


def test_compare_names_rows_by_what_differs(demo_run, command):
    weak = emotion.fit("restcn_fda", folds=2, options={"train.epochs": 15, "train.lr": 1e-6, "model.noise": 2})
    _, row = emotion.compare([demo_run, weak])
    assert row["name"] == "restcn_fda (noise=2.0, train.lr=1.0e-06)"
    assert (row["validation"], row["linear_baseline"]) == (
        weak.summary["validation"]["ua"],
        weak.summary["baselines"]["linear"]["ua"],
    )
    assert (
        "restcn\\_fda (noise=0.3, train.lr=0.005) &"
        in command("compare", demo_run.path, weak.path, "--format=latex")[1]
    )
    assert "The linear baseline beat this model" in weak._repr_html_()


def test_evaluations_make_a_matrix(demo_run, demo, command):
    takes = other_takes(demo[::6])
    scored = [emotion.evaluate(demo_run, write_manifest(f"{name}.csv", takes[n::2])) for n, name in enumerate("ab")]
    out = command("compare", demo_run.path, *(run.path for run in scored), "--format=markdown")[1]
    own, first, second = (f"{100 * run.scores['ua']:.1f}" for run in (demo_run, *scored))
    assert "| UA | demo | a | b |" in out and f"on demo | {own}\\* | {first} | {second} |" in out


def test_a_curve_trains_on_less_and_tests_on_the_same(command):
    run = emotion.fit("restcn_fda", folds=2, options=QUICK)
    rows = emotion.learning_curve(run, "speakers", shares=[0.5])
    assert [(row["speakers"], row["clips"]) for row in rows] == [(2, 48), (4, 96)]
    tested = emotion.Run(rows[0]["run"]).predictions
    assert rows[1]["gain"] == pytest.approx(run.scores["ua"] - accuracy_score(tested.label, tested.prediction))
    status, out, _ = command("curve", run.path, "--plot=a.png")
    sizes = [line.split()[0] for line in out.splitlines() if " to " in line]
    assert (status, sizes) == (0, ["12", "24", "48", "96"]) and Path("a.png").exists()
