import itertools
import json
import os
import pickle
import shutil
from pathlib import Path

import av
import librosa
import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from helpers import QUICK, batch_of, build, write_noise, write_video

import emotion
from emotion import EmotionError, Utterance
from emotion.features.acoustic import CQT, LPC, ZCR
from emotion.features.face import FaceEmbedding, Sighting, follow_one
from emotion.features.openface import OpenFace
from emotion.features.text import TextEncoder
from emotion.inference.sources import paired
from emotion.media.video import pictures

PEOPLE = [(50, [42, 38, 42, 38]), (200, [40, 41, 40, 41])]  # where each stands, and how large
GREY = [np.full((64, 96, 3), 128, np.uint8)] * 10


@pytest.fixture(scope="session")
def small(tiny_bert):
    return {"inputs.audio": "[zcr,mfcc]", "features.text_encoder.encoder": tiny_bert, "train.lr": 0.005}


@pytest.fixture(scope="session")
def tiny_vit(tmp_path_factory):
    config = transformers.ViTConfig(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16)
    transformers.ViTModel(config, add_pooling_layer=False).save_pretrained(folder := tmp_path_factory.mktemp("vit"))
    return str(folder)


def test_all_27_networks_and_7_subsets_answer(tiny_bert):
    encoders = f"text_tokens: {{encoder: {tiny_bert}}}, text_encoder: {{encoder: {tiny_bert}}}"
    Path("c.yaml").write_text(f"features: {{{encoders}}}\ninputs: {{audio: mfcc}}")
    modules = {}

    def answer(*options):
        config = emotion.configure("lstm_mlp_fusion", config="c.yaml", options=options)
        data = modules[key] = modules.get(key := str(config.inputs)) or emotion.DataModule(config)
        model = config.build_model(data.select())
        assert model(batch_of(data, range(4))).shape == (4, 4)
        return tuple((slot, type(getattr(reader, "network", reader))) for slot, reader in model.readers.items())

    grid = itertools.product(["lstm", "gru", "bert"], *[["lstm", "gru", "mean"]] * 2)
    assert len({answer(f"model.text={t}", f"model.audio={a}", f"model.face={f}") for t, a, f in grid}) == 27
    subsets = [c for n in (1, 2, 3) for c in itertools.combinations(["text", "audio", "face"], n)]
    assert [tuple(dict(answer(f"model.modalities={','.join(s)}"))) for s in subsets] == subsets


def test_the_paper_config_has_the_papers_layers(tiny_bert):
    paper = Path(__file__).parents[1] / "configs/papers/lstm_mlp_fusion.yaml"
    options = [f"features.text_encoder.encoder={tiny_bert}", "data.target=score"]
    data = emotion.DataModule(config := emotion.configure(config=paper, options=options))
    model = config.build_model(data.select())
    assert [layer.out_features for layer in model.fusion[::2]] == [32, 32, 1] and data.spec.shapes["audio"] == [
        None,
        11,
    ]
    model.fusion[-1].bias.data.fill_(99)
    assert model.task.decode(model(batch_of(data, [0, 1]))).flatten().tolist() == pytest.approx(model.task.high * 2)


def test_a_missing_modality_is_flagged_or_refused(small, demo, command):
    clip = demo[0]
    for name, share in (("any", 0.2), ("all", 0)):
        run = emotion.fit(
            "lstm_mlp_fusion", split="holdout", out=name, options=small | QUICK | {"model.drop_modality": share}
        )
    assert list(run.summary["inputs"]) == ["text", "audio", "face"]
    whole = [clip.audio, clip.openface, "--text", clip.text]
    assert json.loads(command("predict", "any", *whole, "--format", "json")[1])[0]["missing"] == []
    assert "(without text or face)" in command("predict", "any", clip.audio)[1]
    assert emotion.load("any").predict(text=clip.text)[0]["missing"] == ["audio", "face"]
    assert command("predict", "all", *whole)[0] == 0
    status, out, err = command("predict", "all", *whole[:2])
    assert (status, out) == (2, "") and "it has no text" in err
    assert "one clip" in command("predict", "any", clip.audio, demo[1].audio, "--text", clip.text)[2]
    assert "no word" in command("predict", "any", "--text", "hello")[2]


def test_changed_text_is_another_corpus(small, demo):
    def fit(first):
        rows = [f"{first if u is demo[0] else u.text},{u.label},{u.speaker}" for u in demo]
        Path("a.csv").write_text("\n".join(["text,label,speaker", *rows]), "utf-8")
        options = {key: value for key, value in small.items() if key != "inputs.audio"}
        return emotion.fit("lstm_mlp_fusion", "a.csv", out="run", folds=2, options=options | QUICK)

    assert fit("我想哭").summary["inputs"] == {"text": ["text_encoder"]}
    with pytest.raises(EmotionError, match="another corpus"):
        fit("我很难过")


def test_text_states_agree_with_transformers(tiny_bert):
    texts = ["我想哭", "今天真开心", "门在左边", "我很难过"]
    found = TextEncoder(str(tiny_bert), precision="32", top_layers=1).extract([Utterance("u", text=t) for t in texts])
    tokenizer, bert = (kind.from_pretrained(tiny_bert) for kind in (transformers.AutoTokenizer, transformers.AutoModel))
    for text, states in zip(texts, found, strict=True):
        torch.testing.assert_close(states, bert(**tokenizer(text, return_tensors="pt"))[0][0], atol=1e-4, rtol=1e-4)
    with pytest.raises(EmotionError, match="limit is 32"):
        TextEncoder(str(tiny_bert))(Utterance("u", text="我" * 40))


def test_frame_features_line_up_and_mean_what_they_say():
    tone = Utterance("u", samples=np.sin(2 * np.pi * 440 * np.arange(16000) / 16000).astype(np.float32))
    zcr, cqt = ZCR()(tone), CQT()(tone)
    assert zcr[16, 0] == pytest.approx(880 / 16000, rel=0.02)
    assert cqt[16].argmax() == librosa.note_to_midi("A4") - librosa.note_to_midi("C1")
    assert LPC(order=2)(tone)[16].tolist() == pytest.approx([-2 * np.cos(2 * np.pi * 440 / 16000), 1], abs=0.01)
    for samples in (tone.samples, tone.samples[:400], np.pad(tone.samples, 4000)):
        values = [feature(Utterance("u", samples=samples)) for feature in (ZCR(), CQT(), LPC())]
        assert {len(v) for v in values} == {len(samples) // 512 + 1} and all(v.isfinite().all() for v in values)


@pytest.mark.parametrize(("name", "values"), [("714-columns.csv", 709), ("431-columns.csv", 427)])
def test_real_openface_files(real_data, name, values):
    file = real_data / "samples/openface" / name
    reference = pd.read_csv(file, skipinitialspace=True)
    np.testing.assert_allclose(OpenFace()(Utterance("u", openface=file)), reference.iloc[:, -values:], rtol=1e-6)
    units = OpenFace(groups=("action_units",))(Utterance("u", openface=file))
    np.testing.assert_allclose(units, reference.filter(regex="^AU"), rtol=1e-6)


def test_untracked_frames_and_bystanders_are_left_out():
    rows = ["1,0,0.0,0.9,1,1.5", "1,1,0.0,0.9,1,9", "2,0,0.1,0.0,0,nan", "3,0,0.2,0.9,1,2.5"]
    (file := Path("a.csv")).write_text("\n".join(["frame,face_id,timestamp,confidence,success,AU01_r", *rows]))
    assert OpenFace()(Utterance("u", openface=file)).tolist() == [[1.5], [2.5]]
    assert OpenFace()(Utterance("u", openface=file, start=0.15)).tolist() == [[2.5]]
    with pytest.raises(EmotionError, match="no face"):
        OpenFace()(Utterance("u", openface=file, start=0.05, end=0.15))
    with pytest.raises(EmotionError, match="AU02_r"):
        OpenFace(columns=("AU02_r",))(Utterance("u", openface=file))


def test_faces_in_real_videos(real_data, tiny_vit):
    face, videos = FaceEmbedding(tiny_vit), real_data / "samples/video"
    assert len(face(Utterance("u", videos / "single_face.mp4"))) == 8
    assert 0 < len(face(Utterance("u", videos / "face_noface.mov"))) < 18
    with pytest.raises(EmotionError, match="no face"):
        face(Utterance("u", videos / "no_face.mp4"))

    upright = list(pictures(videos / "single_face.mp4", 0, 1, 10, 99))
    sideways = write_video("phone.mp4", [np.rot90(picture) for picture in upright], rotation=-90)
    crops = [face.crops(Utterance("u", file), face.detector) for file in (write_video("a.mp4", upright), sideways)]
    assert (crops[0] - crops[1]).abs().mean() < 0.05


def test_faulty_videos_name_their_cause(tiny_vit):
    sound = np.random.default_rng(0).normal(0, 0.1, 64000)
    with pytest.raises(EmotionError, match="no sound track"):
        emotion.load_audio(Utterance("u", write_video("mute.mp4", GREY)))
    with pytest.raises(EmotionError, match="no picture track"):
        FaceEmbedding(tiny_vit)(Utterance("u", video=write_noise("a.wav")))
    for options in ({}, {"movflags": "faststart"}):
        file = write_video("a.mp4", GREY * 4, sound, **options)
        assert len(emotion.load_audio(Utterance("u", file, start=1, end=3))) == 32000
        assert len(list(pictures(file, 1, 3, 2, 99))) == 4 == len(list(pictures(file, None, None, 9, 4)))
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
        for read in (emotion.load_audio, FaceEmbedding(tiny_vit)):
            with pytest.raises(EmotionError, match="truncated"):
                read(Utterance("u", file))


def test_raw_video_from_fit_to_predict(real_data, tiny_bert, tiny_vit, command):
    clips, rows = sorted(real_data.glob("ch-sims/Raw/*/*.mp4")), ["video,text,score"]
    for clip, (text, score) in zip(clips, [("我很难过", -1), ("我很喜欢", 0.8)], strict=True):
        for start in range(6):  # as files of their own: the segments of one would stay in one fold
            sound = emotion.load_audio(Utterance("u", clip, start=start / 5, end=start / 5 + 0.2))
            part = list(pictures(clip, start / 5, start / 5 + 0.2, 10, 9))
            rows.append(f"{write_video(f'{clip.stem}-{score}-{start}.mp4', part, sound)},{text},{score}")
    Path("clips.csv").write_text("\n".join(rows), "utf-8")
    options = [f"features.text_encoder.encoder={tiny_bert}", f"features.face_embedding.encoder={tiny_vit}"]
    options += ["inputs.audio=[zcr,mfcc]", "train.epochs=30", "train.lr=0.005"]
    out = command("fit", "--model=lstm_mlp_fusion", "--data=clips.csv", "--folds=2", "--out=run", *options)[1]
    assert "text (text_encoder), audio (zcr + mfcc), face (face_embedding)" in out
    model = emotion.load("run")
    (found,) = model.predict(clips[1], text="我很喜欢")
    assert found["score"] > 0 and found["missing"] == []
    assert model.predict(real_data / "samples/video/no_face.mp4", text="我想哭")[0]["missing"] == ["face"]
    assert model.predict(write_video("mute.mp4", list(pictures(clips[0], 0, 1, 2, 9))))[0]["missing"] == [
        "text",
        "audio",
    ]


def test_ravdess_takes_join_their_video():
    Path("Actor_01").mkdir()
    for name in (
        "01-01-05-01-01-01-01",
        "02-01-05-01-01-01-01",
        "01-01-03-01-01-01-01",
        "02-01-04-01-01-01-01",
        "01-02-04-01-01-01-01",
    ):
        Path(f"Actor_01/{name}.mp4").touch()
    write_noise("Actor_01/03-01-05-01-01-01-01.wav")
    found = {
        u.label: (u.id[:2], u.audio and u.audio.name[:2], u.video.name[:2]) for u in emotion.read_corpus(".").utterances
    }
    assert found == {"angry": ("03", "03", "01"), "happy": ("01", "01", "01"), "sad": ("02", None, "02")}


def test_ch_sims_reads_with_or_without_its_header():
    rows = 'video_0001,0001,"好,很好",0.8,1,1,1,Positive,train\nvideo_0002,7,不好,-0.4,1,1,1,Negative,valid\n'
    Path("Raw/video_0002").mkdir(parents=True)
    Path("Raw/video_0002/0007.mp4").touch()
    for header in ("", "video_id,clip_id,text,label,label_T,label_A,label_V,annotation,mode\n"):
        Path("label.csv").write_text(header + rows, "utf-8")
        corpus = emotion.read_corpus(".")
        assert [(u.id, u.text, u.scores["score"], u.subset, bool(u.video)) for u in corpus.utterances] == [
            ("video_0001_0001", "好,很好", 0.8, "train", False),
            ("video_0002_0007", "不好", -0.4, "validation", True),
        ]


@pytest.mark.parametrize(("protocol", "scale"), [(2, 1), (5, 3)])
def test_mmsa_pickles_train(protocol, scale):
    random, sides = np.random.default_rng(0), {}
    for side in ("train", "valid", "test"):
        labels = random.uniform(-scale, scale, 60)
        sides[side] = {
            key: random.normal(labels[:, None, None], 0.3, (60, 9, 5)) for key in ("text", "audio", "vision")
        }
        sides[side]["audio"][:, 4:] = np.nan  # past its length
        sides[side] |= {"audio_lengths": [4] * 60, "text_bert": np.ones((60, 3, 9)), "regression_labels": labels}
        sides[side] |= {"id": np.array([f"{side}$_${n}" for n in range(60)], object), "raw_text": np.array(["好"] * 60)}
    Path("unaligned.pkl").write_bytes(pickle.dumps(sides, protocol))
    run = emotion.fit("lstm_mlp_fusion", "unaligned.pkl", options=["train.lr=0.005", "train.batch_size=8"])
    assert run.summary["split"] == "official" and run.scores["acc2"] > 0.85 and ("acc7" in run.scores) == (scale == 3)


def test_a_pickle_that_holds_code_is_refused_unrun():
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    Path("a.pkl").write_bytes(pickle.dumps({"train": Trap()}))
    with pytest.raises(EmotionError, match="only arrays and plain values"):
        emotion.read_corpus("a.pkl")
    assert not Path("ran").exists()


@pytest.mark.parametrize(("feature", "out"), [("mfcc_stats", "values.csv"), ("mfcc", "values")])
def test_extracted_features_train_as_the_originals_do(feature, out, demo):
    emotion.extract(feature, "demo", out, options=["data.raw_audio=false"])
    option = "features.mfcc_stats.n_mfcc=12" if feature == "mfcc_stats" else "data.margin=0"
    _, own = build("restcn_fda", f"inputs.x={feature}", option, "data.augment=[]")
    _, given = build("restcn_fda", "inputs.x=given", f"data.given.x={out}")
    torch.testing.assert_close(batch_of(given, range(9))["x"], batch_of(own, range(9))["x"])


def test_given_columns_go_by_name_and_never_include_the_target(demo):
    table = pd.DataFrame({"id": [u.id for u in demo], "a": [len(u.label) for u in demo], "b": range(192), "Score": 1})
    table.to_csv("a.csv")
    run = emotion.fit("restcn_fda", folds=2, options=QUICK | {"inputs.x": "given", "data.given.x": "a.csv"})
    assert emotion.load(run).backend.models[0].preprocessor.features[0].names() == ["a", "b"]
    table[["b", "id", "a"]].to_csv("b.csv", sep=";", index=False)
    first, second = (run.predict(demo[5].audio, options=[f"data.given.x={name}"]) for name in ("a.csv", "b.csv"))
    assert first == second
    with pytest.raises(EmotionError, match=r"no values in data\.given\.x"):
        run.predict(demo[5].audio)


@pytest.mark.parametrize(
    ("column", "keys", "expected"),
    [
        ("file", ["a/1.wav", "a/2.wav", "b/1.wav"], [0, 1, 2]),
        ("file", ["1.wav", "2.wav"], [None, 1, None]),  # not by the ids 2, 3 and 1, and not one row for two clips
        ("file", ["a\\1.wav", "c/2.wav"], [0, None, None]),
        ("id", ["1", "2"], [1, None, 0]),
    ],
)
def test_no_clip_gets_anothers_values(column, keys, expected):
    files = [write_noise(name) for name in ("a/1.wav", "a/2.wav", "b/1.wav")]
    Path("m.csv").write_text("id,audio\n" + "".join(f"{k},{file}\n" for k, file in zip("231", files, strict=True)))
    Path("x.csv").write_text(f"{column},value\n" + "".join(f"{key},{n}\n" for n, key in enumerate(keys)))
    found = sorted(
        emotion.read_corpus(emotion.DataOptions("m.csv", given={"x": "x.csv"})).utterances, key=lambda u: u.audio
    )
    assert [u.given["x"].array[0] if u.given else None for u in found] == expected
    shutil.copy("m.csv", "n.csv")
    twice = emotion.read_corpus(emotion.DataOptions("m.csv", ["n.csv"], given={"x": "x.csv"})).utterances
    assert column == "file" or not any(u.given for u in twice)


def test_files_pair_with_their_nearest_partner():
    names = [
        "anna/1.wav",
        "anna/1.csv",
        "bo/1.wav",
        "bo/1.csv",
        "anna/2.mp4",
        "bo/2.wav",
        "c/wav/1.wav",
        "c/face/1.csv",
    ]
    loose = [Utterance(n, openface=Path(n)) if n.endswith("csv") else Utterance(n, Path(n)) for n in names]
    assert {u.id: u.openface and str(u.openface) for u in paired(loose)} == {
        "anna/1.wav": "anna/1.csv",
        "bo/1.wav": "bo/1.csv",
        "c/wav/1.wav": "c/face/1.csv",
        "anna/2.mp4": None,
        "bo/2.wav": None,
    }


def test_a_text_seen_in_training_is_not_scored_again(tiny_bert, demo):
    options = ["model.modalities=text", f"features.text_encoder.encoder={tiny_bert}", "train.epochs=1"]
    run = emotion.fit("lstm_mlp_fusion", folds=2, options=options)
    Path("a.csv").write_text(f"text,label\n{demo[0].text},sad\n很生气,angry\n", "utf-8")
    assert emotion.evaluate(run, "a.csv").summary["n"] == 1
    assert not run.predict("absent.mp4", text="很生气", on_error=print)


def test_one_face_is_followed_where_two_take_turns_at_being_the_larger():
    anna, bo = ([Sighting(np.array([x + n, 50]), side, None) for n, side in enumerate(sides)] for x, sides in PEOPLE)
    frames = [sorted(pair, key=lambda face: -face.side) for pair in zip(anna, bo, strict=True)]
    assert [face.centre[0] for face in follow_one([*frames, [bo[0]]])] == [200, 201, 202, 203, 200]


def test_a_webm_without_a_duration_keeps_to_the_most_frames():
    file = write_video("a.mkv", GREY * 6, live="1")
    with av.open(str(file)) as container:
        assert container.duration is None
    assert len(list(pictures(file, None, None, 9, 4))) == 4
