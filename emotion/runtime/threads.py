"""Work on many inputs at once, where a bad one harms no other."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice

from emotion.errors import EmotionError

AHEAD = 4  # items for each thread that are started before their result is asked for


def core_count() -> int:
    """Count the cores that this process may use."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(allowed, int(wanted))) if wanted.isdigit() else allowed


def attempt[Item, Result](work: Callable[[Item], Result], item: Item) -> Result | EmotionError:
    """Return the result, or the error that a user can fix."""
    try:
        return work(item)
    except EmotionError as error:
        return error.with_traceback(None)
    except OSError as error:
        return EmotionError(error.strerror or str(error))


def in_threads[Item, Result](
    work: Callable[[Item], Result],
    items: Iterable[Item],
    count: int | None = None,
    initializer: Callable[[], object] | None = None,
) -> Iterator[Result | EmotionError]:
    """Yield each item's result or error in order, from a thread for each core."""
    count = count or core_count()
    rest = iter(items)
    first_two = list(islice(rest, 2))
    if count == 1 or len(first_two) < 2:
        yield from map(partial(attempt, work), chain(first_two, rest))
        return
    pool = ThreadPoolExecutor(count, initializer=initializer)
    pending: deque[Future[Result | EmotionError]] = deque()
    try:
        for item in chain(first_two, rest):
            pending.append(pool.submit(attempt, work, item))
            if len(pending) > AHEAD * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_background[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Yield the items, each of which is made in another thread while the one before it is in use."""
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(lambda: list(islice(items, 1)))
        while made := following.result():
            following = pool.submit(lambda: list(islice(items, 1)))
            yield made[0]


def one_ahead[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield each item's result while another thread works on the next. The items are drawn in this thread."""
    with ThreadPoolExecutor(1) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 1:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
