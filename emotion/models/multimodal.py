"""Models with a slot for each of text, audio and face that the data has."""

from collections.abc import Callable, Sequence
from typing import Any

from emotion.corpora.base import Corpus
from emotion.errors import require, unknown
from emotion.models.base import Model
from emotion.progress import console
from emotion.utterance import Utterance
from emotion.video import lacks_track

FEATURES = {"text": "text_encoder", "audio": "speech_encoder", "face": "face_embedding"}
SOURCES = {"text": ["text"], "audio": ["audio"], "face": ["openface", "video"]}  # the preferred first
PROBED = 9  # videos opened to see which tracks they have


class Multimodal(Model):
    @classmethod
    def slots(cls, modalities: tuple[str, ...] = ()) -> dict[str, list[str]]:
        for name in set(modalities) - FEATURES.keys():
            raise unknown("modality", name, FEATURES)
        return {name: [feature] for name, feature in FEATURES.items() if name in modalities or not modalities}

    @classmethod
    def defaults_for(cls, corpus: Callable[[], Corpus], chosen: dict[str, Any]) -> dict[str, Any]:
        utterances, modalities, inputs = corpus().utterances, [], {}
        for name, own in SOURCES.items():
            source = next((s for s in (f"given.{name}", *own) if _most_have(utterances, s)), None)
            if source or f"inputs.{name}" in chosen or f"data.given.{name}" in chosen:
                modalities.append(name)
            elif (count := sum(any(map(u.has, own)) for u in utterances)) and "model.modalities" not in chosen:
                why = f"only {count} of {len(utterances)} utterances have it"
                console.print(f"Not using {name}: {why if count <= len(utterances) / 2 else 'the videos have none'}.")
            if source == "openface":
                inputs[name] = ["openface"]
            if source == f"given.{name}" or f"data.given.{name}" in chosen:
                inputs[name] = [f"given:{name}"]
        require(modalities, "The data has no text, audio or face.")
        return {"model": {"modalities": modalities}, "inputs": inputs}


def _most_have(utterances: Sequence[Utterance], source: str) -> bool:
    """The few that lack it are then refused by name."""
    having = [u for u in utterances if u.has(source)]
    if len(having) <= len(utterances) / 2:
        return False
    probed = having[:: len(having) // PROBED + 1] if source in ("audio", "video") else []
    lacking = sum(u.content(source) == u.video and lacks_track(u.content(source), source) for u in probed)
    return lacking <= len(probed) / 2
