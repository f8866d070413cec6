"""`emotion cache`."""

from typing import Annotated

from typer import Option


def cache(
    clear: Annotated[bool, Option("--clear", help="Delete the features, corpora and models.")] = False,
) -> None:
    """Show where the cache is, and its size."""
    from emotion.runtime.progress import notify
    from emotion.storage import cache

    for folder in cache.clear() if clear else []:
        notify(f"Kept {folder}: it holds files that emotion cannot show to be its own.")
    print(cache.root())
    for part in cache.PARTS:
        print(f"  {part:<10}{cache.size(part) / 1e6:>10,.1f} MB")
