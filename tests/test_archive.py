"""`predict --out`."""

import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen

import numpy as np
import pandas as pd
import psutil
import pytest
from helpers import cli_process, finished, probabilities

import emotion
from emotion.archive.worker import Worker


def archive(demo, count):
    Path("clips").mkdir()
    for number in range(count):
        os.link(demo[number % len(demo)].audio, f"clips/{number:04}.wav")
    return [f"clips/{number:04}.wav" for number in range(count)]


def until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def lines_in(name):
    return Path(name).read_bytes().count(b"\n") if Path(name).exists() else 0


@pytest.mark.parametrize("out", ["a.csv", "a.parquet"])
def test_failed_files_are_recorded_and_tried_again(out, exported, demo, command, monkeypatch):
    files, read = archive(demo, 5), pd.read_csv if out.endswith("csv") else pd.read_parquet
    Path("clips/bad.wav").write_text("no sound")
    status, printed, err = command("predict", exported, "clips", files[0], "--out", out)
    assert (status, printed) == (1, f"{out}\n") and "bad.wav" in err
    assert read(out).file.tolist() == files and pd.read_csv(f"{out}.failed.csv").file.tolist() == ["clips/bad.wav"]
    np.testing.assert_array_almost_equal(
        read(out).filter(like="p_"), probabilities(emotion.load(exported).predict(files))
    )

    Path(files[1]).unlink()
    for name in (files[1], "clips/bad.wav"):
        shutil.copy(demo[20].audio, name)
    asked, answer = [], Worker.__call__
    monkeypatch.setattr(Worker, "__call__", lambda self, inputs: asked.extend(inputs) or answer(self, inputs))
    assert command("predict", exported, "clips", files[0], "--out", out)[0] == 0
    assert [u.id for u, _ in asked] == [files[1], "clips/bad.wav"] and not Path(f"{out}.failed.csv").exists()
    assert read(out).file.tolist() == [*files, "clips/bad.wav"] and read(out).p_sad[1] == read(out).p_sad[5]


def test_a_killed_job_answers_each_file_once(exported, demo):
    files = archive(demo, 500)
    process = cli_process("predict", exported, "clips", "--out=a.csv", "--timeline")
    until(lambda: lines_in("a.csv") > 1 and lines_in("a.csv.journal") > 20)
    process.kill(), process.communicate()
    assert lines_in("a.csv") < 500
    with Path("a.csv.journal").open("a") as journal:
        journal.write('["clips/0499.wav", "cut sho')
    assert emotion.predict_into("a.csv", "clips", exported, timeline=True) == (500, [])
    assert pd.read_csv("a.csv").file.tolist() == files and lines_in("a.csv.journal") == 501


def test_nothing_of_a_user_or_of_another_job_is_replaced(exported, demo, command):
    archive(demo, 2)
    for name, out in {"mine.csv": "mine.csv", "b.csv.journal": "b.csv"}.items():
        Path(name).write_text("mine")
        assert command("predict", exported, "clips", "--out", out, "--overwrite")[0] == 2
        assert Path(name).read_text() == "mine"
    command("predict", exported, "clips", "--out=a.csv")
    status, _, err = command("predict", exported, "clips", "--out=a.csv", "--labels=sad,happy")
    assert status == 2 and "--overwrite" in err and "p_angry" in pd.read_csv("a.csv")
    assert command("predict", exported, "clips", "--out=a.csv", "--labels=sad,happy", "--overwrite")[0] == 0
    assert "p_angry" not in pd.read_csv("a.csv")


CLUSTER = """
import sys
from ray.cluster_utils import Cluster

node = {"num_cpus": 1, "object_store_memory": 10**8}
cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
cluster.add_node(**node)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


def test_a_cluster_of_two_nodes_outlives_a_worker(exported, demo, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on Linux too, this keeps Ray to the loopback address
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or other tests would starve its workers
    files = archive(demo, 640)
    # It has a process of its own, since one that imports Ray can no longer fork its folds.
    with Popen([sys.executable, "-c", CLUSTER], stdin=PIPE, stdout=PIPE, text=True) as cluster:
        address = cluster.stdout.readline().strip()
        process = cli_process("predict", exported, "clips", "--out=a.parquet", "--ray", address)
        until(lambda: lines_in("a.parquet.journal") > 1 or process.poll() is not None)
        workers = []
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                workers += [child] if "RemoteWorker" in " ".join(child.cmdline()) else []
        assert len({worker.ppid() for worker in workers}) == 2 and lines_in("a.parquet.journal") < 600
        workers[0].kill()
        finished(process)
    table = pd.read_parquet("a.parquet")
    assert table.file.tolist() == files and table.p_sad[0] == table.p_sad[192] != table.p_sad[1]
