"""Write docs/api.md from the docstrings of the public names: python tools/api.py"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import emotion

PAGE = Path(__file__).parents[1] / "docs/api.md"
OPENING = """# Python API

Every name here is an attribute of the package, as in `emotion.fit`. [Prediction](prediction.md#python) has an example
to start from. `python tools/api.py` writes this page from the docstrings, so `help()` gives the same text."""
SECTIONS = {
    "Training and scoring": "fit Run evaluate compare sweep learning_curve",
    "Prediction": "load Predictor Live shares suggest predict_into export",
    "Data": "read_corpus inspect extract load_audio Corpus Utterance DataOptions",
    "With a Trainer of your own": "configure DataModule",
    "For plugins": "Model Multimodal Spec Feature AudioFeature Reader Task Classification Regression "
    "frame_mask frame_values masked_mean reversed_in_time",
    "Errors": "EmotionError",
}
WITH_MEMBERS = ("Run", "Predictor", "Live", "Model", "Feature", "AudioFeature", "Reader")
# The server and the archive job call these, and they may change.
INTERNAL = {f"Predictor.{name}" for name in ("outcomes", "reading", "answer", "gather", "enrolled", "wholes")}


def page() -> str:
    blocks = [OPENING]
    for title, names in SECTIONS.items():
        blocks.append(f"## {title}")
        for name in names.split():
            blocks += _entry(name, getattr(emotion, name))
    return "\n\n".join(blocks) + "\n"


def _entry(name: str, value: Any) -> Iterator[str]:
    yield f"### {name}"
    if inspect.isfunction(value):
        yield f"`emotion.{name}{_signature(value)}`"
    yield _markdown(value)
    if name not in WITH_MEMBERS:
        return
    for key, member in vars(value).items():
        is_method_or_property = hasattr(member, "__get__")
        is_public = not key.startswith("_") and f"{name}.{key}" not in INTERNAL
        if not (is_public and is_method_or_property and member.__doc__):
            continue
        bound = getattr(value, key)
        yield f"**`{name}.{key}{_signature(bound) if callable(bound) else ''}`**"
        yield _markdown(member)


def _signature(function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    plain = [parameter.replace(annotation=parameter.empty) for parameter in parameters if parameter.name != "self"]
    return re.sub(r"<function .*?>", "...", str(inspect.Signature(plain)))


def _markdown(value: Any) -> str:
    """Turn a docstring's Args into a list."""
    text, _, arguments = inspect.cleandoc(value.__doc__).partition("\nArgs:\n")
    joined = re.sub(r"\n {8}", " ", arguments)
    bullets = re.sub(r"(?m)^ {4}(\w+):", r"- `\1`:", joined)
    return f"{text}\n{bullets}".strip()


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
