from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import QUICK, build, weights, write_noise
from scipy.signal import welch

import emotion
from emotion import EmotionError
from emotion.audio import load_audio
from emotion.data.noise import Noise
from emotion.options import DataOptions
from emotion.perturbation import Perturbation

TONE = np.sin(2 * np.pi * 400 * np.arange(16000) / 16000).astype(np.float32)


@pytest.mark.parametrize(
    ("change", "seconds", "hertz", "level"),
    [({"speed": 1.25}, 0.8, 500, 1), ({"semitones": 12}, 1, 800, None), ({"gain_db": -20}, 1, 400, 0.1)],
)
def test_each_change_does_what_it_says(change, seconds, hertz, level):
    changed = Perturbation(**change).apply(TONE, 16000)
    assert len(changed) == seconds * 16000
    assert np.abs(np.fft.rfft(changed)).argmax() / seconds == pytest.approx(hertz, abs=2)
    assert level is None or changed.std() / TONE.std() == pytest.approx(level, rel=0.01)


def test_a_copy_stays_on_its_originals_side():
    _, data = build("restcn_fda", "data.augment=[speed,gain,noise]", "data.copies=2", "split=random")
    for number, fold in enumerate(data.folds):
        data.select(number)
        sides = {
            side: [data.store.utterances[row] for row in data.side(side)] for side in ("train", "validation", "test")
        }
        assert sorted(u.id for u in sides["train"]) == sorted(fold.train * 3)
        assert not any(u.perturbations for u in sides["validation"] + sides["test"])
    assert len(data.batch(data.side("train")[:3])["x"].unique(dim=0)) == 3


@pytest.mark.parametrize(("name", "across"), [("time_mask", 2), ("frequency_mask", 1)])
def test_masks_touch_training_batches_only(name, across):
    _, data = build("restcn_fda", "inputs.x=mel", f"data.augment=[{name}]")
    rows = data.side("train")[:16]
    clean = data.batch(rows)["x"]
    changed = data.train_dataloader().collate_fn(rows)["x"][:, : clean.shape[1]] != clean
    assert 0 < changed.float().mean() < 0.15 and torch.equal(changed.any(across), changed.all(across))
    assert torch.equal(data.val_dataloader().collate_fn(rows)["x"], clean)
    with pytest.raises(EmotionError, match="frame sequence"):
        build("restcn_fda", f"data.augment=[{name}]")


def test_training_batches_hold_similar_lengths_and_every_row_once():
    _, data = build("restcn_fda", "inputs.x=mel", "train.batch_size=8")
    lengths = [batch["x_length"].float() for batch in data.train_dataloader()]
    assert sum(map(len, lengths)) == len(data.fold.train)
    assert torch.stack([batch.std() for batch in lengths]).mean() < 0.7 * torch.cat(lengths).std()


@pytest.mark.parametrize(("kind", "slope"), [("white", 0), ("pink", -1), ("noises", 0)])
@pytest.mark.parametrize("snr", [-6, 10])
def test_mixed_noise_has_the_stated_ratio_and_colour(demo, kind, slope, snr):
    write_noise("noises/factory.wav", seconds=0.5, rate=19980)
    options = DataOptions(noise=kind, snr=snr)
    clean = load_audio(demo[0])
    added, again, other = (
        load_audio(Noise(o).added_to(demo[0], "a")) - clean for o in (options, options, replace(options, split_seed=1))
    )
    assert 10 * np.log10(np.mean(clean**2) / np.mean(added**2)) == pytest.approx(snr, abs=0.05)
    hertz, power = (values[3:100] for values in welch(added))
    assert np.polyfit(np.log(hertz), np.log(power), 1)[0] == pytest.approx(slope, abs=0.15)
    assert np.array_equal(added, again) and not np.array_equal(added, other)


def test_noise_on_the_test_side_or_on_both():
    def fit(**options):
        return emotion.fit("restcn_fda", folds=2, options=QUICK | {"train.epochs": 15, "data": options})

    clean, test, both = fit(), fit(noise="white", snr=-3), fit(noise="white", snr=-3, noise_side="both")
    assert weights(clean) == weights(test) != weights(both)
    assert test.scores["ua"] < min(clean.scores["ua"], both.scores["ua"])
    assert "white noise at -3 dB on the test side" in test.summary["protocol"]


def test_a_speaker_enrols_under_the_same_noise():
    _, data = build("restcn_fda", "data.enroll=true", "data.noise=white", "data.augment=[gain]")
    (feature,), rows = data.inputs.features, data.side("test")[:24]
    own = torch.stack([data.store.value(feature, row) for row in rows]).mean(0)
    torch.testing.assert_close(data.store.speaker_mean(feature, rows[0]), own)


def test_training_batches_come_in_few_shapes():
    _, data = build("restcn_fda", "inputs.x=mel", "data.augment=[crop]", "train.batch_size=4")
    batches = [batch for _ in range(4) for batch in data.train_dataloader()]
    assert len({b["x"].shape[1] for b in batches}) <= 16 < len({int(b["x_length"].max()) for b in batches})
