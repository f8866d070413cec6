"""Which utterances come from one recording, and so must stay in one split."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from emotion.corpora.names import original_name
from emotion.media.fingerprint import Fingerprint
from emotion.media.landmarks import Index
from emotion.utterance import Utterance

Link = tuple[str, str]  # two ids


def copy_links(utterances: Sequence[Utterance], fingerprints: Mapping[str, Fingerprint]) -> Iterator[Link]:
    """Link the utterances with the same sound, exactly or nearly, and those that are named as changed copies."""
    yield from equal_links({key: fingerprint.digest for key, fingerprint in fingerprints.items()})
    keys = list(fingerprints)
    for first, second in Index([fingerprint.peaks for fingerprint in fingerprints.values()]).copies_within():
        yield keys[first], keys[second]
    yield from _name_links(utterances)


def segment_links(utterances: Sequence[Utterance]) -> Iterator[Link]:
    """Link the utterances that are parts of one file."""
    files = {u.file for u in utterances if u.file}
    resolved = {file: file.resolve() for file in files}
    return equal_links({u.id: resolved[u.file] for u in utterances if u.file})


def equal_links(values: Mapping[str, Hashable]) -> Iterator[Link]:
    """Link the ids with equal values."""
    firsts: dict[Hashable, str] = {}
    for key, value in values.items():
        first = firsts.setdefault(value, key)
        if first != key:
            yield first, key


def connected(keys: Iterable[str], links: Iterable[Link]) -> list[list[str]]:
    """Gather the ids into the smallest groups that part no link, in the order of `keys`."""
    leaders = {key: key for key in keys}

    def leader(key: str) -> str:
        while leaders[key] != key:
            leaders[key] = leaders[leaders[key]]
            key = leaders[key]
        return key

    for first, second in links:
        leaders[leader(second)] = leader(first)
    groups = defaultdict(list)
    for key in leaders:
        groups[leader(key)].append(key)
    return list(groups.values())


def _name_links(utterances: Sequence[Utterance]) -> Iterator[Link]:
    """Find copies at another pitch or speed, whose peaks have moved, by names such as augmented/a_pitch.wav."""
    paths = {u.id: (u.file.with_suffix("").as_posix(), u) for u in utterances if u.file}
    originals = {key: (original_name(path), u.label, u.speaker, u.start) for key, (path, u) in paths.items()}
    return (link for link in equal_links(originals) if paths[link[0]][0] != paths[link[1]][0])
