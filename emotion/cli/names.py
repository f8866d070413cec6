"""`emotion list`."""

from typing import Annotated, Literal

from typer import Argument

from emotion import registry


def list_names(kind: Annotated[Literal["models", "features", "corpora"] | None, Argument()] = None) -> None:
    """Show the models, features and corpora, and who provides each."""
    for name in [kind] if kind else ["models", "features", "corpora"]:
        print(f"{name}:")
        entries = [(key, entry) for key, providers in getattr(registry, name).entries.items() for entry in providers]
        width = max(len(entry.package) for _, entry in entries)
        for key, entry in entries:
            print(f"  {key:<21} {entry.package:<{width}}  {entry.summary}")
