"""Speakers and labels in the paths of files: reading them by a regular expression, and suggesting one."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from emotion.corpora.names import could_be_person, is_emotion, is_speaker, subset_of
from emotion.errors import EmotionError, refuse, some
from emotion.utterance import Utterance

WORDS, LEVELS = 6, 3  # of a file's name and of the folders above it, where a speaker or label is looked for
SAMPLE = 2000  # of the utterances, to judge a pattern by
CLIPS_A_SPEAKER = 3  # at least, on average
FEWEST_NUMBERS = 6  # fewer different numbers are more likely to be takes or sentences


def with_pattern(utterances: Sequence[Utterance], field: str, pattern: str) -> list[Utterance]:
    """Set each utterance's speaker or label to what the pattern's group matches."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise EmotionError(f"data.{field}_pattern is not a regular expression: {error}.") from error
    found, missed = [], []
    for utterance in utterances:
        change: dict[str, Any] = {field: _search(compiled, utterance)}
        found.append(replace(utterance, **change))
        if not change[field]:
            missed.append(utterance.file.name if utterance.file else utterance.id)
    refuse(f"data.{field}_pattern '{pattern}' finds no {field} in:", missed, limit=5)
    return found


def _search(pattern: re.Pattern[str], utterance: Utterance) -> str | None:
    """Look in the file's name first, and then in its whole path."""
    texts = [utterance.file.name, utterance.file.as_posix()] if utterance.file else [utterance.id]
    for text in texts if "/" in pattern.pattern else texts[:1]:
        match = pattern.search(text)
        if match:
            return match[match.lastindex or 0]
    return None


def speaker_hint(utterances: Sequence[Utterance]) -> str | None:
    """Suggest the option that would read speakers, where a folder or a word of the names looks like one."""
    sample = utterances[:: len(utterances) // SAMPLE + 1]
    plausible = {}
    for pattern, names in _readings(sample):
        labels = defaultdict(set)
        for name, utterance in zip(names, sample, strict=True):
            labels[name].add(utterance.label)
        are_people = all(could_be_person(name) and not is_emotion(name) and not subset_of(name) for name in labels)
        cross_labels = 2 * sum(len(own) > 1 or own == {None} for own in labels.values()) > len(labels)
        fewest = FEWEST_NUMBERS if all(map(str.isdigit, labels)) else 2
        if are_people and cross_labels and fewest <= len(labels) <= len(sample) / CLIPS_A_SPEAKER:
            plausible[pattern] = sorted(labels)
    if not plausible:
        return None
    pattern = max(plausible, key=lambda pattern: all(map(is_speaker, plausible[pattern])))
    option = shlex.quote(f"data.speaker_pattern={pattern}")
    return f"If {some(plausible[pattern], 3)} are speakers, add {option} for a score on new speakers."


def label_hint(utterances: Sequence[Utterance]) -> str | None:
    """Suggest the option that would read labels, where a word of the names is mostly emotions."""
    for pattern, names in _readings(utterances[:: len(utterances) // SAMPLE + 1]):
        if 2 * sum(map(is_emotion, names)) > len(names):
            option = shlex.quote(f"data.label_pattern={pattern}")
            return f"If {some(sorted(set(names)), 3)} are labels, add {option}."
    return None


def _readings(utterances: Sequence[Utterance]) -> Iterator[tuple[str, list[str]]]:
    """Yield each usual pattern that fits all the files, with what it finds in them."""
    folders = [f"([^/]+){'/[^/]+' * level}$" for level in range(1, LEVELS + 1)]
    words = [f"^{'[^_. -]+[_. -]+' * place}([^_. -]+)[_. -]" for place in range(WORDS)]
    numbered = r"(?i)((?:speaker|spk|actor|subject)[_ -]?\d+)"
    for pattern in [*folders, numbered, *words, r"([^_. -]+)\.\w+$", r"^([^\W\d_]+)\d"]:
        compiled = re.compile(pattern)
        names = list(filter(None, (_search(compiled, u) for u in utterances if u.file)))
        if len(names) == len(utterances):
            yield pattern, names
