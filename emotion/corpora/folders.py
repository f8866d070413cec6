"""A user's folder: one sub-folder per label, perhaps below others for subsets or speakers, or no sub-folders."""

from pathlib import Path

from emotion.config.options import DataOptions
from emotion.corpora.base import Reader, file_ids
from emotion.corpora.names import could_be_person, is_emotion, is_speaker, is_unlabelled, subset_of
from emotion.errors import refuse, require, some
from emotion.media.kinds import find_media
from emotion.utterance import Utterance

Folder = tuple[str, ...]  # the names from the corpus's top down to a file's folder


class Folders(Reader):
    named_after_path = True

    def recognises(self, path: Path) -> bool:
        return bool(find_media(path))

    def read(self, path: Path, options: DataOptions) -> list[Utterance]:
        files = find_media(path)
        folders = {file: tuple(name.strip() for name in file.relative_to(path).parts[:-1]) for file in files}
        labelled = {file: folder for file, folder in folders.items() if not any(map(is_unlabelled, folder))}
        label_level = self._label_level(set(labelled.values()), path, options)
        outer = {folder[:label_level] for folder in labelled.values()}
        subset_level = _subset_level(outer)
        speaker_level = self._speaker_level(outer, options)

        if label_level is not None and self.needs_labels:
            loose = [str(file) for file, folder in labelled.items() if len(folder) <= label_level]
            refuse("These files lie outside any label's folder. Move them, or write a manifest:", loose, limit=5)
        utterances = []
        for file, key in file_ids(files, path).items():
            folder = labelled.get(file, ())
            subset = subset_of(_at(folder, subset_level) or "")
            utterances.append(Utterance(key, file, _at(folder, label_level), _at(folder, speaker_level), subset=subset))
        return utterances

    def _label_level(self, folders: set[Folder], path: Path, options: DataOptions) -> int | None:
        """Find the level that names the most emotions, or else the first that is no subset, speaker or wrapper."""
        if options.label_pattern:
            return None
        levels = [_names(folders, level) for level in range(max(map(len, folders), default=0))]
        emotions = [sum(map(is_emotion, names)) for names in levels]
        if any(emotions):
            return emotions.index(max(emotions))
        candidates = [level for level, names in enumerate(levels) if _could_be_labels(names)]
        if len(candidates) > 1 and self.needs_labels and not options.corpus:
            outer, inner = (sorted(levels[level]) for level in candidates[:2])
            pairs = {(_at(folder, candidates[0]), _at(folder, candidates[1])) for folder in folders}
            crossed = len(pairs) > max(len(outer), len(inner)) and all(None not in pair for pair in pairs)
            require(
                not crossed,
                f"In {path}, the labels could be {some(outer, 3)} or the folders in those, {some(inner, 3)}. "
                "Say --corpus folders for the first, or write a manifest.",
            )
        if candidates:
            return candidates[0]
        return len(levels) - 1 if levels and len(levels[-1]) == 1 else None

    def _speaker_level(self, outer: set[Folder], options: DataOptions) -> int | None:
        """Find the level above the labels whose folders are speakers, or may be."""
        if options.speaker_pattern:
            return None
        for level in reversed(range(min(map(len, outer), default=0))):
            names = _names(outer, level)
            if all(map(is_speaker, names)):
                return level
            if len(names) > 1 and all(could_be_person(name) and not subset_of(name) for name in names):
                self.speakers_guessed = True
                return level
        return None


def _subset_level(outer: set[Folder]) -> int | None:
    levels = range(min(map(len, outer), default=0))
    return next((level for level in levels if all(map(subset_of, _names(outer, level)))), None)


def _could_be_labels(names: set[str]) -> bool:
    return len(names) > 1 and not all(map(subset_of, names)) and not all(map(is_speaker, names))


def _names(folders: set[Folder], level: int) -> set[str]:
    return {folder[level] for folder in folders if len(folder) > level}


def _at(folder: Folder, level: int | None) -> str | None:
    return folder[level] if level is not None and level < len(folder) else None
