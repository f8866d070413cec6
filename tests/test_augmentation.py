from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import QUICK, batch_of, build, weights, write_noise
from scipy.signal import welch

import emotion
from emotion import EmotionError
from emotion.config.options import DataOptions
from emotion.data.conditions import Condition
from emotion.media.audio import load_audio
from emotion.media.perturbation import Perturbation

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


def test_a_phone_line_keeps_its_band_and_a_room_decays_as_stated():
    white = np.random.default_rng(0).normal(size=64000).astype(np.float32)
    hertz, power = welch(Perturbation(phone=True).apply(white, 16000), 16000)
    low, middle, high = (10 * np.log10(power[hertz.searchsorted(f)]) for f in (100, 1500, 5000))
    assert middle - low > 20 and middle - high > 50

    echo = Perturbation(reverb_s=0.6).apply(np.eye(1, 16000, dtype=np.float32)[0], 16000)
    assert 10 * np.log10(echo[800:1600].var() / echo[4000:4800].var()) == pytest.approx(20, abs=1.5)


def test_evaluate_takes_a_phone_line_and_a_room(demo_run):
    clean = demo_run.summary["folds"][0]["scores"]
    changed = emotion.evaluate(demo_run.path / "fold-0", "demo", options=["data.phone=true", "data.reverb=0.5"])
    assert "0.5 s of reverberation and a phone line" in changed.summary["protocol"]
    assert changed.scores["ua"] < clean["ua"]


def test_a_copy_stays_on_its_originals_split():
    _, data = build("restcn_fda", "data.augment=[speed,gain,noise]", "data.copies=2", "split=random")
    for number, fold in enumerate(data.folds):
        data.select(number)
        splits = {name: data.split(name).utterances for name in ("train", "validation", "test")}
        assert sorted(u.id for u in splits["train"]) == sorted(fold.train * 3)
        assert not any(u.perturbations for u in splits["validation"] + splits["test"])
    assert len(batch_of(data, range(3))["x"].unique(dim=0)) == 3


@pytest.mark.parametrize(("name", "across"), [("time_mask", 2), ("frequency_mask", 1)])
def test_masks_touch_training_batches_only(name, across):
    _, data = build("restcn_fda", "inputs.x=mel", f"data.augment=[{name}]")
    rows = data.split("train").numbers[:16]
    clean = batch_of(data, range(16))["x"]
    masked = data.train_dataloader().finish(batch_of(data, range(16)), rows)
    changed = masked["x"][:, : clean.shape[1]] != clean
    assert 0 < changed.float().mean() < 0.15 and torch.equal(changed.any(across), changed.all(across))
    assert torch.equal(data.val_dataloader().collate_fn(data.split("train").only(rows))["x"], clean)
    with pytest.raises(EmotionError, match="frame sequence"):
        build("restcn_fda", f"data.augment=[{name}]")


@pytest.mark.parametrize(("options", "least", "most"), [([], 0.5, 1), (["data.crop=[0.2,0.4]"], 0.2, 0.4)])
def test_a_crop_keeps_one_stretch_of_the_given_share(options, least, most):
    _, data = build("restcn_fda", "inputs.x=mel", "data.augment=[crop]", *options)
    clean = batch_of(data, range(16))
    cropped = data.train_dataloader().finish(batch_of(data, range(16)), data.split("train").numbers[:16])
    whole, kept = clean["x_length"], cropped["x_length"]
    assert (least * whole <= kept).all() and (kept < most * whole + 1).all()
    for clip, crop, length in zip(clean["x"], cropped["x"], kept.tolist(), strict=True):
        assert any(torch.equal(stretch.T, crop[:length]) for stretch in clip.unfold(0, length, 1))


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
        load_audio(Condition(o).added_to(demo[0], "a")) - clean
        for o in (options, options, replace(options, split_seed=1))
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
    assert "white noise at -3 dB on the test split" in test.summary["protocol"]


def test_a_speaker_enrols_under_the_same_noise():
    _, data = build("restcn_fda", "data.enroll=true", "data.noise=white", "data.augment=[gain]")
    rows = data.split("test")
    assert len({u.speaker for u in rows.utterances[:24]}) == 1 and all(u.perturbations for u in rows.utterances)
    assert torch.stack(rows.values("x")[:24]).mean(0).abs().max() < 1e-3


def test_training_batches_come_in_few_shapes():
    _, data = build("restcn_fda", "inputs.x=mel", "data.augment=[crop]", "train.batch_size=4")
    batches = [batch for _ in range(4) for batch in data.train_dataloader()]
    assert len({b["x"].shape[1] for b in batches}) <= 16 < len({int(b["x_length"].max()) for b in batches})
