"""From a path or a name to utterances. Nothing outside this package knows a folder layout."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from emotion import registry
from emotion.config.options import DataOptions
from emotion.corpora.base import Corpus, Reader
from emotion.corpora.frames import as_manifest, is_frame, is_parquet
from emotion.corpora.given import with_given
from emotion.corpora.names import emotion_key, is_emotion, person_key, spelling_key
from emotion.corpora.patterns import label_hint, speaker_hint, with_pattern
from emotion.corpora.votes import relabelled, with_votes
from emotion.errors import EmotionError, require, some, unknown
from emotion.runtime.progress import notify
from emotion.utterance import Utterance

GENERAL_READERS = ("manifest", "folders")


Data = Any  # a name or a path, a DataFrame, a Hugging Face Dataset, a Corpus, or a list of several


def sources_of(data: Data) -> list[str]:
    """Give each corpus as a name or a path."""
    if is_frame(data):
        return [str(as_manifest(data))]
    if isinstance(data, list | tuple):
        return [source for part in data for source in sources_of(part)]
    is_path = isinstance(data, str | os.PathLike)
    require(
        is_path or data is None,
        f"The data is a {type(data).__name__}. Give a path, a DataFrame, a Dataset or a Corpus.",
    )
    return [os.fspath(data)] if data else []


def read_corpus(data: Data | DataOptions, *, needs_labels: bool = True) -> Corpus:
    """Read a corpus, or several as one, with its utterances sorted by id and its labels merged and selected.

    With `needs_labels=False`, utterances without a label are kept.
    """
    options = data
    if not isinstance(data, DataOptions):
        first, *others = sources_of(data) or ["demo"]
        options = DataOptions(source=first, also=others)
    parts = [_read(source, options, needs_labels) for source in (options.source, *options.also)]
    corpus = _joined(parts) if options.also else parts[0][0]
    utterances = with_given(corpus.utterances, options)
    notes = list(corpus.notes)
    for field, key in (("label", spelling_key), ("speaker", person_key), ("session", person_key)):
        utterances, changes = _unified(utterances, field, key)
        if changes:
            notes.append(f"Reading the {field} {some(changes)}.")
    utterances = sorted(_select(utterances, options), key=lambda u: u.id)
    return replace(corpus, utterances=utterances, targets=_targets(utterances, options, needs_labels), notes=notes)


def _read(source: str, options: DataOptions, needs_labels: bool) -> tuple[Corpus, Reader]:
    name, reader, path = _locate(source, options)
    reader.needs_labels = needs_labels
    utterances = reader.read(path, options)
    require(utterances, f"{path} holds nothing that the {name} reader knows.")
    repeated = [key for key, count in Counter(u.id for u in utterances).items() if count > 1]
    require(not repeated, f"{path} has several utterances with one id: {some(repeated)}.")
    if options.label_pattern:
        utterances = with_pattern(utterances, "label", options.label_pattern)

    notes = list(reader.notes)
    if options.votes:
        utterances, note = with_votes(utterances, Path(options.votes).expanduser(), options)
        notes.append(note)
    labelled = [u for u in utterances if u.label or u.scores]
    if reader.named_after_path and not any(u.scores or is_emotion(u.label or "") for u in utterances):
        notes.append(label_hint(utterances) or "")
    if needs_labels and 0 < len(labelled) < len(utterances):
        unlabelled = [u.id for u in utterances if not (u.label or u.scores)]
        notes.append(f"Left out {len(unlabelled)} unlabelled clips: {some(unlabelled, 3)}.")
        utterances = labelled
    if options.speaker_pattern:
        utterances = with_pattern(utterances, "speaker", options.speaker_pattern)
    elif reader.speakers_guessed or not any(u.speaker for u in utterances):
        notes.append(speaker_hint(labelled or utterances) or "")

    title = _title(path) if reader.named_after_path else name
    utterances = [replace(utterance, corpus=utterance.corpus or title) for utterance in utterances]
    notes = [note for note in notes if note]
    return Corpus(title, utterances, reader.split, reader.synthetic, [], notes, reader.speakers_guessed), reader


def _title(path: Path) -> str:
    """Name a user's corpus after its file, or after the folder of a file with a name that says nothing."""
    return path.parent.name if path.stem.casefold() in ("manifest", "metadata") and path.parent.name else path.stem


def _locate(source: str, options: DataOptions) -> tuple[str, Reader, Path]:
    path, forced = Path(source).expanduser(), options.corpus
    if source == "demo" or (source in registry.corpora.entries and not path.exists()):
        require(forced in (None, source), f"--corpus {forced} needs --data with its path.")
        reader = registry.corpora.load(source)()
        return source, reader, reader.fetch()
    require(path.exists(), f"{source} does not exist. --data takes a folder, a manifest, emodb or ravdess.")
    if is_parquet(path):
        path = as_manifest(path)
    if forced:
        return forced, registry.corpora.load(forced)(), path.absolute()
    for name in sorted(registry.corpora.entries, key=lambda name: name in GENERAL_READERS):
        if any(_recognises(name, entry, path) for entry in registry.corpora.entries[name]):
            return name, registry.corpora.load(name)(), path.absolute()
    raise EmotionError(f"{source} is not a known corpus, a manifest, or a folder or sub-folders of audio files.")


def _recognises(name: str, entry: registry.Entry, path: Path) -> bool:
    try:
        return registry.corpora.resolve(name, entry)().recognises(path)
    except Exception as error:
        if entry.package == registry.BUILT_IN:
            raise
        notify(f"Passing over the reader {name}: {error}")
        return False


def _joined(parts: list[tuple[Corpus, Reader]]) -> Corpus:
    corpora = [corpus for corpus, _ in parts]
    names = [corpus.name for corpus in corpora]
    # EMO-DB's speaker 03 is not RAVDESS's, but a name in a user's own table may well be that person anywhere.
    own = [u for corpus, reader in parts if reader.named_after_path for u in corpus.utterances]
    shared = {field: {person_key(getattr(u, field) or "") for u in own} for field in ("speaker", "session")}
    utterances = []
    for number, (corpus, reader) in enumerate(parts, start=1):
        prefix = corpus.name if names.count(corpus.name) == 1 else f"{corpus.name}-{number}"
        for utterance in corpus.utterances:
            changes: dict[str, Any] = {"id": f"{prefix}/{utterance.id}"}
            if reader.named_after_path and utterance.corpus == corpus.name:
                changes["corpus"] = prefix
            for field, keys in shared.items():
                name = getattr(utterance, field)
                if name and person_key(name) not in keys:
                    changes[field] = f"{corpus.name}/{name}"
            utterances.append(replace(utterance, **changes))
    utterances, matched = _unified(utterances, "label", emotion_key)
    if matched:
        notify(f"Reading {', '.join(matched)}.")
    splits = {corpus.split for corpus in corpora}
    return Corpus(
        name="+".join(names),
        utterances=utterances,
        split=splits.pop() if len(splits) == 1 else None,
        synthetic=any(corpus.synthetic for corpus in corpora),
        notes=[note for corpus in corpora for note in corpus.notes],
        speakers_guessed=any(corpus.speakers_guessed for corpus in corpora),
    )


def _targets(utterances: list[Utterance], options: DataOptions, needs_labels: bool) -> list[str]:
    known = list(dict.fromkeys(name for u in utterances for name in u.scores))
    targets = list(dict.fromkeys(name.casefold() for name in options.target))
    if not targets and not any(u.label for u in utterances):
        targets = known
    for name in targets:
        require(name in known, f"data.target names '{name}', and the data has no such column or score.")
        lacking = [u.id for u in utterances if name not in u.scores]
        require(not (lacking and needs_labels), f"These utterances have no {name}: {some(lacking)}.")
    return targets


def _unified(utterances: list[Utterance], field: str, key: Callable[[str], str]) -> tuple[list[Utterance], list[str]]:
    """Spell the names with one key as most rows do. Also return what was read as what."""
    counts = Counter(getattr(u, field) for u in utterances)
    counts.pop(None, None)
    if field == "label":  # a label that only a minority voted for has spellings too
        counts.update({name: 0 for u in utterances for name in u.votes})
    usual: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (counts[name], -len(name), name), reverse=True):
        usual.setdefault(key(name), name)
    changes: dict[str, Any] = {name: usual[key(name)] for name in counts if usual[key(name)] != name}
    unified = []
    for utterance in utterances:
        name = getattr(utterance, field)
        if field == "label":
            unified.append(relabelled(utterance, changes))
        else:
            unified.append(replace(utterance, **{field: changes[name]}) if name in changes else utterance)
    return unified, sorted(f"{old} as {new}" for old, new in changes.items())


def _select(utterances: list[Utterance], options: DataOptions) -> list[Utterance]:
    if options.merge:
        known = _labels(utterances)
        merge = {}
        for old, new in options.merge.items():
            merge[_spelling(old, known, "data.merge")] = known.get(spelling_key(new), new)
        chained = sorted(old for old, new in merge.items() if merge.get(new, new) != new)
        require(not chained, f"data.merge sends {some(chained)} to a label that is merged too. Name the last.")
        utterances = [relabelled(utterance, merge) for utterance in utterances]
    if options.labels:
        known = _labels(utterances)
        wanted = {_spelling(label, known, "data.labels") for label in options.labels}
        utterances = [u for u in utterances if u.label in wanted]
    return utterances


def _labels(utterances: list[Utterance]) -> dict[str, str]:
    return {spelling_key(label): label for label in {u.label for u in utterances} if label}


def _spelling(label: str, known: dict[str, str], option: str) -> str:
    if spelling_key(label) not in known:
        raise unknown(f"label in {option}:", label, known.values())
    return known[spelling_key(label)]
