"""What a set of folds does and does not show, in words that go beside every score."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from emotion.config.options import DataOptions
from emotion.corpora.base import Corpus
from emotion.data.splits import Fold, Recordings
from emotion.errors import some

WORDING = {
    "speaker": "{} folds of whole speakers",
    "loso": "leave one speaker out, {} folds",
    "session": "leave one session out, {} folds",
    "random": "{} random stratified folds",
    "official": "the corpus's official split",
    "holdout": "one held-out test set",
    "corpus": "leave one corpus out, {} folds",
    "none": "none, so one model trained on everything",
}


def describe(options: DataOptions, folds: Sequence[Fold], corpus: Corpus, recordings: Recordings) -> dict[str, Any]:
    split = str(options.split)
    speaker = {u.id: u.speaker for u in corpus.utterances}
    label = {u.id: u.label for u in corpus.utterances if not corpus.targets}
    heard: set[str | None] = set()  # speakers
    parted: set[str] = set()  # ids
    untrained: set[str] = set()  # labels
    for fold in folds:
        heard |= {speaker[key] for key in fold.train + fold.validation} & {speaker[key] for key in fold.test}
        trained = {recordings[key] for key in fold.train}
        seen = trained | {recordings[key] for key in fold.validation}
        parted |= {key for key in fold.test if recordings[key] in seen}
        parted |= {key for key in fold.validation if recordings[key] in trained}
        untrained |= {str(label.get(key)) for key in fold.test} - {str(label.get(key)) for key in fold.train}

    notes = []
    if parted:
        notes.append(f"This split flatters, as it parts copies or segments of a recording: {some(sorted(parted))}.")
    if untrained:
        notes.append(f"Some folds test labels that they never trained on: {some(sorted(untrained))}.")
    name = Path(split).name
    wording = WORDING[split].format(len(folds)) if split in WORDING else f"{len(folds)} folds from {name}"
    if options.inner_folds:
        wording = f"FOR TUNING, {len(folds)} folds beside {wording}, which is not touched"
    if options.share < 1:
        wording += f", trained on {options.share:.0%} of the {options.share_of}"
    if corpus.speakers_guessed:
        wording = wording.replace("speaker", "folder")
    speakers_heard: bool | None = bool(heard - {None})
    if not speakers_heard and (None in speaker.values() or corpus.speakers_guessed or parted or not folds):
        speakers_heard = None
    return {
        "split": name,
        "protocol": wording + conditions(options),
        "speakers_heard": speakers_heard,
        "notes": notes,
    }


def conditions(options: DataOptions) -> str:
    """Word what was changed from the usual protocol."""
    changes = []
    if options.reverb:
        changes.append(f"{options.reverb:g} s of reverberation")
    if options.noise:
        changes.append(f"{Path(options.noise).name} noise at {options.snr:g} dB")
    if options.phone:
        changes.append("a phone line")
    words = ""
    if changes:
        words += f", {' and '.join(changes)} on {'all splits' if options.noise_side == 'both' else 'the test split'}"
    if options.enroll:
        words += ", WITH ENROLMENT on each test speaker's own unlabelled clips"
    return words
