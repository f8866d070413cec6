"""An exported file behind the predictor's interface, on ONNX Runtime."""

import json
from collections.abc import Sequence
from pathlib import Path

from emotion.corpora.origin import Origin
from emotion.errors import EmotionError, require
from emotion.inference.answers import Answer, Labels, Scores
from emotion.inference.backend import ModelInfo, Output
from emotion.media.front_end import FrontEnd
from emotion.runtime.sessions import open_session
from emotion.runtime.threads import in_threads
from emotion.utterance import Utterance

EXPORT_FORMAT = 1
OUTPUTS = {"probabilities": Labels, "scores": Scores}  # by the name of the graph's output


def is_exported(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


class OnnxBackend:
    def __init__(self, path: Path) -> None:
        require(path.is_file(), f"{path} does not exist.")
        try:
            self.session = open_session(path)
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise EmotionError(f"{path} is not an ONNX model, or is damaged.") from error
        metadata = self.session.get_modelmeta().custom_metadata_map
        try:
            recipe = json.loads(metadata["recipe"])
            require(recipe["format"] <= EXPORT_FORMAT, f"{path} was exported by a newer release. Upgrade emotion.")
            self.digest: str = recipe["digest"]
            self.info = ModelInfo(
                name=recipe["model"],
                answers=OUTPUTS[self.session.get_outputs()[0].name](json.loads(metadata["labels"])),
                sources=frozenset(["audio"]),
                front_end=FrontEnd(**recipe["front_end"]),
                origin=Origin.from_record(json.loads(metadata["origin"])),
                task=recipe["task"],
                card=metadata["card"],
            )
        except (LookupError, TypeError, ValueError) as error:
            raise EmotionError(f"{path} was not written by `emotion export`.") from error

    def predict(self, utterances: Sequence[Utterance]) -> list[Output | EmotionError]:
        return list(in_threads(self.output_of, utterances))

    def output_of(self, utterance: Utterance) -> Output:
        utterance.require("audio")
        # It takes one clip at a time, since int8 takes its scale from all that it is given.
        (values,) = self.session.run(None, {"waveform": self.info.front_end.cut(utterance)[None]})
        return Output(values[0].copy())

    def nearest(self, utterance: Utterance) -> list[Answer]:
        return []

    def enrolled(self, utterances: Sequence[Utterance]) -> "OnnxBackend":
        raise EmotionError("An exported model has no enrolment.")
