"""Raters' votes, doubtful labels, what to label next, and why a label was given."""

import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from helpers import CHROMIUM, QUICK, build, chromium, other_takes, probabilities, write_manifest

import emotion
from emotion.corpora.votes import rater_agreement
from emotion.inference.explaining import silenced
from emotion.utterance import Utterance

VOTES = [{"angry": 1, "sad": 2}, {"angry": 3}]


@pytest.mark.parametrize(
    ("manifest", "votes"),
    [
        ("audio,rater,label {a},x,sad {a},y,Angry {a},z,sad {b},x,angry {b},y,angry {b},z,angry", ""),
        ("audio;Angry;Sad {a};1;2 {b};3;", ""),
        ("audio,label,votes_angry,votes_sad {a},angry,1,2 {b},angry,3,0", ""),
        (
            "audio,label {a},angry {b},sad",
            "file,emotion {a},sadness {a},anger {a},sadness {b},anger {b},anger {b},anger",
        ),
        ("audio {a} {b}", "id,angry,sad s1-angry-1,1,2 s1-angry-2,3,0"),
        (
            "audio,label {a},angry {b},sad",
            ",A,D,F,H,N,S,fileName,emoVote 100001,1,0,0,0,0,2,s1-angry-1,S 100002,3,0,0,0,0,0,s1-angry-2,A"
            " 200001,0,9,0,0,0,0,s1-angry-1,D",
        ),
    ],
)
def test_votes_are_read_in_each_form(manifest, votes, demo):
    for name, text in {"a.csv": manifest, "votes.csv": votes}.items():
        Path(name).write_text("\n".join(text.split()).format(a=demo[0].audio, b=demo[1].audio))
    options = emotion.DataOptions("a.csv", votes="votes.csv" if votes else None)
    utterances = emotion.read_corpus(options).utterances
    assert [(u.label, u.votes) for u in utterances] == list(zip(["sad", "angry"], VOTES, strict=True))


def test_merged_votes_can_change_the_majority(demo):
    Path("a.csv").write_text(f"audio,angry,sad,bored\n{demo[0].audio},3,2,2\n{demo[1].audio},0,1,0")
    first, _ = emotion.read_corpus(emotion.DataOptions("a.csv", merge={"sad": "bored"})).utterances
    assert (first.label, first.votes) == ("bored", {"angry": 3, "bored": 4})


def test_each_rater_is_scored_against_the_others():
    # In the first clip the dissenter is wrong, and each of the others meets a tie.
    agreement = rater_agreement(Utterance("a", votes=votes) for votes in VOTES)
    assert agreement["wa"] == pytest.approx((1 / 3 + 1) / 2)
    assert agreement["ua"] == pytest.approx((1 / (1 + 1 / 3) + (1 / 3) / (2 / 3)) / 2)


def test_votes_train_as_soft_labels(demo):
    rows = [{"audio": u.audio, "speaker": u.speaker} | {"sad": 1} | {u.label: 3} for u in demo]
    pd.DataFrame(rows).to_csv("a.csv", index=False)
    model, data = build("restcn_fda", "data.source=a.csv", "train.label_smoothing=0")
    logits = torch.tensor([[0.75, 1e-9, 1e-9, 0.25]]).log().requires_grad_()
    model.task.loss(logits, model.task.targets(data.corpus.utterances[:1])).backward()
    assert logits.grad.abs().max() < 1e-6
    run = emotion.fit("restcn_fda", "a.csv", folds=2, options=QUICK)
    assert run.columns["label"].count("sad") == 48 and run.summary["raters"]["wa"] == pytest.approx(0.75 * 0.75 + 0.25)


@pytest.fixture(scope="module")
def planted(demo, tmp_path_factory):
    """A run with three wrong labels, and their ids."""
    folder, wrong = tmp_path_factory.mktemp("planted"), {demo[0].id: "sad", demo[67].id: "angry", demo[140].id: "happy"}
    (folder / "my #clips").mkdir()
    rows = [replace(u, label=wrong.get(u.id, u.label), audio=shutil.copy(u.audio, folder / "my #clips")) for u in demo]
    manifest = write_manifest(folder / "a.csv", rows)
    return emotion.fit("restcn_fda", manifest, folds=4, options={"train.epochs": 8}, out=folder / "run"), set(wrong)


def test_planted_wrong_labels_are_the_most_doubtful(planted):
    run, wrong = planted
    ranked = run.doubtful_labels()
    assert wrong <= set(ranked.id[:10]) and len(ranked) == 192 and ranked.doubt.is_monotonic_decreasing
    page = (run.path / "report.html").read_text("utf-8")
    assert all(key in page.partition("most doubtful labels")[2] for key in wrong)
    assert "by label" in page and "base64" not in page and str(run.path.parent) not in page


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_report_plays_the_users_own_files(planted):
    with chromium() as page:
        page.goto((planted[0].path / "report.html").as_uri())
        player = page.locator("audio").last
        player.press("Space")
        assert player.evaluate("player => player.play().then(() => player.duration)") > 0.5


def test_the_closest_calls_among_new_clips_are_suggested(exported, demo, command):
    files = [Path(u.audio).absolute() for u in other_takes(demo[::12])]
    shutil.copy(files[0], "twin.wav"), shutil.copy(demo[5].audio, "trained.wav")
    soundfile.write("silent.wav", np.zeros(9000), 16000)
    status, out, _ = command("suggest", exported, ".", "--count=99")
    manifest, answers = pd.read_csv(io.StringIO(out)), emotion.load(exported).predict(files)
    spoken = [answer for answer in answers if answer["label"]]
    top_two = np.sort(probabilities(spoken))[:, -2:]
    expected = [spoken[place]["file"] for place in (top_two[:, 1] - top_two[:, 0]).argsort()]
    assert status == 0 and manifest.audio.tolist() == expected and len(expected) > 8 and manifest.label.isna().all()


def test_the_moments_that_carry_a_label_matter_more_than_others(demo_run, demo, command):
    model, falls = emotion.load(demo_run), []
    for utterance in demo[::16]:
        (answer,) = model.predict(utterance.audio, explain=True)
        assert answer["nearest"][0] == {"id": utterance.id, "label": utterance.label, "distance": 0}
        ranked = sorted(answer["moments"], key=lambda moment: moment["weight"])
        spans = [(round(16000 * moment["start"]), round(16000 * moment["end"])) for moment in (ranked[-1], ranked[0])]
        masked = model.predict([silenced(emotion.load_audio(utterance), *span) for span in spans], 16000)
        falls.append(
            [answer["probabilities"][answer["label"]] - own["probabilities"][answer["label"]] for own in masked]
        )
    weightiest, lightest = np.mean(falls, axis=0)
    assert weightiest > lightest + 0.02
    assert "Nearest in training" in command("predict", demo_run.path, demo[0].audio, "--explain")[1]
