"""For the tests of the package and of the plugins alike."""

import gc
import os

import pytest

os.environ["WANDB_MODE"] = "offline"
os.environ["OMP_NUM_THREADS"] = "1"  # each worker has a core, and a seed repeats exactly with the same threads

pytest_plugins = ["helpers"]


def pytest_sessionfinish():
    gc.unfreeze()  # commands that ran in this process froze it, and Triton would report that as leaks


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EMOTION_CACHE", str(shared / "cache"))
        yield


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
