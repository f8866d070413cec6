"""Columns, names and folders mean what they plainly say."""

import pickle
import shlex
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, write_noise

import emotion
from emotion import EmotionError, Utterance
from emotion.features.text import TextEncoder

RAVDESS = "03-01-{:02}-01-01-01-{:02}"


def read(source="corpus", **options):
    return emotion.read_corpus(emotion.DataOptions(str(source), **options))


def tree(*names):
    for number, name in enumerate(names):
        write_noise(Path("corpus", name), number, seconds=0.05, format="WAV")


def table(text):
    write_noise("a.wav", seconds=1)
    Path("a.csv").write_text(text)
    return "a.csv"


def brief(corpus):
    return [(u.label, u.speaker) for u in corpus.utterances]


def hinted(corpus):
    """The option that a note suggests."""
    (word,) = [word for note in corpus.notes for word in shlex.split(note) if "_pattern=" in word]
    name, _, value = word.removeprefix("data.").removesuffix(".").partition("=")
    return {name: value}


@pytest.mark.parametrize(
    "text",
    [
        "wav,emotion,speaker_id,split,start_time,end_time\na.wav,sad,7,Train,0.25,0.75",
        "File Name,Label,Speaker ID,Set,Start (s),End (s)\na.wav,sad,7,training,0.25,0.75",
        "audio_filepath,class,actor,partition,offset,duration\na.wav,sad,7,train,0.25,0.5",
        "filename,label,spk,subset,onset,offset\na.wav,sad,7,train,00:00:00.25,0:00.75",
        "path,label,participant,mode,start_ms,end_ms\na.wav,sad,7,train,250,750",
    ],
)
def test_columns_under_their_usual_names(text):
    corpus = read(table(text))
    (u,) = corpus.utterances
    assert (u.audio.name, u.label, u.speaker, u.subset, u.start, u.end) == ("a.wav", "sad", "7", "train", 0.25, 0.75)
    assert f"{text.split(',')[2]} as speaker" in corpus.notes[0]


def test_columns_that_mean_something_else_are_named_as_unused():
    corpus = read(table("audio,label,duration,mode,start_time\na.wav,sad,9,loud,100"), columns={"start": "none"})
    assert (corpus.utterances[0].end, corpus.utterances[0].subset) == (None, None)
    assert "Not used: duration, mode, start_time" in corpus.notes[0]


def test_one_number_is_one_name():
    corpus = read(
        table("id,audio,label,speaker\na,a.wav,1,3\nb,a.wav,1.0,03\nc,a.wav,1,3.0\nd,a.wav,1.5,03\ne,a.wav,2,30")
    )
    assert brief(corpus) == [("1", "03")] * 3 + [("1.5", "03"), ("2", "30")]


def test_crema_d_as_published():
    takes = ["1001_DFA_ANG_XX", "1040_ITH_SAD_XX"]
    tree("AudioWAV/1001_DFA_ANG_XX.wav", "AudioWAV/1040_ITH_SAD_X.wav")
    tree(*(f"AudioMP3/{take}.mp3" for take in takes), *(f"VideoFlash/{take}.flv" for take in takes))
    corpus = read()
    assert (corpus.name, brief(corpus)) == ("crema_d", [("angry", "1001"), ("sad", "1040")])
    assert {(u.audio.suffix, u.video.suffix) for u in corpus.utterances} == {(".wav", ".flv")}
    assert brief(read("corpus/AudioWAV")) == brief(corpus)


def test_tess_as_published():
    names = ["OAF_Fear/OAF_back_fear.wav", "OAF_neutral/OA_bite_neutral.wav", "YAF_pleasant_surprised/YAF_bar_ps.wav"]
    tree(*names, *(f"TESS Toronto emotional speech set data/{name}" for name in names))
    assert brief(read()) == [("fearful", "OAF"), ("neutral", "OAF"), ("surprised", "YAF")]


def test_ravdess_with_a_users_copies():
    tree(*(f"Actor_01/{RAVDESS.format(n, 1)}{suffix}.wav" for n in (4, 5) for suffix in ("", "_noise")))
    assert brief(read()) == [("sad", "01")] * 2 + [("angry", "01")] * 2
    assert len(emotion.inspect("corpus")["duplicates"]) == 2


@pytest.mark.parametrize("folders", [("sad", "Angry"), ("low", "high")])
def test_a_moved_clip_does_not_keep_its_label(folders):
    tree(*(f"{folders[n - 4]}/{RAVDESS.format(n, actor)}.wav" for n in (4, 5) for actor in range(1, 7)))
    moved = f"{RAVDESS.format(4, 1)}.wav"
    Path("corpus", folders[0], moved).rename(Path("corpus", folders[1], moved))
    if folders[0] == "sad":
        assert brief(read())[0] == ("angry", "01") and "as angry" in read().notes[0]
    else:
        with pytest.raises(EmotionError, match="--corpus folders"):
            read()


def test_a_flat_folder_suggests_its_patterns(command):
    tree(*(f"{name}_{label}_{n}.wav" for name in ("anna", "bo") for label in ("sad", "happy") for n in (1, 2)))
    assert "data.label_pattern=" in command("fit", "--model=restcn_fda", "--data=corpus")[2]
    assert emotion.inspect("corpus")["clips"] == len(np.load(emotion.extract("zcr", "corpus", "a.npz"))) == 8
    labels, speakers = (hinted(type(read())("", [], notes=[note])) for note in read().notes)
    assert set(brief(read(**labels, **speakers))) == {(a, b) for a in ("sad", "happy") for b in ("anna", "bo")}


def test_sub_folders_that_look_like_speakers_are_suggested():
    tree(*(f"{label}/{name}/{n}.wav" for name in ("anna", "bo") for label in ("sad", "happy") for n in (1, 2)))
    assert {u.speaker for u in read(**hinted(read())).utterances} == {"anna", "bo"}


def test_speakers_folders_are_no_labels():
    tree("Actor_01/a.wav", "Actor_02/b.wav")
    assert read().labels == []


def test_unlabelled_clips_are_no_emotion():
    tree("sad/a.wav", "angry/b.wav", "Unlabeled/c.wav")
    assert read().labels == ["angry", "sad"] and "1 unlabelled" in read().notes[0]
    assert emotion.inspect("corpus")["speakers"] == {"unknown": {"angry": 1, "sad": 1, "unlabelled": 1}}
    assert emotion.inspect(table("id,audio,label\na,a.wav,sad\nb,a.wav,"))["clips"] == 2


@pytest.mark.parametrize(
    ("text", "encoder"),
    [("Yeah. I think that it works.", "uncased"), ("今天真开心", "chinese"), ("Das ist gut so.", "multilingual-cased")],
)
def test_the_text_chooses_its_encoder(text, encoder):
    assert TextEncoder().adapted([Utterance("u", text=text)]).encoder == f"google-bert/bert-base-{encoder}"


def test_an_aligned_pickles_padding_is_left_out():
    frames = np.pad(np.ones((1, 3, 2)), [(0, 0), (1, 5), (0, 0)])
    side = {"id": ["a"], "regression_labels": [0.5], "audio": frames}
    Path("a.pkl").write_bytes(pickle.dumps({name: side | {"id": [name]} for name in ("train", "valid", "test")}))
    assert read("a.pkl").utterances[0].given["audio"].array.tolist() == [[1, 1]] * 3


def test_an_option_without_effect_is_named(tiny_whisper, capsys):
    options = {"model.encoders": [str(tiny_whisper)], "train.lr": 0.1, "train.loss": "ccc", "model.focus": 2}
    run = emotion.fit("speech_probe", split="holdout", folds=3, options=options)
    named = {line.split()[0] for line in capsys.readouterr().err.splitlines() if "no effect" in line}
    assert named == {"train.lr", "train.loss", "data.folds"}
    emotion.fit("restcn_fda", folds=2, options=QUICK | {"train.lr": 0.1})
    assert "no effect" not in capsys.readouterr().err and run.finished
