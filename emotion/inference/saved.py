"""One fold's model with all that it needs, as model.json and model.safetensors: no pickle, no absolute path."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import safetensors.torch
import torch
from torch import Tensor

from emotion import registry
from emotion.errors import EmotionError, require
from emotion.features.base import Feature
from emotion.features.inputs import Inputs, batches_by_length
from emotion.features.store import FeatureStore
from emotion.files import atomic, read_json, write_json
from emotion.models.base import Model, Spec
from emotion.tasks import TASKS

FORMAT = 1


@dataclass
class SavedModel:
    name: str
    options: dict[str, Any]
    model: Model
    inputs: Inputs
    origin: dict[str, Any]  # the corpus, whether it is synthetic, and hashes of the recordings and speakers seen

    def predict(self, store: FeatureStore, rows: Sequence[int], slots: Iterable[str] | None = None) -> Tensor:
        """Predictions for rows whose features are in the store. Always in full precision."""
        device = "cuda" if torch.cuda.is_available() else "cpu"
        model, found = self.model.to(device).eval(), dict[int, Tensor]()
        with torch.no_grad():
            for part in batches_by_length(rows, self.inputs.lengths(store, rows)):
                batch = {key: value.to(device) for key, value in self.inputs.batch(store, part, slots).items()}
                found.update(zip(part, model.task.decode(model(batch)).cpu(), strict=True))
        return torch.stack([found[row] for row in rows])

    def save(self, folder: Path) -> None:
        spec = self.model.spec
        tensors = {f"model.{key}": value for key, value in self.model.state_dict().items()}
        tensors |= {f"inputs.{key}": value for key, value in self.inputs.state.items()}
        with atomic(folder) as draft:
            record = {
                "format": FORMAT,
                "model": self.name,
                "options": self.options,
                "task": {"name": type(spec.task).__name__, **asdict(spec.task)},
                "shapes": spec.shapes,
                "inputs": {slot: [_save(f, draft) for f in fs] for slot, fs in self.inputs.slots.items()},
                "origin": self.origin,
            }
            write_json(draft / "model.json", record)
            packed = safetensors.torch.save({key: value.cpu().contiguous() for key, value in tensors.items()})
            (draft / "model.safetensors").write_bytes(packed)

    @classmethod
    def load(cls, folder: Path) -> Self:
        record = read_json(folder / "model.json")
        try:
            check_format(record, folder)
            tensors = safetensors.torch.load_file(folder / "model.safetensors")
            state: dict[str, dict[str, Tensor]] = {"model": {}, "inputs": {}}
            for key, value in tensors.items():
                owner, _, name = key.partition(".")
                state[owner][name] = value
            spec = Spec(record["shapes"], TASKS[record["task"].pop("name")](**record["task"]))
            with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random numbers alone
                model = registry.models.load(record["model"])(spec, **record["options"])
            model.load_state_dict(state["model"])
            slots = {slot: [_load(entry, folder) for entry in es] for slot, es in record["inputs"].items()}
            return cls(record["model"], record["options"], model, Inputs(slots, state["inputs"]), record["origin"])
        except (KeyError, TypeError, RuntimeError, OSError, safetensors.SafetensorError) as error:
            cause = " ".join(str(error).split())[:200]
            raise EmotionError(f"The model in {folder} is damaged or incomplete: {cause}") from error


def check_format(record: dict[str, Any], folder: Path) -> None:
    newer = f"{folder} has format version {record['format']}, and this release reads {FORMAT}. Upgrade emotion."
    require(record["format"] == FORMAT, newer)


def _save(feature: Feature, folder: Path) -> dict[str, Any]:
    name = registry.features.name_of(type(feature))
    return {"feature": name, "version": feature.version, "options": feature.save(folder)}


def _load(entry: dict[str, Any], folder: Path) -> Feature:
    name, version = entry["feature"], entry["version"]
    feature_class = registry.features.load(name)
    require(version == feature_class.version, f"{folder} needs version {version} of the feature {name}.")
    return feature_class.load(entry["options"], folder)
