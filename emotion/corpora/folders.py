"""A folder with one sub-folder per label, perhaps below `train/` and `test/` or a folder per speaker."""

from pathlib import Path

from emotion.corpora.base import SUBSETS, Reader, file_ids
from emotion.corpora.labels import is_emotion
from emotion.errors import refuse, require, some
from emotion.files import find_files
from emotion.options import DataOptions
from emotion.utterance import MEDIA_SUFFIXES, Utterance


class Folders(Reader):
    named_after_path = True

    def recognises(self, path: Path) -> bool:
        return any(file.parent != path for file in find_files(path, MEDIA_SUFFIXES))

    def read(self, path: Path, options: DataOptions) -> list[Utterance]:
        files = find_files(path, MEDIA_SUFFIXES)
        folders = [file.relative_to(path).parts[:-1] for file in files]
        fields = ["label"]
        if all(parts and parts[0].lower() in SUBSETS for parts in folders):
            fields.insert(0, "subset")
        level = len(fields) - 1
        if _speakers_first({parts[level : level + 2] for parts in folders}, path, options):
            fields.insert(level, "speaker")
        loose = [str(file) for file, parts in zip(files, folders, strict=True) if len(parts) < len(fields)]
        refuse("These files lie outside any label's folder. Move them, or write a manifest:", loose, limit=5)

        ids, utterances = file_ids(files, path), []
        for file, parts in zip(files, folders, strict=True):
            named = {field: part.strip() for field, part in zip(fields, parts, strict=False)}
            subset = SUBSETS.get(named.get("subset", "").lower())
            utterances.append(Utterance(ids[file], file, named["label"], named.get("speaker"), subset=subset))
        return utterances


def _speakers_first(folders: set[tuple[str, ...]], path: Path, options: DataOptions) -> bool:
    """Whether two levels are SPEAKER/LABEL, not LABEL/ANYTHING."""
    outer, inner = ({parts[level] for parts in folders if len(parts) > level} for level in (0, 1))
    emotions = [sum(map(is_emotion, names)) for names in (outer, inner)]
    crossed = len(inner) > 1 and len(folders) > max(len(outer), len(inner)) and {*map(len, folders)} == {2}
    require(
        any(emotions) or not crossed or options.corpus,
        f"In {path}, the labels could be {some(sorted(outer), 3)} or the folders in those, {some(sorted(inner), 3)}. "
        "Say --corpus folders for the first, or write a manifest.",
    )
    return emotions[1] > emotions[0] and len(inner) > 1
