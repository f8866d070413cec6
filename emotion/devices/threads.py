"""Running torch on many small inputs, a thread to a core, with the process's own settings left as they are."""

import threading
from collections.abc import Callable, Iterable, Iterator

import torch

from emotion.errors import EmotionError
from emotion.runtime.threads import in_threads

_default_lock = threading.Lock()


def on_all_cores[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result | EmotionError]:
    """Yield each item's result or error in order, without gradients."""
    with _default_lock:
        cores = torch.get_num_threads()
    return in_threads(torch.no_grad()(work), items, cores, _use_one_core)


def _use_one_core() -> None:
    """Limit this thread alone. torch also makes a limit the default of new threads, so a spare thread resets that."""
    with _default_lock:
        default = torch.get_num_threads()
        torch.set_num_threads(1)
        spare = threading.Thread(target=torch.set_num_threads, args=(default,))
        spare.start()
        spare.join()
