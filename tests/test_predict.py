import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import in_new_process, probabilities

import emotion
from emotion import EmotionError


def test_a_moved_run_gives_each_folds_rows_again_in_a_new_process(demo):
    run = emotion.fit("restcn_fda", folds=2, out="here", options={"train.epochs": 3})
    rows, files = run.predictions, {u.id: str(u.audio) for u in demo}
    shutil.move("here", "there")
    script = "import emotion, json, sys; print(json.dumps([emotion.load(f'there/fold-{k}').predict(files) "
    script += "for k, files in enumerate(json.loads(sys.argv[1]))]))"
    folds = [fold for _, fold in rows.groupby("fold")]
    again = json.loads(in_new_process("-c", script, json.dumps([[files[key] for key in fold.id] for fold in folds])))
    for fold, predictions in zip(folds, again, strict=True):
        assert [prediction["label"] for prediction in predictions] == list(fold.prediction)
        np.testing.assert_allclose(probabilities(predictions), fold.filter(like="p_"), atol=1e-6)
    assert '"/' not in Path("there/fold-0/model/model.json").read_text()


def test_a_run_averages_its_folds(demo_run, demo):
    folds = [probabilities(emotion.load(demo_run.path / f"fold-{k}").predict(demo[0].audio)) for k in (0, 1)]
    np.testing.assert_allclose(probabilities(demo_run.predict(demo[0].audio)), np.mean(folds, axis=0), atol=1e-6)


def test_a_clip_is_the_same_alone_in_a_batch_and_as_an_array(demo_run, demo):
    model = emotion.load(demo_run)
    together = probabilities(model.predict(demo[0].audio.parent))
    for row in (0, 77, 191):
        for alone in (model.predict(str(demo[row].audio)), model.predict(*soundfile.read(demo[row].audio))):
            np.testing.assert_allclose(probabilities(alone)[0], together[row], atol=1e-5)
            assert alone[0]["synthetic"]


def test_bad_input_raises_or_is_handed_over(demo_run, demo):
    errors = []
    assert len(demo_run.predict(["absent.wav", demo[0].audio], on_error=errors.append)) == len(errors) == 1
    with pytest.raises(EmotionError, match=r"absent\.wav"):
        demo_run.predict("absent.wav")
    with pytest.raises(EmotionError, match="sample rate"):
        demo_run.predict(np.ones(999))
    samples = emotion.load_audio(demo[0])
    for array, rate in ((samples, 16), ((samples * 32768).astype("int32"), 16000)):
        with pytest.raises(EmotionError, match=r"Hz|int16"):
            demo_run.predict(array, rate)
    Path("a.csv").write_text(f"audio\nabsent.wav\n{demo[0].audio}\n")
    assert len(demo_run.predict("a.csv", on_error=errors.append)) == 1 and "a.csv, row 2" in str(errors[-1])
    with pytest.raises(EmotionError, match=r"data\.noise would do nothing"):
        demo_run.predict(demo[0].audio, options=["data.noise=white"])


def test_newer_and_damaged_models_are_refused(demo_run):
    folder = shutil.copytree(demo_run.path / "fold-0/model", Path("model"))
    (folder / "model.safetensors").write_bytes(b"short")
    with pytest.raises(EmotionError, match="damaged"):
        emotion.load(folder)
    (folder / "model.json").write_text('{"format": 99}')
    with pytest.raises(EmotionError, match="format version 99"):
        emotion.load(folder)
