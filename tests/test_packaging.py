import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import httpx
import pytest
from helpers import in_new_process, serving

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    in_new_process("-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_the_main_job_runs_from_a_wheel(wheel, demo):
    in_new_process("-m", "pip", "install", "--no-deps", "--target", "site", wheel)
    assert Path("site/emotion/py.typed").is_file()
    assert Path("site/emotion/saving/ready_model/model.safetensors").is_file()
    script = "import emotion, sys; run = emotion.fit('restcn_fda', folds=2, options=['train.epochs=1']); "
    script += "print(emotion.__file__, len(run.predict(sys.argv[1])))"
    environment = os.environ | {"PYTHONPATH": "site"}
    done = subprocess.run(
        [sys.executable, "-c", script, demo[0].audio], env=environment, capture_output=True, text=True
    )
    assert done.stdout.split() == [str(Path("site/emotion/__init__.py").absolute()), "1"], done.stderr


def test_the_light_install_predicts_and_serves(wheel, exported, demo):
    light = ROOT / "requirements-light.txt"
    full = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert set(light.read_text().splitlines()[1:]) < set(full)

    venv.create("light")
    python = shutil.which("python", path=sysconfig.get_path("scripts", "venv", {"base": Path("light").absolute()}))
    install = ["-m", "pip", "--python", python, "install", "--no-compile"]
    in_new_process(*install, "--requirement", light)
    in_new_process(*install, "--no-deps", wheel, next(name for name in full if name.startswith("silero")))
    packages = next(Path("light").rglob("site-packages"))
    assert 100e6 < sum(file.lstat().st_size for file in packages.rglob("*")) < 400e6

    def run(*words):
        return subprocess.run([python, "-m", "emotion", *words], capture_output=True, text=True)

    assert run("predict", exported, demo[0].audio).stdout.startswith("angry")
    refused = run("fit", "--model=restcn_fda")
    assert refused.returncode == 2 and "full install" in refused.stderr
    with serving(exported, python=python) as address, httpx.Client(base_url=address, trust_env=False) as client:
        assert client.post("/predict", content=demo[0].audio.read_bytes()).json()[0]["label"] == "angry"
        assert client.get("/page.js").is_success
