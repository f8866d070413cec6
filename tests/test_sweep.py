import itertools
import json
import math
from pathlib import Path

import pytest
import yaml

import emotion
from emotion import EmotionError
from emotion.training.search import Search

QUICKLY = ["train.epochs=2", "data.augment=[]", "data.inner_folds=2"]
SWEEP = {
    "command": ["${env}", "emotion", "fit", "--model", "restcn_fda", "--data", "elsewhere", "${args}"],
    "method": "grid",
    "metric": {"name": "validation/ua", "goal": "maximize"},
    "parameters": {"train": {"parameters": {"lr": {"values": [1e-7, 0.01, 1e20]}}}, "model.hidden": {"value": [8]}},
}


def sweep_file(**changes):
    Path("sweep.yaml").write_text(yaml.safe_dump(SWEEP | changes))
    return Path("sweep.yaml")


def test_trials_are_ranked_without_the_test_rows_and_resume(command):
    words = "sweep", sweep_file(), "--data=demo", "--out=s", *QUICKLY
    assert command(*words, "--trials=1")[0] == 0
    first = Path("s/trial-0/summary.json").stat().st_mtime_ns
    status, out, _ = command(*words, "--trials=9", "--jobs=2")
    assert status == 0 and Path("s/trial-0/summary.json").stat().st_mtime_ns == first
    assert "train.lr" in out and "model.hidden" not in out and "failed" in out and out.count("test, synthetic") == 1

    trials, _, winner = emotion.sweep("sweep.yaml", "demo", out="s", options=QUICKLY)
    assert [trial["number"] for trial in trials] == [1, 0, 2] and "diverged" in trials[2]["error"]
    best = emotion.Run("s/trial-1")
    met = {key for fold in best.folds for split in ("train", "validation", "test") for key in fold[split]}
    assert met == set(best.columns["id"]) and len(met) + len(winner.columns["id"]) == 192
    assert met.isdisjoint(winner.columns["id"]) and set(best.columns["speaker"]).isdisjoint(winner.columns["speaker"])
    assert trials[0]["interval"][0] < trials[0]["score"] == best.summary["validation"]["ua"]
    assert json.loads((winner.path / "fold-0/model/model.json").read_bytes())["options"]["hidden"] == [8]
    assert "another sweep" in command(*words, "train.epochs=3")[2]


def test_the_search_closes_in_on_the_best_value():
    parameters = {
        "train.lr": {"distribution": "log_uniform_values", "min": "1e-5", "max": 1},
        "a": {"min": 1, "max": 3},
    }
    near = {"bayes": 0, "random": 0}
    for method, best in itertools.product(near, [1e-4, 1e-3, 1e-2, 1e-1]):
        search, tried = Search.read(sweep_file(method=method, parameters=parameters)), []
        for _ in range(40):
            point = search.next_point(tried)
            tried.append((point, -abs(math.log(point["train.lr"] / best))))
        near[method] += sum(score > -math.log(3) for _, score in tried[20:])
        assert {point["a"] for point, _ in tried} == {1, 2, 3}
    assert near["bayes"] > 1.5 * near["random"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"metric": {"name": "test/ua"}}, "must be a validation score"),
        ({"parameters": {"data.split_seed": {"values": [1, 2]}}}, "same rows"),
        ({"parameters": {"train.rl": {"values": [1, 2]}}}, "Did you mean 'train.lr'"),
        ({"parameters": {"train.lr": {"min": 1}}, "method": "random"}, "lacks 'max'"),
    ],
)
def test_a_bad_sweep_is_refused_at_once(changes, cause):
    with pytest.raises(EmotionError, match=cause):
        emotion.sweep(sweep_file(**changes), "demo", out="s", trials=2)
    assert not Path("s").exists()
