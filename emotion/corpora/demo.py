"""A small synthetic corpus, so that every model runs with no data at hand. Its scores mean nothing.

A buzz with an emotion's pitch, loudness and pace passes through formants that follow a moving jaw,
tongue and lips. The same movement is written as EMA. Each clip also has a sentence, action units as OpenFace
writes them, and ratings of valence and arousal.
"""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from emotion.config.options import DataOptions
from emotion.corpora.base import Reader
from emotion.corpora.manifest import Manifest
from emotion.media.audio import SAMPLE_RATE
from emotion.storage import cache
from emotion.storage.outputs import write_text
from emotion.storage.tables import to_csv
from emotion.utterance import Utterance

VERSION = 2  # raise it when the corpus changes, so that cached copies are made again
SPEAKERS, TAKES, SYLLABLES = 8, 6, 6
MOTION_RATE = 250  # Hz
PAUSE_S = 0.1  # before and after the speech
# Front, left and up, for the four lip sensors and the tongue's root, middle and tip.
REST_MM = np.array([[20, 0, 10], [18, 0, -12], [8, 25, 0], [8, -25, 0], [-35, 0, 8], [-22, 0, 9], [-8, 0, 2]])
TRAVEL_MM = np.array(
    [
        [[0, 0, z] for z in (1, -12, -5, -5, -4, -7, -9)],  # as the jaw opens
        [[x, 0, 0] for x in (0, 0, 0, 0, 6, 8, 9)],  # as the tongue moves forward
        [[3, 0, 0], [3, 0, 0], [2, -4, 0], [2, 4, 0], *[[0, 0, 0]] * 3],  # as the lips round
    ]
)


class Prosody(NamedTuple):
    pitch: float  # times the speaker's own
    melody: float  # octaves of pitch movement
    level: float
    pace: float  # syllables a second
    tilt: float  # how fast the spectrum falls
    effort: float  # how far the articulators move


EMOTIONS = {
    "angry": Prosody(1.3, 0.25, 0.10, 5.6, 0.35, 1.3),
    "happy": Prosody(1.4, 0.40, 0.07, 5.0, 0.65, 1.1),
    "neutral": Prosody(1.0, 0.12, 0.04, 4.4, 0.95, 0.9),
    "sad": Prosody(0.88, 0.06, 0.025, 3.5, 1.25, 0.65),
}
SENTENCES = {
    "angry": ("我真的很生气", "你太过分了", "别再烦我"),
    "happy": ("今天真开心", "这个消息太好了", "我很喜欢"),
    "neutral": ("现在是三点", "门在左边", "他明天回来"),
    "sad": ("我很难过", "一切都完了", "我想哭"),
}
ACTION_UNITS = ("AU01_r", "AU04_r", "AU06_r", "AU07_r", "AU12_r", "AU15_r")
EXPRESSIONS = {"angry": (0, 2, 0, 2, 0, 0), "happy": (0, 0, 2, 0, 2, 0), "neutral": (0,) * 6, "sad": (2, 1, 0, 0, 0, 2)}
RATINGS = {"angry": (-0.6, 0.8), "happy": (0.7, 0.5), "neutral": (0.1, -0.2), "sad": (-0.6, -0.7)}


class Demo(Reader):
    synthetic = True
    split = "speaker"

    def recognises(self, path: Path) -> bool:
        return (path / "synthetic.csv").is_file() or path.name == "synthetic.csv"

    def fetch(self) -> Path:
        return cache.made_once("corpora", f"demo-{VERSION}", synthesise)

    def read(self, path: Path, options: DataOptions) -> list[Utterance]:
        return Manifest().read(path / "synthetic.csv" if path.is_dir() else path, DataOptions(target=options.target))


def synthesise(folder: Path) -> None:
    from scipy.io import savemat

    (folder / "openface").mkdir(parents=True)
    random, other = np.random.default_rng(0), np.random.default_rng(1)
    rows: list[list] = [
        ["audio", "ema", "openface", "text", "label", "valence", "arousal", "score", "speaker", "session", "subset"]
    ]
    for speaker in range(SPEAKERS):
        pitch = (115, 205)[speaker % 2] * random.uniform(0.9, 1.1)
        tract = (1.0, 1.12)[speaker % 2] * random.uniform(0.96, 1.04)
        habit = random.lognormal(0, 0.07, len(Prosody._fields))
        face = REST_MM * tract + random.normal(0, 0.5, REST_MM.shape) + random.normal(0, 30, 3)
        session = speaker // 2 + 1
        subset = {3: "validation", 4: "test"}.get(session, "train")
        for label, usual in EMOTIONS.items():
            for take in range(TAKES):
                prosody = Prosody(*(usual * habit * random.lognormal(0, 0.07, len(usual))))
                motion = _articulate(prosody, random)
                name = f"s{speaker + 1}-{label}-{take + 1}"
                voice = _voice(motion, prosody, pitch, tract, random)
                sound = io.BytesIO()  # libsndfile would not say why a write failed
                soundfile.write(sound, voice, SAMPLE_RATE, format="WAV")
                (folder / f"{name}.wav").write_bytes(sound.getvalue())
                savemat(folder / f"{name}.mat", {"ema": _sensors(motion, face, random)})
                write_text(folder / f"openface/{name}.csv", _action_units(label, len(voice), other))
                text = other.choice(SENTENCES[label if other.random() < 0.8 else "neutral"])
                valence, arousal = other.normal(RATINGS[label], 0.1).clip(-1, 1).round(2)
                sources = f"{name}.wav", f"{name}.mat", f"openface/{name}.csv", text
                rows.append([*sources, label, valence, arousal, valence, f"s{speaker + 1}", session, subset])
    write_text(folder / "synthetic.csv", to_csv(rows))


def _action_units(label: str, samples: int, random: np.random.Generator) -> str:
    times = np.arange(0, samples / SAMPLE_RATE, 0.1).round(1)
    units = random.normal(random.normal(EXPRESSIONS[label], 0.8), 0.2, (len(times), len(ACTION_UNITS))).clip(0, 5)
    rows = ([n + 1, time, 0.98, 1, *units[n].round(2)] for n, time in enumerate(times))
    return to_csv([["frame", "timestamp", "confidence", "success", *ACTION_UNITS], *rows])


def _articulate(prosody: Prosody, random: np.random.Generator) -> np.ndarray:
    """Jaw opening, tongue fronting and lip rounding: (frames, 3), each within about -1 to 1."""
    syllable = np.linspace(0, SYLLABLES, round(SYLLABLES / prosody.pace * MOTION_RATE))
    vowels = random.uniform(-1, 1, (3, SYLLABLES))
    motion = np.stack([np.interp(syllable, np.arange(SYLLABLES) + 0.5, row) for row in vowels], axis=1)
    motion[:, 0] = np.sin(np.pi * syllable) ** 2 * (0.7 + 0.3 * motion[:, 0])
    return motion * prosody.effort


def _sensors(motion: np.ndarray, face: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Make (frames, 42), laid out as in STEM-E2VA."""
    motion = np.pad(motion, [(round(PAUSE_S * MOTION_RATE),) * 2, (0, 0)], mode="edge")
    positions = face + np.tensordot(motion, TRAVEL_MM, 1) + random.normal(0, 0.01, (len(motion), *face.shape))
    return np.pad(positions, [(0, 0), (0, 0), (0, 3)]).reshape(len(motion), -1).astype(np.float32)


def _voice(motion: np.ndarray, prosody: Prosody, pitch: float, tract: float, random: np.random.Generator) -> np.ndarray:
    from scipy import signal

    time = np.linspace(0, 1, len(motion) * SAMPLE_RATE // MOTION_RATE)
    melody = np.interp(time, np.linspace(0, 1, SYLLABLES), random.uniform(-1, 1, SYLLABLES))
    cycles = np.cumsum(pitch * prosody.pitch * 2 ** (prosody.melody * melody)) / SAMPLE_RATE
    buzz = np.diff(np.floor(cycles), prepend=0) + random.normal(0, 0.02, len(time))

    hertz, seconds, spectrum = signal.stft(buzz, SAMPLE_RATE, nperseg=256)
    jaw, tongue, lips = (np.interp(seconds * MOTION_RATE, np.arange(len(row)), row) for row in motion.T)
    formants = 300 + 450 * jaw, 1500 + 450 * tongue - 150 * lips, 2600 - 200 * lips
    resonance = sum(1 / (1 + ((hertz[:, None] - tract * formant) / 110) ** 2) for formant in formants)
    spectrum *= resonance * (1 + hertz[:, None] / 300) ** -prosody.tilt * (0.05 + jaw)
    speech = np.pad(signal.istft(spectrum)[1][: len(time)], round(PAUSE_S * SAMPLE_RATE))
    speech *= prosody.level / speech.std()
    return np.clip(speech + random.normal(0, 3e-4, len(speech)), -1, 1)
