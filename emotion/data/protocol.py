"""What a set of folds does and does not show, in words that go beside every score."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from emotion.corpora.base import Corpus
from emotion.data.splits import Fold, Recordings
from emotion.errors import some
from emotion.options import DataOptions

WORDING = {
    "speaker": "{} folds of whole speakers",
    "loso": "leave one speaker out, {} folds",
    "session": "leave one session out, {} folds",
    "random": "{} random stratified folds",
    "official": "the corpus's official split",
    "holdout": "one held-out test set",
}


def describe(options: DataOptions, folds: Sequence[Fold], corpus: Corpus, recordings: Recordings) -> dict[str, Any]:
    split, speaker = str(options.split), {u.id: u.speaker for u in corpus.utterances}
    label = {u.id: None if corpus.targets else u.label for u in corpus.utterances}
    heard, parted, untrained = False, set[str](), set[str]()
    for fold in folds:
        known, trained = fold.train + fold.validation, {recordings[key] for key in fold.train}
        heard |= bool({speaker[key] for key in known} & {speaker[key] for key in fold.test} - {None})
        seen = trained | {recordings[key] for key in fold.validation}
        parted |= {key for key in fold.test if recordings[key] in seen}
        parted |= {key for key in fold.validation if recordings[key] in trained}
        untrained |= {str(name) for name in {label[key] for key in fold.test} - {label[key] for key in fold.train}}

    notes = []
    if parted:
        notes.append(f"This split puts identical recordings on two sides, which flatters it: {some(sorted(parted))}.")
    if untrained:
        notes.append(f"Some folds test labels that they never trained on: {some(sorted(untrained))}.")
    name = Path(split).name
    wording = WORDING[split].format(len(folds)) if split in WORDING else f"{len(folds)} folds from {name}"
    return {
        "split": name,
        "protocol": wording + conditions(options),
        "speakers_heard": heard or (None if None in speaker.values() else False),
        "notes": notes,
    }


def conditions(options: DataOptions) -> str:
    sides = "all sides" if options.noise_side == "both" else "the test side"
    noise = f", {Path(options.noise).name} noise at {options.snr:g} dB on {sides}" if options.noise else ""
    return noise + ", WITH ENROLMENT on each test speaker's own unlabelled clips" * options.enroll
