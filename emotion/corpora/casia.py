"""The CASIA Chinese emotional corpus: four speakers, six emotions. Sold by the Chinese Academy of Sciences.

Copies come as `<speaker>/<emotion>/201.wav` or as `<emotion>/201-angry-<speaker>.wav`.
"""

import re
from pathlib import Path

from emotion.config.options import DataOptions
from emotion.corpora.base import Reader, file_ids
from emotion.errors import refuse
from emotion.storage.files import find_files
from emotion.utterance import AUDIO_SUFFIXES, Utterance

SPEAKERS = ("liuchanhg", "liuchang", "wangzhe", "zhaoquanyin", "zhaozuoxiang")
EMOTION = "(?P<emotion>angry|fear|happy|neutral|sad|surprise)"
LAYOUTS = [
    re.compile(rf"(.*/)?(?P<speaker>[^/]+)/{EMOTION}/\d{{3}}", re.IGNORECASE),
    re.compile(rf"(.*/)?\d+-{EMOTION}-(?P<speaker>[^/]+)", re.IGNORECASE),
]


class Casia(Reader):
    def recognises(self, path: Path) -> bool:
        names = list(_names(path).values())
        # A user's own train/angry/001.wav fits the first layout too.
        return bool(names) and all(
            name and (name.re is LAYOUTS[1] or name["speaker"].lower() in SPEAKERS) for name in names
        )

    def read(self, path: Path, options: DataOptions) -> list[Utterance]:
        names = _names(path)
        refuse("These files are not named as in CASIA:", [str(file) for file in names if not names[file]], limit=5)
        ids = file_ids(list(names), path)
        return [Utterance(ids[f], f, name["emotion"].lower(), name["speaker"]) for f, name in names.items() if name]


def _names(path: Path) -> dict[Path, re.Match[str] | None]:
    stems = {file: file.relative_to(path).with_suffix("").as_posix() for file in find_files(path, AUDIO_SUFFIXES)}
    return {file: LAYOUTS[0].fullmatch(stem) or LAYOUTS[1].fullmatch(stem) for file, stem in stems.items()}
