"""Only EmotionError may come out of our parsers. FUZZ_SECONDS=180 runs each for that long, on new seeds."""

import io
import os
import random
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy.io import savemat

import emotion
from emotion import EmotionError, Utterance
from emotion.features.openface import OpenFace
from emotion.media.ema import load_ema

SCRAPS = [
    *(bytes([c]) for c in b"\0\xff\r\n\t ,;|\"'[]{}=.:-09$\\/#&*!?~"),
    *b"nan inf 1e999 -1 99999999999999999999 None ${a} ??? [[ [] {} [a,b] {a:1} true \xe7\x94\x9f".split(),
]


def mutations(seed):
    seconds, started = float(os.environ.get("FUZZ_SECONDS", 0)), time.monotonic()
    chance, count = random.Random(started if seconds else 0), 0
    while time.monotonic() - started < seconds or count < 150:
        data = bytearray(chance.choice(seed))
        for _ in range(chance.choice([1, 1, 2, 5])):
            at = chance.randrange(min(len(data), chance.choice([300, 10**6])) + 1)
            scrap = chance.choice(
                [chance.choice(SCRAPS), chance.choice(SCRAPS), b"", chance.randbytes(1), data[at : at + 40] * 2]
            )
            data[at : at + chance.choice([0, 1, len(scrap), 4, 10**6 * (chance.random() < 0.2)])] = scrap
        count += 1
        yield bytes(data)
    print(f"{count} inputs")


def survives(parse, data):
    try:
        with suppress(EmotionError):
            parse()
    except Exception as error:
        error.add_note(repr(data[:600]))
        raise


def test_ema():
    positions, mat = np.random.default_rng(0).normal(size=(30, 16, 7)).astype("<f4"), io.BytesIO()
    savemat(mat, {"a": positions[:, :7, :6].reshape(30, 42)})
    est = b"EST_File Track\nByteOrder 01\nNumFrames 30\nNumChannels 2\nChannel_0 ul_x\nChannel_1 ul_y\nEST_Header_End\n"
    frames = np.stack([np.arange(30) / 500, np.ones(30), *positions[:, 0, :2].T], axis=1).astype("<f4")
    header = b"AG50xDATA_V003\n00000128\nNumberOfChannels=16\nSamplingFrequencyHz=250\n".ljust(128, b"\0")
    ndi = "AudioTime[s]\tMeasID\tWavID\tSensor 1 Id\tState\tX[mm]\tY\tZ\tQ0\tQ1\tQ2\tQ3\n"
    ndi += "".join(f"{n / 100}\t{n}\t0\tS1\tOK\t{n}\t2\t3\t1\t0\t0\t0\n" for n in range(20))
    seeds = [
        b"m" + mat.getvalue(),
        b"e" + est + frames.tobytes(),
        b"p" + header + positions.tobytes(),
        b"t" + ndi.encode(),
    ]
    files = {b"m": Path("a.mat"), b"e": Path("a.ema"), b"p": Path("a.pos"), b"t": Path("a.tsv")}

    def parse(data):
        (file := files.get(data[:1], Path("a.pos"))).write_bytes(data[1:])
        return load_ema(Utterance("u", ema=file), (), 0.1)

    assert [len(parse(seed)[0]) for seed in seeds] == [30, 30, 30, 20]
    for data in mutations(seeds):
        survives(lambda: parse(data), data)  # noqa: B023


def test_iemocap():
    (file := Path("Session1/dialog/EmoEvaluation/Ses01F_impro01.txt")).parent.mkdir(parents=True)
    seed = b"% head\n[6.29 - 8.23]\tSes01F_impro01_F000\tneu\t[2.5000, 2.5000, 2.5000]\nC-E2:\tNeutral;\n"
    file.write_bytes(seed)
    assert emotion.read_corpus(".").utterances[0].scores == dict.fromkeys(["valence", "arousal", "dominance"], 2.5)
    for data in mutations([seed]):
        file.write_bytes(data)
        survives(lambda: emotion.read_corpus("."), data)


def test_tables():
    Path("a.wav").touch()
    Path("m.csv").write_text("id,audio\nx,a.wav\n")
    seeds = [
        b'id,audio,label,speaker,start,end\nx,a.wav,"sad, so",03,0.5,1\ny,a.wav,sad,04,1,2\n',
        b"id;text;score\nx;so;0,5\ny;no;-1\n",
        b'{"id": "x", "audio": "a.wav", "score": 1.5}\n{"id": 7, "audio": "a.wav", "score": 2}\n',
        b"frame, timestamp, confidence, success, AU01_r\n1, 0, 0.9, 1, 0.5\n",
        b"id,a,b\nx,1,2e-3\n",
        b"video_0001,0001,so,0.8,1,1,1,Positive,train\n",
    ]
    for data in mutations(seeds):
        for file in (Path("a.csv"), Path("a.jsonl")):
            file.write_bytes(data)
            survives(lambda: emotion.read_corpus(file), data)  # noqa: B023
        survives(lambda: emotion.read_corpus(emotion.DataOptions("m.csv", given={"x": "a.csv"})), data)
        survives(lambda: OpenFace()(Utterance("u", openface=Path("a.csv"))), data)


def test_options():
    seeds = b"""model.hidden=[8,4] train.lr=1e-05 data.merge.a=b data={labels:[a,b]} inputs.x=[mfcc:20,mel]
    model.attention=fa features.mfcc_stats.n_fft=1024 trainer.max_epochs=3 data.pca=None model.residual=False
    model.name=fbank_cnn""".split()

    def parse(text):
        config = emotion.configure("restcn_fda", options=[text])
        Path("a.yaml").write_text(config.to_yaml(), "utf-8")

    for data in mutations(seeds):
        survives(lambda: parse(data.decode(errors="surrogateescape")), data)  # noqa: B023
        Path("b.yaml").write_bytes(data.replace(b"=", b": "))
        survives(lambda: emotion.configure("restcn_fda", config="b.yaml"), data)
