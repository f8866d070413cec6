"""From a path or a name to utterances. Nothing outside this package knows a folder layout."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path

from emotion import registry
from emotion.corpora.base import Corpus, Reader
from emotion.errors import EmotionError, refuse, require, some, unknown
from emotion.options import DataOptions
from emotion.utterance import Utterance


def read_corpus(data: str | Path | DataOptions) -> Corpus:
    """Read a corpus, with its utterances sorted by id and its labels merged and selected."""
    options = data if isinstance(data, DataOptions) else DataOptions(source=str(data))
    name, reader, path = _locate(options)
    utterances = reader.read(path, options)
    require(utterances, f"{path} holds nothing that the {name} reader knows.")
    repeated = [key for key, count in Counter(u.id for u in utterances).items() if count > 1]
    require(not repeated, f"{path} has several utterances with one id: {some(repeated)}.")
    if options.speaker_pattern:
        utterances = _find_speakers(utterances, options.speaker_pattern)
    for field in ("label", "speaker", "session"):
        utterances = _unify_spelling(utterances, field)
    utterances = _select(utterances, options)
    title = path.stem if reader.named_after_path else name
    return Corpus(title, sorted(utterances, key=lambda u: u.id), reader.split, reader.synthetic)


def _locate(options: DataOptions) -> tuple[str, Reader, Path]:
    source, names = options.source, registry.corpora.entries
    path = Path(source).expanduser()
    if source == "demo" or (source in names and not path.exists()):
        require(options.corpus in (None, source), f"--corpus {options.corpus} needs --data with its path.")
        reader = registry.corpora.load(source)()
        return source, reader, reader.fetch()
    require(path.exists(), f"{source} does not exist. --data takes a folder, a manifest, emodb or ravdess.")
    for name in [options.corpus] if options.corpus else names:
        reader = registry.corpora.load(name)()
        if options.corpus or reader.recognises(path):
            return name, reader, path.absolute()
    raise EmotionError(
        f"{source} is not a known corpus, a manifest, or a folder with a sub-folder of audio files per label."
    )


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


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def _unify_spelling(utterances: list[Utterance], field: str) -> list[Utterance]:
    """Names that differ only in case or spacing are one name, spelled as most rows spell it."""
    counts = Counter(name for u in utterances if (name := getattr(u, field)) is not None)
    usual = {_key(name): name for name in sorted(counts, key=lambda name: (counts[name], name))}
    changes = {name: {field: usual[_key(name)]} for name in counts if usual[_key(name)] != name}
    return [replace(u, **changes[n]) if (n := getattr(u, field)) in changes else u for u in utterances]


def _select(utterances: list[Utterance], options: DataOptions) -> list[Utterance]:
    if options.merge:
        known = {_key(u.label): u.label for u in utterances if u.label}
        merge = {_spelling(old, known, "data.merge"): known.get(_key(new), new) for old, new in options.merge.items()}
        chained = sorted(old for old, new in merge.items() if merge.get(new, new) != new)
        require(not chained, f"data.merge sends {some(chained)} to a label that is merged too. Name the last.")
        utterances = [replace(u, label=merge[u.label]) if u.label in merge else u for u in utterances]
    if options.labels:
        known = {_key(u.label): u.label for u in utterances if u.label}
        wanted = {_spelling(label, known, "data.labels") for label in options.labels}
        utterances = [u for u in utterances if u.label in wanted]
    return utterances


def _spelling(label: str, known: dict[str, str], option: str) -> str:
    if _key(label) not in known:
        raise unknown(f"label in {option}:", label, known.values())
    return known[_key(label)]
