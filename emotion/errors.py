"""The one error type for whatever a user can fix, and the usual ways to word it."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class EmotionError(Exception):
    """A problem with the input or the options. The message names the cause."""


class Absent(EmotionError):
    """An utterance lacks a modality, as a video without sound does. Some models can answer all the same."""


class NotGiven(Absent):
    """The utterance names no file or text of that kind."""


class NoSpeech(Absent):
    """The audio is readable, and nobody speaks in it."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise EmotionError(message)


def raise_it(error: EmotionError) -> None:
    """Handle a bad input where the caller has named no other way."""
    raise error


def unknown(kind: str, name: str, known: Iterable[str]) -> EmotionError:
    """Make the error for a name that does not exist, with the nearest one that does."""
    choices = sorted(known)
    nearest = get_close_matches(name.lower(), choices, n=1)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {some(choices, 20)}."
    return EmotionError(f"Unknown {kind} '{name}'. {hint}")


def some(names: Sequence[str], limit: int = 5) -> str:
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def refuse(heading: str, problems: Sequence[str], limit: int = 100) -> None:
    """Raise all problems at once, so that one pass over the input mends them."""
    if problems:
        more = [f"and {len(problems) - limit} more"] if len(problems) > limit else []
        raise EmotionError("\n  ".join([heading, *problems[:limit], *more]))
