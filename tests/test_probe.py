import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import QUICK, build, probabilities, tiny_encoder, weights, write_manifest
from sklearn.kernel_ridge import KernelRidge

import emotion
from emotion import EmotionError
from emotion.models.probing import Problem, held_out, solve_ridge
from emotion.tasks import Classification


def probe(encoders, data=None, *options, **flags):
    return emotion.fit("speech_probe", data, options=[f"model.encoders=[{encoders}]", *options], **{"folds": 2} | flags)


def test_held_out_outputs_equal_a_fit_for_each_fold():
    torch.manual_seed(0)
    x, y, row_weights, folds = torch.randn(40, 6), torch.randn(40, 2), torch.rand(40) + 0.5, torch.arange(40) % 4
    gram = x @ x.T
    outputs = held_out(gram, y, row_weights, folds, 2.0)
    for fold in range(4):
        out = folds == fold
        reference = KernelRidge(alpha=2, kernel="precomputed").fit(gram[~out][:, ~out] + 1, y[~out], row_weights[~out])
        np.testing.assert_allclose(outputs[out], reference.predict(gram[out][:, ~out] + 1), atol=1e-4)


@pytest.mark.parametrize("layer", [0, 10])
def test_the_head_finds_the_layers_that_matter(layer):
    torch.manual_seed(0)
    truth, x = torch.arange(300) % 3, torch.randn(300, 11, 30)
    x[:, layer] += torch.randn(3, 30)[truth] / 2
    task = Classification(list("abc"), [1.0] * 3)
    head = solve_ridge(Problem([x], {"target": truth}, [str(n // 30) for n in range(300)], task), 0, None)
    used = head.weight.view(3, 11, 30).any(dim=(0, 2))
    assert used[layer] and not used[10 - layer]


def test_its_own_validation_scores_random_labels_at_chance(tiny_whisper, demo):
    labels = np.random.default_rng(0).permutation([u.label for u in demo])
    shuffled = [replace(u, label=label) for u, label in zip(demo, labels, strict=True)]
    run = probe(tiny_whisper, write_manifest("a.csv", shuffled), split="none")
    assert 0.15 < run.summary["validation"]["ua"] < 0.35


def test_a_frozen_probe_ends_with_one_model_of_every_clip(tiny_whisper, demo):
    run = probe(tiny_whisper, None, "data.augment=[]")
    assert not any(fold["validation"] for fold in run.folds)
    origin = emotion.load(run).info.origin
    assert len(origin.peaks) == len(demo) > len(emotion.load(run.path / "fold-0").info.origin.peaks)
    assert run.predict(demo[0].audio) == emotion.load(run.path / "final").predict(demo[0].audio)
    alone = probe(tiny_whisper, None, "data.augment=[]", split="none")
    assert not alone.scores and not list(alone.path.glob("fold-*"))
    assert len(emotion.load(alone).info.origin.peaks) == len(demo)


def test_test_labels_change_no_weight(tiny_whisper, demo):
    first = probe(tiny_whisper, write_manifest("a.csv", demo))
    tested = set(first.predictions.query("fold == 0").id)
    second = probe(
        tiny_whisper, write_manifest("b.csv", [replace(u, label="sad") if u.id in tested else u for u in demo])
    )
    assert weights(first) == weights(second)


def test_a_run_carries_encoders_from_folders(demo):
    tiny_encoder("one", "Whisper"), tiny_encoder("two", "Hubert")
    run = probe(f"{Path('one').absolute()},two")
    before = probabilities(run.predict(demo[0].audio))
    shutil.rmtree("one"), shutil.rmtree("two"), shutil.move(run.path, "moved")
    np.testing.assert_array_equal(probabilities(emotion.load("moved").predict(demo[0].audio)), before)
    assert str(Path.cwd()) not in Path("moved/fold-0/model/model.json").read_text()
    copies = list(Path("moved").glob("**/encoder-*/model.safetensors"))
    assert len({file.stat().st_ino for file in copies}) == 2 < len(copies)  # each encoder is stored once
    alone = emotion.load("moved/fold-0").predict(demo[0].audio)
    shutil.move("moved/fold-0/model", "alone"), shutil.rmtree("moved")
    assert emotion.load("alone").predict(demo[0].audio) == alone


def test_other_encoders_replace_those_of_a_runs_config(tiny_whisper):
    Path("c.yaml").write_text(emotion.configure("speech_probe").to_yaml())
    assert emotion.configure(config="c.yaml", options=["model.encoders=[a]"]).inputs == {"x": ["speech_encoder:a"]}


@pytest.mark.parametrize(("family", "method"), [("Whisper", "top"), ("Whisper", "lora"), ("WavLM", "lora")])
def test_fine_tuning_saves_only_what_changed(family, method, demo):
    stock = tiny_encoder("encoder", family)
    run = probe("encoder", None, f"model.finetune={method}", "features.speech_frames.top_layers=1", "train.epochs=2")
    tuned = {k: v for k, v in safetensors.torch.load(weights(run)).items() if k.startswith("model.tops")}
    layer = 2 if family == "Whisper" else 1
    assert tuned and all(f"layers.{layer}." in name and ("lora" in name) == (method == "lora") for name in tuned)
    if method == "top":
        assert not torch.equal(tuned["model.tops.x.encoder.layers.2.fc1.weight"], stock.encoder.layers[2].fc1.weight)
    else:
        assert all(value.any() for value in tuned.values())  # half of them start at zero
    assert run.predict(demo[0].audio) == emotion.load(run.path / "fold-0").predict(demo[0].audio)


def test_pca_is_fitted_on_the_training_side(tiny_whisper):
    _, data = build("restcn_fda", f"inputs.x=speech_encoder:{tiny_whisper}", "data.pca=12")
    train, test = (data.batch(data.split(side))["x"] for side in ("train", "test"))
    assert train.shape[1] == 12 and train.mean(0).abs().max() < 1e-3 < test.mean(0).abs().max()
    torch.testing.assert_close(train.T.corrcoef(), torch.eye(12), atol=1e-2, rtol=0)


def test_enrolment(command, demo, demo_run):
    run = emotion.fit("restcn_fda", folds=2, options=QUICK | {"data.enroll": True})
    assert "ENROLMENT" in run.summary["protocol"] and run.summary["enroll"]
    rows, own = run.predictions.query("speaker == 's1'"), [u.audio for u in demo if u.speaker == "s1"]
    fold = emotion.load(run.path / f"fold-{rows.fold.iloc[0]}")
    np.testing.assert_allclose(probabilities(fold.predict(own[:3], enroll=own)), rows.filter(like="p_")[:3], atol=1e-5)
    assert fold.predict(own[0], enroll=own[:5]) != fold.predict(own[0], enroll=own)
    assert command("predict", run.path, own[0], "--enroll", own[1], "--enroll", own[9])[0] == 0
    with pytest.raises(EmotionError, match="--enroll"):
        run.predict(own[0])
    with pytest.raises(EmotionError, match="not fitted with"):
        demo_run.predict(own[0], enroll=own)
    with pytest.raises(EmotionError, match="one speaker"):
        run.predict(own[0], enroll=write_manifest("a.csv", demo))


def test_real_speech(real_data):
    run = probe("openai/whisper-tiny", real_data / "emodb", "data.augment=[]", split="loso")
    assert run.scores["ua"] >= 0.8
    file = run.path / "fold-0/model/model.json"
    assert len(json.loads(file.read_text())["inputs"]["x"][0]["options"]["revision"]) == 40

    clips, answers = sorted(real_data.glob("emodb/wav/*"))[:4], {}
    record = file.read_text()
    for precision in ("32", "bf16"):  # few clips: without the instructions for it, bf16 is very slow
        file.write_text(record.replace('"auto"', f'"{precision}"'))
        answers[precision] = probabilities(emotion.load(file.parent).predict(clips))
    assert 0 < np.abs(answers["32"] - answers["bf16"]).max() < 0.05
