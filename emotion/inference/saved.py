"""One fold's model with all that it needs, as model.json and model.safetensors: no pickle, no absolute path."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any, Self

import safetensors.torch
import torch
from torch import Tensor

from emotion import registry
from emotion.corpora.base import Corpus
from emotion.errors import EmotionError, require
from emotion.features.base import Feature
from emotion.features.fingerprint import Fingerprint
from emotion.features.inputs import Inputs, batches_by_length
from emotion.features.store import FeatureStore
from emotion.files import atomic, digest, read_json, write_json
from emotion.hardware import best_device
from emotion.models.base import Model, Spec
from emotion.tasks import load_task
from emotion.utterance import Utterance

FORMAT = 1


@dataclass
class Origin:
    """What a model trained and validated on, as hashes, so that it is never scored on the same."""

    corpus: str
    synthetic: bool
    recordings: list[str]
    speakers: list[str]
    longest: float = 0.0  # seconds
    margins: list[float] = field(default_factory=lambda: [0.1, 0.1])  # the usual quiet before and after the speech

    @classmethod
    def of(
        cls, corpus: Corpus, seen: Sequence[Utterance], prints: dict[str, list[str]], clips: Sequence[Fingerprint]
    ) -> Self:
        recordings = {recording for u in seen for recording in prints[u.id]}
        speakers = {digest(u.speaker.casefold()) for u in seen if u.speaker}
        origin = cls(corpus.name, corpus.synthetic, sorted(recordings), sorted(speakers))
        if clips:
            origin.longest = max(clip.seconds for clip in clips)
            origin.margins = [median(clip.before for clip in clips), median(clip.after for clip in clips)]
        return origin

    def has_recording(self, prints: Iterable[str]) -> bool:
        return not self._recordings.isdisjoint(prints)

    def has_speaker(self, name: str) -> bool:
        return digest(name.casefold()) in self.speakers

    @cached_property
    def _recordings(self) -> set[str]:
        return set(self.recordings)


@dataclass
class SavedModel:
    name: str
    options: dict[str, Any]
    model: Model
    origin: Origin

    @property
    def inputs(self) -> Inputs:
        return self.model.spec.inputs

    @cached_property
    def digest(self) -> str:
        weights = hashlib.sha256(self._packed()).hexdigest()
        return digest(self.name, self.options, weights, [feature.key for feature in self.inputs.features])

    def predict(self, store: FeatureStore, rows: Sequence[int], slots: Iterable[str] | None = None) -> Tensor:
        """Predictions for rows whose features are in the store. Always in full precision."""
        slots = slots or self.inputs.slots
        device, model, found = best_device(), self.model, dict[int, Tensor]()
        if model.training or model.device.type != device:  # walking the layers costs more than a small model's answer
            model.to(device).eval()
        with torch.no_grad():
            for part in batches_by_length(rows, self.inputs.lengths(store, rows, slots)):
                batch = {key: value.to(device) for key, value in self.inputs.batch(store, part, slots).items()}
                found.update(zip(part, model.task.decode(model(batch)).cpu(), strict=True))
        return torch.stack([found[row] for row in rows])

    def save(self, folder: Path) -> None:
        spec = self.model.spec
        with atomic(folder) as draft:
            record = {
                "format": FORMAT,
                "model": self.name,
                "package": registry.models.package_of(self.name),
                "options": {key: value for key, value in self.options.items() if key not in self.model.unsaved},
                "task": spec.task.record(),
                "inputs": {slot: [_save(f, draft) for f in fs] for slot, fs in self.inputs.slots.items()},
                "enroll": self.inputs.enroll,
                "origin": asdict(self.origin),
            }
            write_json(draft / "model.json", record)
            (draft / "model.safetensors").write_bytes(self._packed())

    def _packed(self) -> bytes:
        tensors = {f"model.{key}": value for key, value in self.model.learned().items()}
        tensors |= {f"inputs.{key}": value for key, value in self.inputs.state.items()}
        return safetensors.torch.save({key: value.cpu().contiguous() for key, value in tensors.items()})

    @classmethod
    def load(cls, folder: Path) -> Self:
        record = read_json(folder / "model.json")
        try:
            check_format(record, folder)
            model_class = registry.models.load(record["model"], record.get("package", registry.BUILT_IN))
            options = record["options"]
            require(options.keys().isdisjoint(model_class.unsaved), f"{folder} sets options that only training may.")
            tensors = safetensors.torch.load_file(folder / "model.safetensors")
            state: dict[str, dict[str, Tensor]] = {"model": {}, "inputs": {}}
            for key, value in tensors.items():
                owner, _, name = key.partition(".")
                state[owner][name] = value
            slots = {slot: [_load(entry, folder) for entry in es] for slot, es in record["inputs"].items()}
            inputs = Inputs(slots, state["inputs"], enroll=record["enroll"])
            spec = Spec(inputs, load_task(record["task"]))
            with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random numbers alone
                model = model_class(spec, **record["options"])
            model.restore(state["model"])
            return cls(record["model"], record["options"], model, Origin(**record["origin"]))
        except (
            LookupError,
            TypeError,
            ValueError,
            AttributeError,
            RuntimeError,
            OSError,
            safetensors.SafetensorError,
        ) as error:
            cause = " ".join(str(error).split())[:200]
            raise EmotionError(f"The model in {folder} is damaged or incomplete: {cause}") from error


def check_format(record: dict[str, Any], folder: Path) -> None:
    require(isinstance(record, dict) and "format" in record, f"{folder} is not a run or a model.")
    newer = f"{folder} has format version {record['format']}, and this release reads {FORMAT}. Upgrade emotion."
    require(record["format"] == FORMAT, newer)


def _save(feature: Feature, folder: Path) -> dict[str, Any]:
    name = registry.features.name_of(type(feature))
    package = registry.features.package_of(name)
    return {"feature": name, "package": package, "version": feature.version, "options": feature.save(folder)}


def _load(entry: dict[str, Any], folder: Path) -> Feature:
    name, version = entry["feature"], entry["version"]
    feature_class = registry.features.load(name, entry.get("package", registry.BUILT_IN))
    require(version == feature_class.version, f"{folder} needs version {version} of the feature {name}.")
    return feature_class.load(entry["options"], folder)
