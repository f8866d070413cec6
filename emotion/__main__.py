"""The `emotion` program."""

import atexit
import os
import sys


def run() -> None:
    """Run a command, and end without taking the interpreter apart, which is slow and makes Triton report leaks."""
    status = None

    @atexit.register  # before any library's, so that it runs after them all
    def leave() -> None:
        if isinstance(status, int):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)

    from emotion.cli import main

    try:
        main()
    except SystemExit as end:
        status = end.code or 0
        raise


if __name__ == "__main__":
    run()
