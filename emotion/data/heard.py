"""What a saved model has heard of another corpus: which recordings, and which speakers."""

from collections.abc import Sequence

from emotion import registry
from emotion.corpora.base import Corpus
from emotion.corpora.origin import Origin
from emotion.data.survey import Survey
from emotion.utterance import Utterance


def heard_recordings(origin: Origin, survey: Survey) -> set[str]:
    """Return the ids that the model trained on, with their copies and the other segments of their files."""
    heard = {key for key, hashes in survey.hashes.items() if origin.has_recording(hashes)}
    heard |= origin.copies(survey.audio)
    if not origin.peaks:  # format 1 knows whole clips only
        segments = [u.id for u in survey.usable.values() if u.id in survey.audio and (u.start or u.end)]
        heard |= {key for key in segments if origin.has_recording([survey.whole_file_digest(key)])}
    recordings = {survey.recordings[key] for key in heard}
    return {key for key, recording in survey.recordings.items() if recording in recordings}


def speakers_heard(
    origin: Origin, corpus: Corpus, tested: Sequence[Utterance], left_out: Sequence[Utterance]
) -> bool | None:
    """Tell whether the model has heard the tested speakers, or return None where that is unknown."""
    speakers = {u.speaker for u in tested if u.speaker}
    if not corpus.speakers_guessed and speakers & {u.speaker for u in left_out}:
        return True
    trained_on, tested_on = set(origin.corpora), set(corpus.parts)
    published = {name in registry.corpora.entries for name in trained_on | tested_on}
    if published == {True} and trained_on.isdisjoint(tested_on) and not left_out:
        return False  # each corpus has its own speaker 03

    names_agree = all(u.speaker and has_name(origin, u.speaker) for u in left_out)
    if any(has_name(origin, speaker) for speaker in speakers):
        return True if (left_out and names_agree) or trained_on & tested_on else None
    all_named = all(u.speaker for u in tested) and origin.all_speakers_known and not corpus.speakers_guessed
    # A user's own table may give a published corpus's speakers other names.
    same_naming = names_agree if left_out else len(published) == 1
    return False if all_named and same_naming else None


def has_name(origin: Origin, speaker: str) -> bool:
    """Look for the name as it is, and with or without the corpus in front that joining corpora adds."""
    bare = speaker.rpartition("/")[2]
    aliases = [speaker, bare, *(f"{corpus}/{bare}" for corpus in origin.corpora)]
    return any(map(origin.has_speaker, aliases))
