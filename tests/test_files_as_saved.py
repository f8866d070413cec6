"""Tables and audio in the forms that people really save them."""

import os
import shutil
import sys
from itertools import product
from pathlib import Path

import av
import numpy as np
import openpyxl
import pytest
import soundfile
import soxr
from helpers import write_noise

import emotion
from emotion import EmotionError
from emotion.data.splits import make_folds
from emotion.media import audio
from emotion.storage import tables

TABLES = {
    "manifest": [
        ["id", "audio", "label", "speaker", "start", "end"],
        ["007", "录音/a.wav", "生气", "NA", 0.05, 0.25],
        ["NA", "录音/b.wav", "None", "张三", 0.0, 0.15],
        ["c", "录音/a.wav", "生气", "007", 0.1, 0.2],
    ],
    "features": [["id", "响度", "pitch"], ["007", -0.4, 120.5], ["NA", 1.5, 98.25], ["c", 0.001, 201.0]],
    "folds": [["speaker", "fold"], ["NA", "甲"], ["张三", "乙"], ["007", "丙"]],
}


def text(rows, separator=",", cell=str, end="\n"):
    return "".join(separator.join(map(cell, row)) + end for row in rows)


FORMS = {
    "semicolons, decimal commas": lambda rows: text(
        rows, ";", lambda c: c if isinstance(c, str) else str(c).replace(".", ",")
    ),
    "tabs": lambda rows: text(rows, "\t"),
    "byte-order mark": lambda rows: "\ufeff" + text(rows),
    "crlf": lambda rows: text(rows, end="\r\n"),
    "title": lambda rows: "Recordings of March, final\n\n" + text(rows),
    "separator hint": lambda rows: "sep=;\n" + text(rows, ";"),
    "empty rows": lambda rows: text([rows[0], [], *rows[1:], [""] * len(rows[0]), []]),
    "padded": lambda rows: text(rows, cell=lambda c: f"  {c} "),
    "quoted": lambda rows: text(rows, cell=lambda c: f'"{c}"'),
    "capitals": lambda rows: text([[c.upper() for c in rows[0]], *rows[1:]]),
    "windows paths": lambda rows: text(rows).replace("/", "\\"),
    "trailing separators": lambda rows: text([[*row, "", ""] for row in rows]),
    "xlsx": None,
    "gbk": text,
}


def saved(kind, form=None):
    file = Path(f"{kind}.xlsx" if form == "xlsx" else f"{kind}.csv")
    if form == "xlsx":
        book = openpyxl.Workbook()
        for row in [["A title"], *TABLES[kind]]:
            book.active.append(row)
        book.save(file)
    else:
        file.write_bytes(FORMS.get(form, text)(TABLES[kind]).encode("gbk" if form == "gbk" else "utf-8"))
    return str(file)


def read(form=None, kinds=TABLES, **options):
    write_noise("录音/a.wav"), write_noise("录音/b.wav")
    manifest, features, folds = (saved(kind, form if kind in kinds else None) for kind in TABLES)
    options = emotion.DataOptions(manifest, given={"x": features}, split=folds, **options)
    utterances = emotion.read_corpus(options).utterances
    many = [emotion.Utterance(f"{u.id}{n}", label="a", speaker=u.speaker) for u in utterances for n in range(3)]
    sides = [fold.test for fold in make_folds(many, {u.id: u.id for u in many}, options)]
    return utterances, [u.given["x"].array.tolist() for u in utterances], sides


@pytest.mark.parametrize("form", FORMS)
def test_every_table_reads_as_the_clean_one(form):
    clean = read()
    assert [(u.id, u.label, u.speaker, u.end) for u in clean[0][:2]] == [
        ("007", "生气", "NA", 0.25),
        ("NA", "None", "张三", 0.15),
    ]
    assert clean[1][1] == [1.5, 98.25] and len(clean[2]) == 3
    assert read(form, **{"encoding": "gbk"} if form == "gbk" else {}) == clean


@pytest.mark.parametrize("kind", TABLES)
def test_gbk_without_the_option_names_it(kind):
    with pytest.raises(EmotionError, match=rf"{kind}\.csv.*data\.encoding=gbk"):
        read("gbk", [kind])


def test_what_could_be_read_two_ways_is_refused():
    Path("a.csv").write_text('id,formant\na,"1,205"\nb,980\n')
    with pytest.raises(EmotionError, match="thousands or a decimal"):
        tables.read_table(Path("a.csv"), ["id"])
    Path("a.csv").write_text('id,formant\na,"1,125"\nb,"0,5"\n')
    assert tables.read_table(Path("a.csv"), ["id"]).numbers(["formant"]).tolist() == [[1.125], [0.5]]
    Path("folds.csv").write_text("id,fold\na,1\nb,n/a\nc,2\n")
    with pytest.raises(EmotionError, match="row 3: the fold 'n/a'"):
        make_folds([], {}, emotion.DataOptions(split="folds.csv"))


def encode(path, samples, rate, codec):
    with av.open(path, "w") as file:
        track = file.add_stream(codec, rate, layout="mono", bit_rate=128_000)
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "fltp", "mono")
        frame.sample_rate = rate
        file.mux([*track.encode(frame), *track.encode()])


def all_forms(samples):
    """Returns the lossless ones at 16 kHz or more."""
    high = soxr.resample(samples, 16000, 48000)
    soundfile.write("8k.wav", soxr.resample(samples, 16000, 8000), 8000)
    soundfile.write("lossy.mp3", high, 48000)
    encode("lossy.m4a", high, 48000, "aac")
    soundfile.write("44k.wav", soxr.resample(samples, 16000, 44100), 44100)
    soundfile.write("48k.wav", high, 48000)
    soundfile.write("24bit.wav", high, 48000, "PCM_24")
    soundfile.write("float.wav", samples, 16000, "FLOAT")
    soundfile.write("CAPITALS.WAV", samples, 16000)
    soundfile.write("stereo.wav", np.stack([0 * samples, samples], axis=1), 16000)
    return ["44k.wav", "48k.wav", "24bit.wav", "float.wav", "CAPITALS.WAV", "stereo.wav"]


@pytest.mark.parametrize("row", [0, 60, 191])
def test_every_form_of_a_clip_gets_its_label(demo_run, demo, row):
    lossless = all_forms(soundfile.read(demo[row].audio)[0])
    found = {p["file"]: p for p in demo_run.predict(".")}
    assert len(found) == 9 and all(sum(p["probabilities"].values()) == pytest.approx(1) for p in found.values())
    assert {found[name]["label"] for name in lossless} == {demo_run.predict(demo[row].audio)[0]["label"]}


def test_every_faulty_file_is_named(demo_run, demo, command):
    for suffix in ("wav", "flac", "mp3"):
        whole = write_noise(f"cut.{suffix}", seconds=3).read_bytes()
        Path(f"cut.{suffix}").write_bytes(whole[: len(whole) // 2])
    Path("empty.wav").touch(), Path("words.wav").write_text("words"), Path("._hidden.wav").write_text("x")
    write_noise("__MACOSX/a.wav"), write_noise("one/a.wav"), write_noise("two/a.wav", 1)
    soundfile.write("nan.wav", np.full(9000, np.nan), 16000, "FLOAT")
    for extra in ([], ["--timeline"]):
        status, out, err = command("predict", demo_run.path, ".", demo[0].audio, *extra)
        named = sorted(line.split(": ")[1] for line in err.splitlines() if line.startswith("error"))
        assert status == 1 and named == ["cut.flac", "cut.mp3", "cut.wav", "empty.wav", "nan.wav", "words.wav"]
        assert out.count(".wav") == 3 and out.count("no speech") == 2


def test_input_past_a_limit_is_refused_unread(monkeypatch):
    with Path("huge.csv").open("wb") as file:
        file.truncate(tables.MAX_MEGABYTES * 10**6 + 1)
    Path("tall.csv").write_text("audio,label\n" + "a,b\n" * 1_000_100)
    for name in ("huge.csv", "tall.csv"):
        with pytest.raises(EmotionError, match="a table can have 200 MB and 1,000,000 rows"):
            emotion.read_corpus(name)

    long = write_noise("data/sad/long.wav", seconds=audio.MAX_CLIP_S + 60, rate=100)
    write_noise("data/angry/a.wav")
    with pytest.raises(EmotionError, match="long.wav: it lasts over 20 minutes"):  # noqa: RUF043
        emotion.fit("restcn_fda", "data")
    Path("many.csv").write_text("id,audio,label\n" + "".join(f"{n},{long},{n}\n" for n in range(201)))
    with pytest.raises(EmotionError, match="limit is 200"):
        emotion.fit("restcn_fda", "many.csv")
    shutil.rmtree("data")


@pytest.mark.parametrize("form", ["AIFF", "AU", "W64", "RF64"])
def test_other_truncated_formats_are_named(form):
    file = write_noise("a.aif", seconds=2, format=form)
    assert len(emotion.load_audio(emotion.Utterance("a", file))) == 32000
    file.write_bytes(file.read_bytes()[:30000])
    with pytest.raises(EmotionError, match="truncated"):
        emotion.load_audio(emotion.Utterance("a", file))


def test_joined_mp3s_and_raw_aac_are_read_whole(demo):
    samples = np.concatenate([np.zeros(32000), emotion.load_audio(demo[0]), emotion.load_audio(demo[1])])
    encode("a.mp3", samples, 16000, "mp3"), encode("a.aac", samples, 16000, "aac")
    Path("b.mp3").write_bytes(Path("a.mp3").read_bytes() * 2)
    for name, times in (("b.mp3", 2), ("a.aac", 1)):
        assert len(emotion.load_audio(emotion.Utterance("a", Path(name)))) == pytest.approx(times * len(samples), 0.05)


@pytest.mark.skipif(sys.platform != "linux", reason="others have no such names")
def test_names_that_are_not_utf8(demo, command):
    for number, u in enumerate(demo[::6]):
        Path("data", u.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(u.audio, Path("data", u.label, os.fsdecode(f"生气{number}.wav".encode("gbk"))))
    assert command("fit", "--model=restcn_fda", "--data=data", "--out=run", "--folds=2", "train.epochs=1")[0] == 0
    assert command("predict", "run", "data")[1].count(".wav") == 32


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('\ufefftext , id\n"a, b" , "1"  \n', ["a, b"]),
        ('text\tid\n"I am\t1\n"Oh," he said\t2\ntired"\t3\n', ['"I am', '"Oh," he said', 'tired"']),
        ('text\tid\n"I am\t1\ntired"\t2\n', ['"I am', 'tired"']),
    ],
)
def test_quotes_swallow_no_row(content, texts):
    Path("a.csv").write_text(content, "utf-8")
    assert [row["text"] for row in tables.read_table(Path("a.csv"), ["id"], "utf-8").rows.values()] == texts


def test_two_levels_of_folders():
    def labels(outer, inner, **options):
        for speaker, label in product(outer, inner):
            write_noise(Path(inner[0], speaker, label, "a.wav"))
        return emotion.read_corpus(emotion.DataOptions(inner[0], **options)).labels

    assert labels(["03", "08"], ["ang", "other"]) == ["ang", "other"]
    assert labels(["03", "08"], ["悲伤", "生气"]) == ["悲伤", "生气"]
    assert labels(["angry", "other"], ["03", "08"]) == ["angry", "other"]
    with pytest.raises(EmotionError, match="the labels could be high, low or the folders in those, anna, bo"):
        labels(["high", "low"], ["anna", "bo"])
    assert labels(["high", "low"], ["anna", "bo"], corpus="folders") == ["high", "low"]
