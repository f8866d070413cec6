import os
from dataclasses import dataclass

import librosa
import numpy as np
import pytest
import soundfile
import torch
from helpers import write_noise
from scipy import stats

from emotion.corpora.contents import ContentHashes
from emotion.errors import EmotionError
from emotion.features import extractor, table
from emotion.features.extractor import Extractor
from emotion.features.spectral import MFCC, Mel, MelDeltas, MelMFCC, MFCCStats
from emotion.media.front_end import FrontEnd
from emotion.storage import cache
from emotion.utterance import Utterance


@dataclass
class Counted(MFCCStats):
    calls = 0

    def __call__(self, utterance):
        self.calls += 1
        return super().__call__(utterance)


def stored(feature, path, **segment):
    features = table.FeatureTable([Utterance("clip", path, **segment)], Extractor(FrontEnd(raw=True), ContentHashes()))
    features.fill([feature])
    return features.value(feature, 0)


def test_chunks_keep_each_clips_values_and_errors_in_place(demo, tmp_path, monkeypatch):
    (tmp_path / "bad.wav").write_bytes(b"no audio")
    clips = [*demo[:3], Utterance("bad", tmp_path / "bad.wav"), *demo[3:7]]
    at_once = list(Extractor(FrontEnd()).compute(MFCCStats(), clips))
    monkeypatch.setattr(extractor, "CHUNK", 3)
    in_chunks = list(Extractor(FrontEnd()).compute(MFCCStats(), clips))
    assert isinstance(at_once.pop(3), EmotionError) and isinstance(in_chunks.pop(3), EmotionError)
    torch.testing.assert_close(in_chunks, at_once)


def reference_mfcc(path, htk=True):
    samples, _ = librosa.load(path, sr=16000)
    return librosa.feature.mfcc(y=samples, sr=16000, n_mfcc=12, n_fft=512, hop_length=160, n_mels=64, htk=htk)


@pytest.mark.parametrize("htk", [True, False])
def test_mfccs_agree_with_librosa(demo, htk):
    np.testing.assert_allclose(MFCC(htk=htk)(demo[0]).T, reference_mfcc(demo[0].audio, htk), atol=5e-3)


def test_mel_bands_and_deltas_agree_with_librosa(demo):
    samples = librosa.effects.preemphasis(soundfile.read(demo[0].audio)[0], zi=0)
    power = librosa.feature.melspectrogram(
        y=samples, sr=16000, n_fft=512, win_length=400, hop_length=160, window="hamming", n_mels=64, htk=True
    )
    mel = librosa.power_to_db(power)
    np.testing.assert_allclose(Mel()(demo[0]).T, mel, atol=1e-2)
    np.testing.assert_allclose(
        MelDeltas()(demo[0])[:, 1].T, librosa.feature.delta(mel, width=5, mode="nearest"), atol=1e-2
    )
    assert MelMFCC()(demo[0]).shape == (mel.shape[1], 80)
    np.testing.assert_allclose(MelMFCC()(demo[0])[:, :15].T, librosa.feature.mfcc(S=mel, n_mfcc=15), atol=1e-2)


def test_statistics_agree_with_scipy_on_real_speech(real_data):
    for path in (real_data / "samples/audio").glob("*.wav"):
        mfcc = reference_mfcc(path)
        moments = stats.skew(mfcc, 1), stats.kurtosis(mfcc, 1, fisher=False), mfcc.mean(1), mfcc.var(1)
        expected = np.concatenate([*moments, np.median(mfcc, 1)])
        np.testing.assert_allclose(MFCCStats(compress=False)(Utterance("clip", path)), expected, rtol=1e-3, atol=5e-3)


def test_the_cache_answers_by_content_and_options():
    feature, path = Counted(), write_noise("a.wav", seed=101)
    first = stored(feature, path)
    assert torch.equal(stored(feature, write_noise("copy.wav", seed=101)), first)
    assert feature.calls == 1
    assert not torch.equal(stored(feature, path, start=0.1), first)
    assert not torch.equal(stored(Counted(n_mels=40), path), first)


def test_a_rewritten_file_is_never_answered_from_the_cache():
    path = write_noise("a.wav", seed=1)
    before, first = path.stat(), stored(MFCCStats(), path)
    write_noise(path, seed=2)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert torch.equal(stored(MFCCStats(), path), MFCCStats()(Utterance("a", path)))
    assert not torch.equal(stored(MFCCStats(), path), first)


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-8], lambda data: data[:-1] + b"\x01"])
def test_a_damaged_entry_is_made_again(damage):
    feature, path = MFCCStats(hop=200), write_noise("a.wav")
    first = stored(feature, path)
    for entry in cache.feature_folder(feature.key).iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert torch.equal(stored(feature, path), first)


def test_values_beyond_the_memory_limit_come_from_disk(monkeypatch):
    monkeypatch.setattr(table, "MEMORY_BYTES", 0)
    feature, path = Counted(), write_noise("a.wav", seed=102)
    assert torch.equal(stored(feature, path), MFCCStats()(Utterance("a", path)))
    assert feature.calls == 1
