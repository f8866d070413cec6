"""Models with a slot for each of text, audio and face that the data has."""

from collections.abc import Callable, Sequence
from typing import Any

from emotion.corpora.base import Corpus
from emotion.errors import require, unknown
from emotion.media.containers import lacks_track
from emotion.models.base import Model
from emotion.runtime.progress import notify
from emotion.utterance import Utterance

FEATURES = {"text": "text_encoder", "audio": "speech_encoder", "face": "face_embedding"}
SOURCES = {"text": ["text"], "audio": ["audio"], "face": ["openface", "video"]}  # the preferred first
PROBED = 9  # videos opened to see which tracks they have


class Multimodal(Model):
    """A model with a slot for each of text, audio and face that the data has."""

    @classmethod
    def slots(cls, modalities: tuple[str, ...] = ()) -> dict[str, list[str]]:
        for name in set(modalities) - FEATURES.keys():
            raise unknown("modality", name, FEATURES)
        return {name: [feature] for name, feature in FEATURES.items() if name in modalities or not modalities}

    @classmethod
    def defaults_for(cls, corpus: Callable[[], Corpus], chosen: dict[str, Any]) -> dict[str, Any]:
        utterances, modalities, inputs = corpus().utterances, [], {}
        for name, own in SOURCES.items():
            given = f"given.{name}"
            source = next((source for source in (given, *own) if _most_have(utterances, source)), None)
            if source or f"inputs.{name}" in chosen or f"data.{given}" in chosen:
                modalities.append(name)
            elif "model.modalities" not in chosen:
                _explain_absence(name, utterances)
            if source == "openface":
                inputs[name] = ["openface"]
            if source == given or f"data.{given}" in chosen:
                inputs[name] = [f"given:{name}"]
        require(modalities, "The data has no text, audio or face.")
        return {"model": {"modalities": modalities}, "inputs": inputs}


def _explain_absence(modality: str, utterances: Sequence[Utterance]) -> None:
    count = sum(any(map(u.has, SOURCES[modality])) for u in utterances)
    if count > len(utterances) / 2:
        notify(f"Not using {modality}: the videos have none.")
    elif count:
        notify(f"Not using {modality}: only {count} of {len(utterances)} utterances have it.")


def _most_have(utterances: Sequence[Utterance], source: str) -> bool:
    """Tell whether most utterances have the source. The few that lack it are then refused by name."""
    having = [u for u in utterances if u.has(source)]
    if len(having) <= len(utterances) / 2:
        return False
    probed = having[:: len(having) // PROBED + 1] if source in ("audio", "video") else []
    lacking = sum(u.content(source) == u.video and lacks_track(u.content(source), source) for u in probed)
    return lacking <= len(probed) / 2
