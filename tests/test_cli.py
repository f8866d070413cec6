import csv
import io
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import write_manifest

from emotion import Run
from emotion.cli import expanded


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["fit", "--help"]])
def test_help_and_list_import_no_torch(arguments):
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "emotion", *arguments], capture_output=True)
    assert done.returncode == 0 and done.stdout
    assert b" typer" in done.stderr and b" torch" not in done.stderr and b" numpy" not in done.stderr


def test_fit_prints_a_table_and_no_chatter():
    arguments = ["fit", "model=restcn_fda", "--folds", "2", "--train.epochs=2", "--train.lr", "0.01", "--jobs=1"]
    done = subprocess.run([sys.executable, "-m", "emotion", *arguments], capture_output=True, text=True, check=True)
    for words in ("UA", "linear baseline", "never heard in training", "SYNTHETIC", "--data emodb"):
        assert words in done.stdout
    assert all(line.startswith(("fold-", "Reading", "Extracting")) for line in done.stderr.splitlines())
    (run,) = Path("runs").glob("restcn_fda-demo-*")
    assert "lr: 0.01" in (run / "config.yaml").read_text()


def test_the_program_ends_with_its_status_after_all_output_and_exit_handlers(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    script = "import atexit, sys; from emotion import __main__, cli; "
    script += "cli.main = lambda: (atexit.register(print, 'last'), print('first'), sys.exit(3)); __main__.run()"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (3, ["first", "last"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit", "--model"),
        ("fit --model restcn", "restcn_fda"),
        ("fit --model restcn_fda train.epoch=1", "train.epochs"),
        ("fit --model restcn_fda --slpit random", "split"),
        ("fit --model restcn_fda --split speakers", "'speaker'"),
        ("fit --model restcn_fda --data nowhere", "nowhere"),
        ("fit --model restcn_fda --data .", "sub-folder"),
        ("fit --model restcn_fda --data wrong.csv", "data.columns.audio"),
        ("fit --model restcn_fda --data wrong.csv data.columns.audio=clip", "clip"),
        ("fit --model restcn_fda --config none.yaml", "none.yaml"),
        ("fit --model restcn_fda --precision 12", "12"),
        ("fit --model bi_mgan --out run trainer.gradient_clip_val=1", "gradient clipping"),
        ("predict nowhere a.wav", "nowhere"),
    ],
)
def test_mistakes_get_status_2_and_one_line(command, arguments, cause):
    Path("wrong.csv").write_text("sound,label\na.wav,sad\n")
    status, out, err = command(*arguments.split())
    assert (status, out) == (2, "")
    assert err.splitlines()[-1].startswith("error: ") and cause in err.splitlines()[-1]
    assert not Path("runs").exists()


def test_predict_formats(command, demo_run, demo):
    files = [demo[0].audio, demo[-1].audio]
    as_json = json.loads(command("predict", demo_run.path, *files, "--format", "json")[1])
    as_csv = list(csv.DictReader(io.StringIO(command("predict", demo_run.path, *files, "--format", "csv")[1])))
    as_table = command("predict", demo_run.path, *files)[1].splitlines()
    for file, record, row, line in zip(files, as_json, as_csv, as_table, strict=True):
        assert record["file"] == row["file"] == str(file)
        assert record["label"] == row["label"] == line.split()[0]
        assert record["probabilities"]["sad"] == float(row["p_sad"])
        assert record["synthetic"] and row["synthetic"] and "synthetic" in line


def test_one_bad_file_does_not_stop_the_rest(command, demo_run, demo):
    Path("bad.wav").write_text("words")
    status, out, err = command("predict", demo_run.path, "bad.wav", demo[0].audio, "--format", "json")
    assert (status, len(json.loads(out))) == (1, 1) and "bad.wav" in err
    assert command("predict", demo_run.path, "bad.wav")[0] == 2


def test_labels_stay_text(command, demo):
    names = {"angry": "=1+1", "happy": "[red]<script>", "neutral": "007", "sad": "\x1b[2J"}
    manifest = write_manifest("a.csv", [replace(u, label=names[u.label]) for u in demo])
    command("fit", "--model", "restcn_fda", "--data", manifest, "--folds", 2, "--out", "run", "train.epochs=15")
    assert ",=1+1" not in Path("run/predictions.csv").read_text()
    assert set(Run("run").predictions.label) == set(names.values())
    table = command("predict", "run", demo[0].audio.parent)[1]
    assert "[red]<script>" in table and r"\x1b[2J" in table and "\x1b" not in table


def test_wildcards_are_expanded_for_windows():
    for name in ("b [1].wav", "a.wav"):
        Path(name).touch()
    words = ["*.wav", "b [1].*", "none*", "data.labels=[a]"]
    assert expanded(words) == ["a.wav", "b [1].wav", "b [1].wav", "none*", "data.labels=[a]"]
