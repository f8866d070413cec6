"""From a path or a name to utterances. Nothing outside this package knows a folder layout."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from emotion import registry
from emotion.corpora.base import Corpus, Reader
from emotion.corpora.given import with_given
from emotion.corpora.labels import emotion_key, spelling_key
from emotion.errors import EmotionError, refuse, require, some, unknown
from emotion.options import DataOptions
from emotion.progress import console, printable
from emotion.utterance import Utterance


def read_corpus(data: str | Path | DataOptions) -> Corpus:
    """Read a corpus, or several as one, with its utterances sorted by id and its labels merged and selected."""
    options = data if isinstance(data, DataOptions) else DataOptions(source=str(data))
    parts = [_read(source, options) for source in (options.source, *options.also)]
    corpus = _joined(parts) if options.also else parts[0][0]
    utterances = with_given(corpus.utterances, options)
    for field in ("label", "speaker", "session"):
        utterances = _unified(utterances, field, spelling_key)
    utterances = sorted(_select(utterances, options), key=lambda u: u.id)
    return replace(corpus, utterances=utterances, targets=_targets(utterances, options))


def _read(source: str, options: DataOptions) -> tuple[Corpus, Reader]:
    name, reader, path = _locate(source, options.corpus)
    utterances = reader.read(path, options)
    require(utterances, f"{path} holds nothing that the {name} reader knows.")
    repeated = [key for key, count in Counter(u.id for u in utterances).items() if count > 1]
    require(not repeated, f"{path} has several utterances with one id: {some(repeated)}.")
    if options.speaker_pattern:
        utterances = _find_speakers(utterances, options.speaker_pattern)
    title = path.stem if reader.named_after_path else name
    return Corpus(title, utterances, reader.split, reader.synthetic), reader


def _locate(source: str, forced: str | None) -> tuple[str, Reader, Path]:
    path = Path(source).expanduser()
    if source == "demo" or (source in registry.corpora.entries and not path.exists()):
        require(forced in (None, source), f"--corpus {forced} needs --data with its path.")
        reader = registry.corpora.load(source)()
        return source, reader, reader.fetch()
    require(path.exists(), f"{source} does not exist. --data takes a folder, a manifest, emodb or ravdess.")
    if forced:
        return forced, registry.corpora.load(forced)(), path.absolute()
    for name in sorted(registry.corpora.entries, key=lambda name: name in ("manifest", "folders")):  # the general last
        if any(_recognises(name, entry, path) for entry in registry.corpora.entries[name]):
            return name, registry.corpora.load(name)(), path.absolute()
    raise EmotionError(
        f"{source} is not a known corpus, a manifest, or a folder with a sub-folder of audio files per label."
    )


def _recognises(name: str, entry: registry.Entry, path: Path) -> bool:
    try:
        return registry.corpora.resolve(name, entry)().recognises(path)
    except Exception as error:
        if entry.package == registry.BUILT_IN:
            raise
        console.print(f"Passing over the reader {name}: {error}")
        return False


def _joined(parts: list[tuple[Corpus, Reader]]) -> Corpus:
    names, utterances = [corpus.name for corpus, _ in parts], []
    # EMO-DB's speaker 03 is not RAVDESS's, but a name in a user's own table may well be that person anywhere.
    own = [u for corpus, reader in parts if reader.named_after_path for u in corpus.utterances]
    shared = {field: {spelling_key(getattr(u, field) or "") for u in own} | {""} for field in ("speaker", "session")}
    for number, (corpus, _) in enumerate(parts):
        prefix = corpus.name + (f"-{number + 1}" if names.count(corpus.name) > 1 else "")
        for u in corpus.utterances:
            apart = (field for field in shared if spelling_key(getattr(u, field) or "") not in shared[field])
            people = {field: f"{corpus.name}/{getattr(u, field)}" for field in apart}
            utterances.append(replace(u, id=f"{prefix}/{u.id}", **people))  # type: ignore[arg-type]
    unified = _unified(utterances, "label", emotion_key)
    matched = {f"{a.label} as {b.label}" for a, b in zip(utterances, unified, strict=True) if a.label != b.label}
    if matched:
        console.print(printable(f"Reading {', '.join(sorted(matched))}."))
    splits = {corpus.split for corpus, _ in parts}
    return Corpus(
        "+".join(names), unified, splits.pop() if len(splits) == 1 else None, any(c.synthetic for c, _ in parts)
    )


def _targets(utterances: list[Utterance], options: DataOptions) -> list[str]:
    known = list(dict.fromkeys(name for u in utterances for name in u.scores))
    targets = list(dict.fromkeys(name.casefold() for name in options.target))
    if not targets and not any(u.label for u in utterances):
        targets = known
    for name in targets:
        lacking = [u.id for u in utterances if name not in u.scores]
        require(name in known, f"data.target names '{name}', and the data has no such column or score.")
        require(not lacking, f"These utterances have no {name}: {some(lacking)}.")
    return targets


def _find_speakers(utterances: list[Utterance], pattern: str) -> list[Utterance]:
    try:
        search = re.compile(pattern).search
    except re.error as error:
        raise EmotionError(f"data.speaker_pattern is not a regular expression: {error}.") from error
    found, missed = [], []
    for utterance in utterances:
        name = utterance.file.name if utterance.file else utterance.id
        if match := search(name):
            found.append(replace(utterance, speaker=match[match.lastindex or 0]))
        else:
            missed.append(name)
    refuse(f"data.speaker_pattern '{pattern}' finds no speaker in:", missed, limit=5)
    return found


def _unified(utterances: list[Utterance], field: str, key: Callable[[str], str]) -> list[Utterance]:
    """Names with one key become one name, spelled as most rows spell it."""
    counts = Counter(name for u in utterances if (name := getattr(u, field)) is not None)
    usual = {key(name): name for name in sorted(counts, key=lambda name: (counts[name], name))}
    changes = {name: {field: usual[key(name)]} for name in counts if usual[key(name)] != name}
    return [replace(u, **changes[n]) if (n := getattr(u, field)) in changes else u for u in utterances]


def _select(utterances: list[Utterance], options: DataOptions) -> list[Utterance]:
    if options.merge:
        known = {spelling_key(u.label): u.label for u in utterances if u.label}
        merge = {
            _spelling(old, known, "data.merge"): known.get(spelling_key(new), new) for old, new in options.merge.items()
        }
        chained = sorted(old for old, new in merge.items() if merge.get(new, new) != new)
        require(not chained, f"data.merge sends {some(chained)} to a label that is merged too. Name the last.")
        utterances = [replace(u, label=merge[u.label]) if u.label in merge else u for u in utterances]
    if options.labels:
        known = {spelling_key(u.label): u.label for u in utterances if u.label}
        wanted = {_spelling(label, known, "data.labels") for label in options.labels}
        utterances = [u for u in utterances if u.label in wanted]
    return utterances


def _spelling(label: str, known: dict[str, str], option: str) -> str:
    if spelling_key(label) not in known:
        raise unknown(f"label in {option}:", label, known.values())
    return known[spelling_key(label)]
