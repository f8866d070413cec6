"""Is a corpus sound? Its size, its faulty files, and whatever gives the label away without any emotion."""

import warnings
from collections import Counter
from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from emotion.config.options import Options
from emotion.config.overrides import flatten, from_flags
from emotion.config.schema import data_options
from emotion.corpora import Data, read_corpus, sources_of
from emotion.corpora.base import Corpus
from emotion.corpora.copies import connected, copy_links, segment_links
from emotion.errors import Absent, EmotionError
from emotion.media.audio import BLOCK_S, MAX_CLIP_S, MIN_SAMPLES, join_blocks, read_blocks, resampled
from emotion.media.channels import mix_down
from emotion.media.fingerprint import Fingerprint
from emotion.runtime.progress import progress_bar
from emotion.runtime.threads import in_threads
from emotion.utterance import Pcm, Utterance

SOURCES = ("audio", "video", "text", "ema", "openface")
SILENT_DB = -65  # the loudest 30 ms
CLIPPED_SHARE = 0.001  # of samples at full scale
GIVEAWAY = 0.4  # of the way from chance to a perfect score


class Clip(NamedTuple):
    rate: int
    fingerprint: Fingerprint
    silent: bool
    clipped: bool


def inspect(data: Data = None, *, options: Options = (), corpus: str | None = None) -> dict[str, Any]:
    """Check a corpus, and return what `emotion inspect` prints.

    Args:
        data: The corpus, as for `emotion.fit`. It needs no labels.
        options: `data.` options, as a dict or as "key=value" strings.
        corpus: The name of a reader to force.
    """
    found = read_corpus(
        data_options(from_flags(sources_of(data), {"corpus": corpus}) | flatten(options)), needs_labels=False
    )
    utterances, ids = found.utterances, [u.id for u in found.utterances]
    clips, faults = _read_all([u for u in utterances if u.audio])
    seconds = {key: clip.fingerprint.seconds for key, clip in clips.items()}
    rates = {key: clip.rate for key, clip in clips.items()}
    copies = connected(ids, copy_links(utterances, {key: clip.fingerprint for key, clip in clips.items()}))
    silent = [key for key, clip in clips.items() if clip.silent]
    silent += [key for key, error in faults.items() if isinstance(error, Absent)]
    scores = {name: [u.scores[name] for u in utterances if name in u.scores] for name in found.targets}
    return {
        "corpus": found.name,
        "synthetic": found.synthetic,
        "clips": len(utterances),
        "sources": dict(Counter(source for source in SOURCES for u in utterances if u.has(source))),
        "hours": sum(seconds.values()) / 3600,
        "seconds": np.percentile(list(seconds.values()), [0, 50, 100]).tolist() if clips else [],
        "rates": dict(Counter(rates.values()).most_common()),
        "targets": {name: [min(values), max(values)] for name, values in scores.items()},
        "speakers": _counts(found),
        "unreadable": {key: str(error) for key, error in faults.items() if not isinstance(error, Absent)},
        "silent": sorted(silent),
        "clipped": [key for key, clip in clips.items() if clip.clipped],
        "duplicates": [keys for keys in copies if len(keys) > 1],
        "segments": [keys for keys in connected(ids, segment_links(utterances)) if len(keys) > 1],
        "notes": found.notes,
        "giveaways": _giveaways(found, seconds, rates),
    }


def _counts(corpus: Corpus) -> dict[str, dict[str, int]]:
    """Count each speaker's clips of each label."""
    labels, other = corpus.labels, "unlabelled" if corpus.labels else "clips"
    counts = Counter((u.speaker or "unknown", u.label if u.label in labels else other) for u in corpus.utterances)
    if any(label == other for _, label in counts):
        labels = list(dict.fromkeys([*labels, other]))
    speakers = sorted({speaker for speaker, _ in counts})
    return {speaker: {label: counts[speaker, label] for label in labels} for speaker in speakers}


def _read_all(utterances: list[Utterance]) -> tuple[dict[str, Clip], dict[str, EmotionError]]:
    clips, faults = {}, {}
    with progress_bar("Reading", len(utterances), keep=False) as advance:
        for utterance, result in zip(utterances, in_threads(_read, utterances), strict=True):
            advance()
            if isinstance(result, EmotionError):
                faults[utterance.id] = result
            else:
                clips[utterance.id] = result
    return clips, faults


def _read(utterance: Utterance) -> Clip:
    blocks = list(islice(read_blocks(utterance), MAX_CLIP_S // BLOCK_S + 2))
    samples = join_blocks(resampled(Pcm(mix_down(frames), rate) for frames, rate in blocks))
    frames = samples[: len(samples) // MIN_SAMPLES * MIN_SAMPLES].reshape(-1, MIN_SAMPLES)
    silent = frames.var(axis=1).max() < 10 ** (SILENT_DB / 10)
    level = np.abs(np.concatenate([block.frames.ravel() for block in blocks]))
    clipped = level.max() >= 0.99 and (level >= 0.999 * level.max()).mean() > CLIPPED_SHARE
    return Clip(round(blocks[0].rate), Fingerprint.of_audio(samples), bool(silent), bool(clipped))


def _giveaways(corpus: Corpus, seconds: Mapping[str, float], rates: Mapping[str, float]) -> dict[str, str]:
    """Find the facts from which alone a small tree predicts the target far above chance, cross-validated."""
    names = sorted({u.speaker for u in corpus.utterances if u.speaker})
    numbers = {name: number for number, name in enumerate(names)}
    speakers = {u.id: numbers[u.speaker] for u in corpus.utterances if u.speaker}
    targets = {u.id: u.scores.get(corpus.targets[0]) if corpus.targets else u.label for u in corpus.utterances}
    facts: dict[str, Mapping[str, float]] = {"speaker": speakers, "duration": seconds, "sample rate": rates}
    found = {}
    for name, values in facts.items():
        known = [key for key in values if targets[key] is not None]
        inputs, truth = [[values[key]] for key in known], np.array([targets[key] for key in known])
        if len(known) < 10 or len(set(truth)) < 2 or len(set(values.values())) < 2:
            continue
        leaf = max(2, len(known) // 40) if name == "duration" else 1
        with warnings.catch_warnings(action="ignore"):  # about labels with few clips
            giveaway = _explained(inputs, truth, leaf) if corpus.targets else _recognised(inputs, truth, leaf)
        if giveaway:
            found[name] = giveaway
    return found


def _explained(inputs: list[list[float]], truth: np.ndarray, leaf: int) -> str | None:
    from sklearn.metrics import r2_score
    from sklearn.tree import DecisionTreeRegressor

    score = r2_score(truth, _out_of_fold(DecisionTreeRegressor(min_samples_leaf=leaf), inputs, truth))
    return f"{score:.0%} of the variance" if score > GIVEAWAY else None


def _recognised(inputs: list[list[float]], truth: np.ndarray, leaf: int) -> str | None:
    from sklearn.metrics import balanced_accuracy_score
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(min_samples_leaf=leaf, class_weight="balanced")
    score, chance = balanced_accuracy_score(truth, _out_of_fold(tree, inputs, truth)), 1 / len(set(truth))
    return f"UA {score:.0%}, where chance is {chance:.0%}" if score - chance > GIVEAWAY * (1 - chance) else None


def _out_of_fold(tree: Any, inputs: list[list[float]], truth: np.ndarray) -> np.ndarray:
    from sklearn.model_selection import KFold, cross_val_predict

    return cross_val_predict(tree, inputs, truth, cv=KFold(10, shuffle=True, random_state=0))
