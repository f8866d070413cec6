"""Starting from another run's weights."""

from dataclasses import replace

import pytest
import torch
from helpers import QUICK, write_manifest

import emotion
from emotion import EmotionError
from emotion.saving.model import SavedModel

FIRST = ("s1", "s2", "s3", "s4")


@pytest.fixture(scope="module")
def halves(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("halves")
    first = write_manifest(folder / "first.csv", [u for u in demo if u.speaker in FIRST])
    return first, write_manifest(folder / "second.csv", [u for u in demo if u.speaker not in FIRST])


@pytest.fixture(scope="module")
def earlier(halves):
    options = QUICK | {"train.epochs": 30}
    return emotion.fit("restcn_fda", halves[0], split="none", options=options, out=halves[0].with_name("earlier"))


def started(model, data, init, options):
    module = emotion.DataModule(emotion.configure(model, data, init=init, folds=2, options=options))
    module.select()
    return module.build_model().learned()


def test_a_start_helps_and_is_remembered(halves, earlier, command):
    brief = QUICK | {"train.epochs": 1, "train.lr": 1e-6}
    alone = emotion.fit("restcn_fda", halves[1], folds=2, options=brief)
    arguments = "--model=restcn_fda", "--data", halves[1], "--folds=2", *(f"{k}={v}" for k, v in brief.items())
    status, out, _ = command("fit", *arguments, "--init", earlier.path, "--out=run")
    assert status == 0 and "starting from earlier" in out and "never heard" in out
    run = emotion.fit("restcn_fda", halves[1], folds=2, options=brief, init=earlier.path, out="run")
    assert run.scores["ua"] > alone.scores["ua"] + 0.15
    with pytest.raises(EmotionError, match="trained on"):
        emotion.evaluate(run, halves[0])
    with pytest.raises(EmotionError, match="other starting weights"):
        emotion.fit("restcn_fda", halves[1], folds=2, options=brief, out="run")


@pytest.mark.parametrize("model", ["restcn_fda", "fbank_cnn", "cnn_blstm_mda", "timnet"])
def test_only_the_last_layer_is_new_for_other_labels(model, halves, demo):
    options = QUICK | {"train.epochs": 1}
    run = emotion.fit(model, halves[0], split="none", options=options)
    saved = SavedModel.load(run.path / "final/model").model.learned()
    assert all(map(torch.equal, saved.values(), started(model, halves[1], run.path, options).values()))

    renamed = [replace(u, label=u.label[::-1]) for u in demo if u.speaker not in FIRST]
    for utterances in (renamed, [u for u in renamed if u.label != "das"]):
        weights = started(model, write_manifest("other.csv", utterances), run.path, options)
        new = [name for name in saved if not torch.equal(saved[name], weights[name])]
        assert [name.rpartition(".")[2] for name in new] == ["weight", "bias"]
        assert len(weights[new[0]]) == len({u.label for u in utterances})


def test_a_run_that_has_heard_the_test_split_is_refused(demo, halves, earlier):
    with pytest.raises(EmotionError, match="has heard the test"):
        started("restcn_fda", halves[0], earlier.path, QUICK)
    renamed = [replace(u, speaker=f"other {u.speaker}") for u in demo if u.speaker in FIRST]
    with pytest.raises(EmotionError, match="has heard the test"):
        started("restcn_fda", write_manifest("renamed.csv", renamed), earlier.path, QUICK)
    namesakes = [replace(u, speaker=FIRST[int(u.speaker[1]) % 4]) for u in demo if u.speaker not in FIRST]
    with pytest.raises(EmotionError, match="has heard the test speaker s"):
        started("restcn_fda", write_manifest("namesakes.csv", namesakes), earlier.path, QUICK)


def test_each_fold_takes_a_model_that_has_not_heard_it(demo_run):
    data = emotion.DataModule(emotion.configure("restcn_fda", folds=2, init=demo_run.path))
    assert data.starts.digests == [SavedModel.load(demo_run.path / f"fold-{n}/model").digest for n in range(2)]


def test_speakers_without_names_are_not_claimed_to_be_new(demo, halves):
    nameless = write_manifest("nameless.csv", [u for u in demo if u.speaker in FIRST], ("audio", "label"))
    init = emotion.fit("restcn_fda", nameless, split="none", options=QUICK).path
    assert emotion.fit("restcn_fda", halves[1], folds=2, options=QUICK, init=init).summary["speakers_heard"] is None


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        ("fbank_cnn", {}, "needs a run of fbank_cnn"),
        ("restcn_fda", {"model.blocks": 2}, "model.blocks=3"),
        ("restcn_fda", {"features.mfcc_stats.compress": False}, "other inputs"),
        ("restcn_fda", {"data.pca": 5}, "data.pca"),
    ],
)
def test_weights_that_do_not_fit_are_refused(model, options, cause, halves, earlier):
    with pytest.raises(EmotionError, match=cause):
        started(model, halves[1], earlier.path, QUICK | options)


@pytest.mark.parametrize("finetune", ["none", "top"])
def test_a_probe_starts_from_another(finetune, halves, demo, tiny_whisper):
    options = {"model.encoders": [str(tiny_whisper)], "model.finetune": finetune, "data.augment": []}
    init = emotion.fit("speech_probe", halves[0], split="none", options=options | {"train.epochs": 1}).path
    few = write_manifest("few.csv", [u for u in demo if u.speaker not in FIRST and u.id.endswith("-1")])
    alone, after = (
        emotion.fit("speech_probe", few, folds=2, options=options | {"train.epochs": 1}, init=own)
        for own in (None, init)
    )
    assert not alone.predictions.equals(after.predictions) and after.scores["ua"] >= alone.scores["ua"] - 0.1
