"""A folder with one sub-folder per label, perhaps below `train/` and `test/` or a folder per speaker."""

from pathlib import Path

from emotion.corpora.base import SUBSETS, Reader, file_ids
from emotion.errors import refuse
from emotion.files import find_files
from emotion.options import DataOptions
from emotion.utterance import MEDIA_SUFFIXES, Utterance

# How the names of usual emotions begin, to tell speaker/label/ from label/speaker/.
EMOTION_STEMS = ("anger", "angry", "happ", "sad", "neutr", "fear", "disgust", "surpris", "calm", "bored")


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
        if _emotions_at(level + 1, folders) > max(1, _emotions_at(level, folders)):
            fields.insert(level, "speaker")
        loose = [str(file) for file, parts in zip(files, folders, strict=True) if len(parts) < len(fields)]
        refuse("These files lie outside any label's folder. Move them, or write a manifest:", loose, limit=5)

        ids, utterances = file_ids(files, path), []
        for file, parts in zip(files, folders, strict=True):
            named = {field: part.strip() for field, part in zip(fields, parts, strict=False)}
            subset = SUBSETS.get(named.get("subset", "").lower())
            utterances.append(Utterance(ids[file], file, named["label"], named.get("speaker"), subset=subset))
        return utterances


def _emotions_at(level: int, folders: list[tuple[str, ...]]) -> int:
    names = {parts[level].lower() for parts in folders if len(parts) > level}
    return sum(name.startswith(EMOTION_STEMS) for name in names)
