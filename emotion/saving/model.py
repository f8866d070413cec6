"""One model with all that it needs, as model.json and model.safetensors: no pickle, no absolute path."""

import hashlib
import zlib
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import safetensors.torch
import torch
from torch import Tensor

from emotion import registry
from emotion.corpora.origin import Origin
from emotion.devices.hardware import CPU
from emotion.devices.seeds import own_random_numbers
from emotion.errors import EmotionError, require
from emotion.features.base import Feature
from emotion.features.preprocessor import Preprocessor
from emotion.features.table import Rows
from emotion.media.front_end import FrontEnd
from emotion.models.base import Model
from emotion.models.spec import Spec
from emotion.saving.formats import FORMAT, Record, read_model_record
from emotion.saving.pipeline import Head
from emotion.storage.files import digest
from emotion.storage.outputs import write_json, writing
from emotion.tasks import load_task

DAMAGE = (LookupError, TypeError, ValueError, AttributeError, RuntimeError, OSError, zlib.error)


@dataclass
class SavedModel:
    name: str
    options: dict[str, Any]
    front_end: FrontEnd
    preprocessor: Preprocessor
    model: Model
    origin: Origin

    @cached_property
    def head(self) -> Head:
        return Head(self.preprocessor, self.model).eval()

    @cached_property
    def digest(self) -> str:
        weights = hashlib.sha256(self._packed()).hexdigest()
        return digest(self.name, self.options, weights, [feature.identity for feature in self.preprocessor.features])

    @torch.no_grad()
    def predict(self, rows: Rows) -> Tensor:
        """Predict in full precision, from the slots that the rows have."""
        predictions: dict[int, Tensor] = {}
        for part in rows.by_length():
            values = {slot: part.values(slot) for slot in part.slots}
            predictions.update(zip(part.numbers, self.head(values).cpu(), strict=True))
        return torch.stack([predictions[row] for row in rows.numbers])

    def save(self, folder: Path, shared: Path) -> None:
        """Write the model's folder. Large files that other models need too are stored once, in `shared`."""
        with writing(folder) as draft:
            slots = self.preprocessor.slots
            record = {
                "format": FORMAT,
                "model": self.name,
                "package": registry.models.package_of(self.name),
                "options": {key: value for key, value in self.options.items() if key not in self.model.unsaved},
                "task": self.model.task.record(),
                "inputs": {slot: [_save_feature(f, draft, shared) for f in slots[slot]] for slot in slots},
                "enroll": self.preprocessor.enroll,
                "front_end": asdict(self.front_end),
                "origin": self.origin.record(),
            }
            write_json(draft / "model.json", record)
            (draft / "model.safetensors").write_bytes(self._packed())

    def _packed(self) -> bytes:
        tensors = {f"model.{key}": value for key, value in self.model.learned().items()}
        tensors |= {f"inputs.{key}": value for key, value in self.preprocessor.tensors().items()}
        return safetensors.torch.save({key: value.cpu().contiguous() for key, value in tensors.items()})

    @classmethod
    def load(cls, folder: Path, device: torch.device = CPU) -> Self:
        try:
            return cls._load(folder, device)
        except (*DAMAGE, safetensors.SafetensorError) as error:
            cause = " ".join(str(error).split())[:200]
            raise EmotionError(f"The model in {folder} is damaged or incomplete: {cause}") from error

    @classmethod
    def _load(cls, folder: Path, device: torch.device) -> Self:
        record = read_model_record(folder)
        name, options = record["model"], record["options"]
        model_class = registry.models.load(name, record.get("package", registry.BUILT_IN))
        require(options.keys().isdisjoint(model_class.unsaved), f"{folder} sets options that only training may.")
        tensors = safetensors.torch.load_file(folder / "model.safetensors")

        slots = {slot: [_load_feature(e, folder).on(device) for e in own] for slot, own in record["inputs"].items()}
        preprocessor = Preprocessor.restore(slots, _under("inputs.", tensors), record["enroll"])
        spec = Spec.of(preprocessor, load_task(record["task"], name))
        with own_random_numbers():
            model = model_class(spec, **options)
        model.restore(_under("model.", tensors))
        front_end, origin = FrontEnd(**record["front_end"]), Origin.from_record(record["origin"])
        return cls(name, options, front_end, preprocessor, model.to(device), origin)


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}


def _save_feature(feature: Feature, folder: Path, shared: Path) -> Record:
    name = feature.registered_name
    package = registry.features.package_of(name)
    return {"feature": name, "package": package, "version": feature.version, "options": feature.save(folder, shared)}


def _load_feature(entry: Record, folder: Path) -> Feature:
    name, version = entry["feature"], entry["version"]
    feature_class = registry.features.load(name, entry.get("package", registry.BUILT_IN))
    require(version == feature_class.version, f"{folder} needs version {version} of the feature {name}.")
    return feature_class.load(entry["options"], folder)
