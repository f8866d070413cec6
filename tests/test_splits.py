import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from emotion import EmotionError
from emotion.config.options import DataOptions
from emotion.corpora.base import Corpus
from emotion.data.protocol import describe
from emotion.data.splits import default_split, make_folds
from emotion.utterance import Utterance


def corpus(speakers=10, takes=12):
    return [
        Utterance(f"{s:02}-{t:02}", label="abc"[t % 3], speaker=f"{s:02}", session=str(s // 2))
        for s in range(speakers)
        for t in range(takes)
    ]


def split(utterances, name, twins=(), **options):
    recordings = {u.id: u.id for u in utterances} | dict(twins)
    return make_folds(utterances, recordings, DataOptions(split=name, **options))


def sides(fold, key=lambda name: name):
    return [{key(name) for name in side} for side in (fold.train, fold.validation, fold.test)]


def disjoint(sets):
    return sum(map(len, sets)) == len(set().union(*sets))


@pytest.mark.parametrize("name", ["speaker", "loso", "session", "random", "holdout"])
@pytest.mark.parametrize("seed", range(8))
def test_nothing_is_on_two_sides(name, seed):
    chance = random.Random(seed)
    utterances = [u for u in corpus(speakers=16) if chance.random() < 0.8]
    picked = [u.id for u in chance.sample(utterances, 4)]
    twins = dict(zip(picked[:2], picked[2:], strict=True))
    folds = split(utterances, name, twins, split_seed=seed)
    for fold in folds:
        assert all(sides(fold))
        assert sorted(fold.train + fold.validation + fold.test) == [u.id for u in utterances]
        assert disjoint(sides(fold, lambda key: twins.get(key, key)))
        if name != "random":
            assert disjoint(sides(fold, lambda key: int(key[:2]) // (2 if name == "session" else 1)))
    if name != "holdout":
        assert sorted(key for fold in folds for key in fold.test) == [u.id for u in utterances]


def test_random_folds_are_stratified():
    for fold in split(corpus(), "random"):
        assert Counter(int(key[3:]) % 3 for key in fold.test) == {0: 8, 1: 8, 2: 8}
        assert Counter(int(key[3:]) % 3 for key in fold.validation) == {0: 3, 1: 3, 2: 3}


@pytest.mark.parametrize("name", ["speaker", "random", "holdout"])
def test_the_split_seed_alone_decides(name):
    assert split(corpus(), name) == split(corpus(), name) != split(corpus(), name, split_seed=1)


def test_few_speakers_give_fewer_folds_and_validation_by_utterance():
    folds = split(corpus(speakers=3), "speaker")
    assert len(folds) == 3
    for fold in folds:
        train, validation, test = sides(fold, lambda key: key[:2])
        assert validation <= train and not test & train


def test_validation_never_takes_a_labels_last_speaker():
    utterances = [replace(u, label="rare") if u.id == "04-00" else u for u in corpus(speakers=6)]
    for seed in range(10):
        assert not any("04-00" in fold.validation for fold in split(utterances, "loso", split_seed=seed))


def test_the_official_split_is_followed():
    subsets = {"00": "test", "01": "validation"}
    (fold,) = split([replace(u, subset=subsets.get(u.speaker, "train")) for u in corpus(4)], "official")
    assert sides(fold, lambda key: key[:2]) == [{"02", "03"}, {"01"}, {"00"}]


def test_fold_files():
    utterances = corpus(speakers=12, takes=3)
    Path("f.csv").write_text("Speaker;Fold\n" + "".join(f"{s:02};{s}\n" for s in range(12)))
    assert split(utterances, "f.csv") == split(utterances, "loso")
    Path("f.csv").write_text("speaker,fold\n" + "".join(f"{s},{s}\n" for s in range(12)))
    assert split(utterances, "f.csv") == split(utterances, "loso")
    Path("f.csv").write_text("actor,fold\n" + "".join(f"{s},{s}\n" for s in range(1, 12)))
    with pytest.raises(EmotionError, match="no fold for the speaker 00"):
        split(utterances, "f.csv")


def claims(utterances, name, recordings):
    return describe(DataOptions(split=name), split(utterances, name), Corpus("c", utterances), recordings)


def test_a_given_split_that_parts_twins_says_so():
    utterances = corpus()
    Path("f.csv").write_text("id,fold\n" + "".join(f"{u.id},{int(u.id[3:]) % 2}\n" for u in utterances))
    recordings = {u.id: u.id for u in utterances} | {"00-01": "00-00"}
    described = claims(utterances, "f.csv", recordings)
    assert described["speakers_heard"] is True
    assert "00-00, 00-01" in described["notes"][0]


def default(utterances, **twins):
    return default_split(Corpus("c", utterances), {u.id: u.id for u in utterances} | twins)


def test_the_datas_own_split_is_the_default_unless_it_leaks():
    by_speaker = [replace(u, subset="test" if u.speaker == "00" else "train") for u in corpus()]
    by_take = [replace(u, subset="test" if u.id.endswith("00") else "train") for u in corpus()]
    assert default(by_speaker) == default([replace(u, speaker=None) for u in by_take]) == ("official", None)
    for utterances, twins, cause in [(by_take, {}, "speakers in both"), (by_speaker, {"01-00": "00-00"}, "copies")]:
        name, reason = default(utterances, **twins)
        assert name == "speaker" and cause in reason


def test_defaults_and_what_they_claim():
    nameless = [replace(u, speaker=None) for u in corpus()]
    assert [default(us)[0] for us in (corpus(), corpus(speakers=1), nameless)] == ["speaker", "random", "random"]
    ids = {u.id: u.id for u in nameless}
    assert claims(nameless, "random", ids)["speakers_heard"] is None
    assert claims(corpus(), "loso", ids)["speakers_heard"] is False
    with pytest.raises(EmotionError, match="needs each utterance's speaker"):
        split(nameless, "speaker")
