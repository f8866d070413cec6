"""Is a corpus sound? Its size, its faulty files, and whatever gives the label away without any emotion."""

import hashlib
import os
import warnings
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from emotion.audio import frame_energy, read_frames, to_waveform
from emotion.corpora import read_corpus
from emotion.corpora.base import Corpus
from emotion.errors import Absent, EmotionError
from emotion.layers import Data, Options, data_options, flag_layer, to_layer
from emotion.progress import progress_bar
from emotion.utterance import Utterance

SILENT_DB = -65  # the loudest 30 ms
CLIPPED_SHARE = 0.001  # of samples at full scale
GIVEAWAY = 0.4  # of the way from chance to a perfect score


class Clip(NamedTuple):
    rate: int
    seconds: float
    digest: str
    silent: bool
    clipped: bool


def inspect(data: Data = None, *, options: Options = (), corpus: str | None = None) -> dict[str, Any]:
    """What `emotion inspect` prints. `options` are `data.` options."""
    found = read_corpus(data_options(flag_layer(data, corpus=corpus) | to_layer(options)))
    utterances = found.utterances
    with_audio, read = [u for u in utterances if u.audio], {}
    with ThreadPoolExecutor(os.cpu_count()) as pool, progress_bar("Reading", len(with_audio), keep=False) as advance:
        for utterance, result in zip(with_audio, pool.map(_read, with_audio), strict=True):
            read[utterance.id] = result
            advance()
    clips = {key: clip for key, clip in read.items() if isinstance(clip, Clip)}
    copies = defaultdict(list)
    for key, clip in clips.items():
        copies[clip.digest].append(key)
    faults = {key: error for key, error in read.items() if isinstance(error, EmotionError)}
    counts = Counter((u.speaker or "unknown", u.label if found.labels else None) for u in utterances)
    return {
        "corpus": found.name,
        "synthetic": found.synthetic,
        "clips": len(utterances),
        "sources": {
            s: n for s in ("audio", "video", "text", "ema", "openface") if (n := sum(u.has(s) for u in utterances))
        },
        "hours": sum(clip.seconds for clip in clips.values()) / 3600,
        "seconds": np.percentile([clip.seconds for clip in clips.values()], [0, 50, 100]).tolist() if clips else [],
        "rates": dict(Counter(clip.rate for clip in clips.values()).most_common()),
        "targets": {name: [f(u.scores[name] for u in utterances) for f in (min, max)] for name in found.targets},
        "speakers": {
            speaker: {label or "clips": counts[speaker, label] for label in found.labels or [None]}  # type: ignore[list-item]
            for speaker in sorted({speaker for speaker, _ in counts})
        },
        "unreadable": {key: str(error) for key, error in faults.items() if not isinstance(error, Absent)},
        "silent": sorted(
            [*(k for k, e in faults.items() if isinstance(e, Absent)), *(k for k, c in clips.items() if c.silent)]
        ),
        "clipped": [key for key, clip in clips.items() if clip.clipped],
        "duplicates": [keys for keys in copies.values() if len(keys) > 1],
        "giveaways": _giveaways(found, clips),
    }


def _read(utterance: Utterance) -> Clip | EmotionError:
    try:
        frames, rate = read_frames(utterance)
        samples = to_waveform(frames, rate)
    except EmotionError as error:
        return error.with_traceback(None)
    except OSError as error:
        return EmotionError(error.strerror)
    silent = frame_energy(samples).max() < 10 ** (SILENT_DB / 10)
    level = np.abs(frames)
    clipped = level.max() >= 0.99 and (level >= 0.999 * level.max()).mean() > CLIPPED_SHARE
    return Clip(rate, len(frames) / rate, hashlib.sha256(samples.data).hexdigest(), bool(silent), bool(clipped))


def _giveaways(corpus: Corpus, clips: dict[str, Clip]) -> dict[str, str]:
    """What a small tree predicts from one fact alone, cross-validated, where that is far above chance."""
    from sklearn.metrics import balanced_accuracy_score, r2_score
    from sklearn.model_selection import KFold, cross_val_predict
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    speakers = {name: number for number, name in enumerate(sorted({u.speaker or "" for u in corpus.utterances}))}
    facts: dict[str, dict[str, float]] = {
        "speaker": {u.id: speakers[u.speaker] for u in corpus.utterances if u.speaker},
        "duration": {key: clip.seconds for key, clip in clips.items()},
        "sample rate": {key: clip.rate for key, clip in clips.items()},
    }
    found = {}
    for name, values in facts.items():
        known = [u for u in corpus.utterances if u.id in values and (corpus.targets or u.label)]
        truth = np.array([u.scores[corpus.targets[0]] if corpus.targets else u.label for u in known])
        if len(known) < 10 or len(set(truth)) < 2 or len(set(values.values())) < 2:
            continue
        leaf = max(2, len(known) // 40) if name == "duration" else 1
        tree = (
            DecisionTreeRegressor(min_samples_leaf=leaf)
            if corpus.targets
            else DecisionTreeClassifier(min_samples_leaf=leaf, class_weight="balanced")
        )
        with warnings.catch_warnings(action="ignore"):  # about labels with few clips
            guess = cross_val_predict(
                tree, [[values[u.id]] for u in known], truth, cv=KFold(10, shuffle=True, random_state=0)
            )
            score, chance = (
                (r2_score(truth, guess), 0.0)
                if corpus.targets
                else (balanced_accuracy_score(truth, guess), 1 / len(set(truth)))
            )
        if score - chance > GIVEAWAY * (1 - chance):
            found[name] = (
                f"{score:.0%} of the variance" if corpus.targets else f"UA {score:.0%}, where chance is {chance:.0%}"
            )
    return found
