"""What a model is asked to do. A task supplies the loss, scores and baselines, so the runner never asks which."""

from emotion.tasks.base import Task
from emotion.tasks.classification import Classification

TASKS: dict[str, type[Task]] = {task.__name__: task for task in [Classification]}
