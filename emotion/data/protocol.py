"""What a set of folds does and does not show, in words that go beside every score."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from emotion.data.splits import Fold, Recordings
from emotion.errors import some
from emotion.utterance import Utterance

WORDING = {
    "speaker": "{} folds of whole speakers",
    "loso": "leave one speaker out, {} folds",
    "session": "leave one session out, {} folds",
    "random": "{} random stratified folds",
    "official": "the corpus's official split",
    "holdout": "one held-out test set",
}


def describe(
    split: str, folds: Sequence[Fold], utterances: Sequence[Utterance], recordings: Recordings
) -> dict[str, Any]:
    speaker, label = {u.id: u.speaker for u in utterances}, {u.id: u.label for u in utterances}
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
    return {
        "split": name,
        "protocol": WORDING[split].format(len(folds)) if split in WORDING else f"{len(folds)} folds from {name}",
        "speakers_heard": heard or (None if None in speaker.values() else False),
        "notes": notes,
    }
