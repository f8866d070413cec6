"""What a model is asked to do. A task supplies the loss, scores and baselines, so the runner never asks which."""

from typing import Any

from emotion.tasks.base import Task
from emotion.tasks.classification import Classification
from emotion.tasks.conversion import Conversion
from emotion.tasks.regression import Regression

TASKS: dict[str, type[Task]] = {task.__name__: task for task in (Classification, Regression, Conversion)}


def load_task(record: dict[str, Any]) -> Task:
    return TASKS[record["name"]](**{key: value for key, value in record.items() if key != "name"})
