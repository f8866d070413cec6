import os
import subprocess
import sys
from pathlib import Path

from helpers import in_new_process


def test_the_main_job_runs_from_a_wheel(demo):
    in_new_process("-m", "pip", "install", "--no-deps", "--target", "site", Path(__file__).parents[1])
    assert Path("site/emotion/py.typed").is_file()
    script = "import emotion, sys; run = emotion.fit('restcn_fda', folds=2, options=['train.epochs=1']); "
    script += "print(emotion.__file__, len(run.predict(sys.argv[1])))"
    environment = os.environ | {"PYTHONPATH": "site"}
    done = subprocess.run(
        [sys.executable, "-c", script, demo[0].audio], env=environment, capture_output=True, text=True
    )
    assert done.stdout.split() == [str(Path("site/emotion/__init__.py").absolute()), "1"], done.stderr
