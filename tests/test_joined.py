"""Training on several corpora."""

from dataclasses import replace

import pytest
import torch
from helpers import QUICK, write_manifest
from sklearn.metrics import balanced_accuracy_score

import emotion
from emotion.config.options import TrainOptions
from emotion.corpora.base import Corpus
from emotion.tasks import Classification
from emotion.utterance import Utterance

COUNTS = {"large": {"angry": 1200, "sad": 400}, "small": {"angry": 50, "bored": 50}, "read": {"neutral": 30}}


@pytest.fixture(scope="module")
def joined():
    rows = [
        Utterance(f"{corpus}-{label}-{number}", label=label, corpus=corpus)
        for corpus, counts in COUNTS.items()
        for label, count in counts.items()
        for number in range(count)
    ]
    return rows, Classification.fit(Corpus("all", rows), rows, None, TrainOptions())


def test_a_label_that_a_corpus_never_offered_is_no_negative(joined):
    rows, task = joined
    examples = [next(u for u in rows if u.corpus == corpus) for corpus in COUNTS]
    logits = torch.zeros(3, 4, requires_grad=True)
    task.loss(logits, task.targets(examples)).backward()
    pushed = [[label for label, slope in zip(task.labels, row, strict=True) if slope] for row in logits.grad]
    assert pushed == [["angry", "sad"], ["angry", "bored"], task.labels]


def test_no_corpus_drowns_another_or_favours_one_of_its_labels(joined):
    rows, task = joined
    totals = {}
    for utterance, weight in zip(rows, task.targets(rows)["weight"].tolist(), strict=True):
        totals[utterance.corpus, utterance.label] = totals.get((utterance.corpus, utterance.label), 0) + weight
    assert totals["large", "angry"] == pytest.approx(totals["large", "sad"])
    assert totals["large", "angry"] == pytest.approx(2 * totals["small", "angry"])  # it is 16 times as large


def test_one_corpus_is_left_out_in_turn_and_each_is_scored(demo, command):
    rows = [replace(u, corpus="abc"[int(u.speaker[1]) % 3]) for u in demo]
    rows = [u for u in rows if (u.corpus, u.label) != ("a", "sad")]
    manifest = write_manifest("all.csv", rows, ("audio", "label", "speaker", "corpus"))
    quick = ["train.epochs=3", "data.augment=[]"]
    status, out, _ = command("fit", "--model=restcn_fda", "--data", manifest, "--split=corpus", "--out=run", *quick)
    assert status == 0 and "leave one corpus out, 3 folds" in out and "among its own labels" in out

    run = emotion.Run(manifest.parent / "run")
    assert run.predictions.groupby("fold").corpus.nunique().tolist() == [1, 1, 1]
    for name, own in run.predictions.groupby("corpus"):
        recalls = (own.label == own.prediction).groupby(own.label).mean()
        assert run.summary["by_corpus"][name]["scores"]["ua"] == pytest.approx(recalls.mean())
    own = run.predictions.query("corpus == 'a'")
    answers = own[["p_angry", "p_happy", "p_neutral"]].idxmax(axis=1).str[2:]
    expected = balanced_accuracy_score(own.label, answers)
    assert run.summary["by_corpus"]["a"]["among_own_labels"]["ua"] == pytest.approx(expected)


def test_any_model_trains_on_everything(demo):
    run = emotion.fit("restcn_fda", split="none", options=QUICK)
    assert len(emotion.load(run).info.origin.peaks) == len(demo)
    assert any("not calibrated" in note for note in run.summary["notes"])
