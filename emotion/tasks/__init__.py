"""What a model is asked to do. A task supplies all that differs between those, so nobody asks which it has."""

from emotion.tasks.base import Task, load_task
from emotion.tasks.classification import Classification
from emotion.tasks.conversion import Conversion
from emotion.tasks.regression import Regression

__all__ = ["Classification", "Conversion", "Regression", "Task", "load_task"]
