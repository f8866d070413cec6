"""What a model is asked to do. A task supplies the loss, scores and baselines, so the runner never asks which."""

from emotion.tasks.base import Task
from emotion.tasks.classification import Classification
from emotion.tasks.conversion import Conversion

TASKS: dict[str, type[Task]] = {"Classification": Classification, "Conversion": Conversion}
