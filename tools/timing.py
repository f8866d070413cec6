"""The time and peak memory of a whole process."""

import os
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from results import Row


class Timing(NamedTuple):
    seconds: float
    gigabytes: float  # the peak over the process and its children, with shared pages counted once
    output: str

    def cells(self, prefix: str = "") -> Row:
        return {
            f"{prefix}seconds": round(self.seconds, 2 if self.seconds < 1 else 1),
            f"{prefix}GB": round(self.gigabytes, 1),
        }


@dataclass
class Stopwatch:
    scratch: Path

    def __call__(self, *command: object, cache: str | None = None, cores: int | None = None) -> Timing:
        """With an empty feature cache, unless one is named."""
        folder = self.scratch / cache if cache else tempfile.mkdtemp(dir=self.scratch)
        with tempfile.TemporaryFile("w+") as log:
            started, peak = time.perf_counter(), 0
            process = psutil.Popen(
                list(map(str, command)),
                stdout=log,
                stderr=log,
                cwd=self.scratch,
                env=os.environ | {"EMOTION_CACHE": str(folder)},
            )
            if cores:
                process.cpu_affinity(process.cpu_affinity()[:cores])
            while process.poll() is None:
                with suppress(psutil.Error):
                    memory = [p.memory_full_info() for p in (process, *process.children(recursive=True))]
                    peak = max(peak, sum(getattr(m, "pss", m.rss) for m in memory))
                for _ in range(100 if time.perf_counter() - started > 2 else 5):  # a short process is watched closely
                    if process.poll() is None:
                        time.sleep(0.005)
            seconds = time.perf_counter() - started
            log.seek(0)
            if process.returncode:
                sys.exit(log.read())
            return Timing(seconds, peak / 1e9, log.read())

    def emotion(self, *arguments: object, **settings: Any) -> Timing:
        return self(sys.executable, "-m", "emotion", *arguments, **settings)
