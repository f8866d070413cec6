import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import emotion
from emotion import cli

QUICK = {"train.epochs": 3}


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EMOTION_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("EMOTION_TEST_DATA"):
        pytest.skip("EMOTION_TEST_DATA is not set")
    return Path(os.environ["EMOTION_TEST_DATA"])


@pytest.fixture(scope="session")
def demo():
    return emotion.read_corpus("demo").utterances


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    return emotion.fit("restcn_fda", folds=2, options={"train.epochs": 15}, out=tmp_path_factory.mktemp("run"))


@pytest.fixture
def command(monkeypatch, capsys):
    """Run the command line in this process, giving its status, stdout and stderr."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["emotion", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code or 0, *capsys.readouterr()

    return run


def in_new_process(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, check=True).stdout


def write_noise(path, seed=0, seconds=0.3, rate=16000, **settings):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.random.default_rng(seed).normal(0, 0.1, round(seconds * rate)), rate, **settings)
    return path


def write_manifest(path, utterances, columns=("audio", "label", "speaker")):
    rows = [columns, *([getattr(u, column) for column in columns] for u in utterances)]
    Path(path).write_text("".join(",".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return Path(path)


def weights(run, fold=0):
    return (run.path / f"fold-{fold}/model/model.safetensors").read_bytes()
