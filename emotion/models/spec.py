"""What a model is built from."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

from emotion import registry
from emotion.errors import require
from emotion.features.padding import Shape
from emotion.features.preprocessor import Preprocessor
from emotion.tasks import Task


class Recipe(NamedTuple):
    name: str  # in the registry of features
    options: dict[str, Any]


@dataclass(frozen=True)
class Spec:
    """It describes a model's inputs and its task, in plain values that JSON can hold."""

    shapes: dict[str, Shape]
    task: Task
    features: dict[str, list[Recipe]]
    only_scaled: bool = True  # False after PCA or enrolment

    @classmethod
    def of(cls, preprocessor: Preprocessor, task: Task) -> Self:
        features = {
            slot: [Recipe(feature.registered_name, asdict(feature)) for feature in features]
            for slot, features in preprocessor.slots.items()
        }
        return cls(preprocessor.shapes, task, features, preprocessor.only_scales)

    def is_sequence(self, slot: str) -> bool:
        return self.shapes[slot][0] is None

    def sole_feature(self, slot: str, name: str, purpose: str) -> Any:
        """Build the slot's feature anew, for a model that goes on with that feature's own network."""
        is_alone = [recipe.name for recipe in self.features[slot]] == [name]
        require(is_alone and self.only_scaled, f"{purpose} takes {name} alone, with no data.pca or data.enroll.")
        return registry.features.load(name)(**self.features[slot][0].options)
