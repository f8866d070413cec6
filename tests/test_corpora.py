import functools
import hashlib
import http.server
import json
import threading
import zipfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest
from helpers import write_noise
from hypothesis import given, settings
from hypothesis import strategies as st

from emotion import EmotionError, read_corpus
from emotion.config.options import DataOptions
from emotion.corpora.demo import synthesise
from emotion.corpora.emodb import EmoDB
from emotion.storage.tables import escape, unescape

CLEAN = "audio,label,speaker,start\nclips/a.wav,生气,03,0.1\nclips/b.wav,NA,007,\n"


def read(source, **options):
    return read_corpus(DataOptions(source=str(source), **options))


def tree(*names):
    for name in names:
        write_noise(Path("corpus") / name)
    return "corpus"


def table(text, name="list.csv", encoding="utf-8"):
    write_noise("clips/a.wav")
    write_noise("clips/b.wav")
    Path(name).write_bytes(text.encode(encoding))
    return name


def brief(corpus):
    return [(u.id, u.label, u.speaker) for u in corpus.utterances]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("0.1", "0,1"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("audio,label,speaker", "PATH,Emotion,Speaker"),
        "Audio\nMy corpus, second take\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    ],
)
def test_a_manifest_as_people_save_it(text):
    corpus = read(table(text))
    assert brief(corpus) == [("a@0.1", "生气", "03"), ("b", "NA", "007")]
    assert corpus.utterances[0].audio == Path("clips/a.wav").absolute()


def test_other_table_formats():
    expected = read(table(CLEAN)).utterances
    header, *rows = (line.split(",") for line in CLEAN.splitlines())
    lines = "\n".join(json.dumps(dict(zip(header, row, strict=True))) for row in rows)
    book = openpyxl.Workbook()
    for row in (["A title"], header, *rows):
        book.active.append(row)
    book.save("list.xlsx")
    assert read(table(lines, "list.jsonl")).utterances == read("list.xlsx").utterances == expected
    assert read(table(CLEAN, encoding="gbk"), encoding="gbk").utterances == expected
    with pytest.raises(EmotionError, match=r"data\.encoding"):
        read("list.csv")


def test_columns_and_root_can_be_named():
    table("wav,mood\na.wav,sad\n")
    assert brief(read("list.csv", root="clips", columns={"audio": "WAV", "label": "mood"})) == [("a", "sad", None)]


def test_all_bad_rows_are_reported_at_once():
    with pytest.raises(EmotionError) as refusal:
        read(table("audio,label\nclips/a.wav,x\nclips/b.wav,\nclips/c.wav,x\nclips/a.wav,y\n"))
    rows = str(refusal.value).splitlines()[1:]
    assert rows[0].strip() == "row 3: no label"
    assert "row 4" in rows[1] and "c.wav does not exist" in rows[1]
    assert rows[2].strip() == "row 5: the id 'a' is also in row 2"


def test_names_that_differ_in_case_are_one():
    corpus = read(table("audio,label,speaker\nclips/a.wav,Angry,Anna\nclips/b.wav,angry ,anna\n"))
    assert brief(corpus) == [("a", "angry", "anna"), ("b", "angry", "anna")]


def test_labels_are_merged_and_then_selected():
    corpus = read("demo", merge={"Sad": "low", "neutral": "low"}, labels=["low", "ANGRY"])
    assert Counter(u.label for u in corpus.utterances) == {"low": 96, "angry": 48}
    with pytest.raises(EmotionError, match="Did you mean 'angry'"):
        read("demo", labels=["angri"])


def test_a_folder_per_label():
    root = tree("sad/1.wav", "angry/1.WAV", "angry/deep/2.flac", "angry/._1.wav", "__MACOSX/sad/1.wav")
    assert [u.id for u in read(root).utterances] == ["angry/1", "angry/deep/2", "sad/1"]
    assert read(root).labels == ["angry", "sad"]


def test_folders_of_subsets_and_speakers_are_not_taken_for_labels():
    corpus = read(tree("Train/ann/sad/1.wav", "Train/ann/happy/2.wav", "test/bo/sad/3.wav"))
    assert brief(corpus) == [("1", "sad", "ann"), ("2", "happy", "ann"), ("3", "sad", "bo")]
    assert [u.subset for u in corpus.utterances] == ["train", "train", "test"]


def test_speakers_from_file_names():
    corpus = read(tree("sad/ann_1.wav", "calm/bo_1.wav"), speaker_pattern="^([a-z]+)_")
    assert [u.speaker for u in corpus.utterances] == ["ann", "bo"]


def test_emodb_leaves_out_the_laryngograph():
    corpus = read(tree("laryngo/03a01Fa.wav", "wav/03a01Fa.flac", "wav/16b10Wb.wav"))
    assert brief(corpus) == [("03a01Fa", "happiness", "03"), ("16b10Wb", "anger", "16")]
    assert corpus.utterances[0].audio.parent.name == "wav"


def test_ravdess_leaves_out_song_and_the_second_copy():
    speech = "Actor_12/03-01-06-01-02-01-12.wav"
    corpus = read(tree(speech, f"again/{speech}", "Actor_12/03-02-06-01-02-01-12.wav"))
    assert (corpus.name, brief(corpus)) == ("ravdess", [("03-01-06-01-02-01-12", "fearful", "12")])


def test_the_real_corpora(real_data):
    ravdess, emodb = read(real_data / "ravdess"), read(real_data / "emodb")
    assert set(Counter(u.speaker for u in ravdess.utterances).values()) == {60}
    assert (len(ravdess.utterances), len(ravdess.labels)) == (1440, 8)
    assert Counter(u.label for u in emodb.utterances)["anger"] == 127


def test_the_demo_is_the_same_every_time(demo):
    synthesise(Path("again"))
    assert all((Path("again") / u.audio.name).read_bytes() == u.audio.read_bytes() for u in demo)
    assert read("again").synthetic


def test_casia_in_both_layouts():
    corpus = read(tree("wangzhe/angry/201.wav", "wangzhe/sad/201.wav", "ZhaoZuoxiang/sad/201.wav"))
    Path("corpus/wangzhe/sad/201.peak").write_text("")
    assert corpus.name == "casia" and brief(read("corpus")) == [
        ("ZhaoZuoxiang/sad/201", "sad", "ZhaoZuoxiang"),
        ("wangzhe/angry/201", "angry", "wangzhe"),
        ("wangzhe/sad/201", "sad", "wangzhe"),
    ]
    write_noise("flat/angry/201-angry-wangzhe.wav")
    assert brief(read("flat")) == [("201-angry-wangzhe", "angry", "wangzhe")]


@pytest.fixture
def iemocap():
    dialogs = {"Ses01F_impro01": ["ang", "exc", "xxx"], "Ses05M_script01_1b": ["hap", "fru", "neu"]}
    for dialog, emotions in dialogs.items():
        session = Path(f"corpus/Session{dialog[4]}")
        names = [f"{dialog}_{'MFM'[n]}00{n}" for n in range(3)]
        ratings = [
            f"[6.29 - 8.23]\t{n}\t{e}\t[2.5, 2.5, 2.5]\nC-E2:\tNeutral;\t()\n"
            for n, e in zip(names, emotions, strict=True)
        ]
        files = {
            f"EmoEvaluation/{dialog}.txt": "% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]\n\n"
            + "\n".join(ratings),
            f"EmoEvaluation/._{dialog}.txt": "[\0",
            f"EmoEvaluation/Categorical/{dialog}_e2_cat.txt": "[not a rating",
            f"transcriptions/{dialog}.txt": f"{names[0]} [006.2901-008.2357]: Excuse me: now.\nM: Mm-hmm.\n",
        }
        for name, text in files.items():
            (session / "dialog" / name).parent.mkdir(parents=True, exist_ok=True)
            (session / "dialog" / name).write_text(text)
        for name in names:
            write_noise(session / f"sentences/wav/{dialog}/{name}.wav")
    return "corpus"


def test_iemocap(iemocap):
    corpus = read(iemocap)
    assert (corpus.name, corpus.split) == ("iemocap", "session")
    assert [(u.label, u.speaker, u.session) for u in corpus.utterances] == [
        ("happy", "Ses01F", "01"),
        ("angry", "Ses01M", "01"),
        ("happy", "Ses05M", "05"),
        ("neutral", "Ses05M", "05"),
    ]
    assert corpus.utterances[1].text == "Excuse me: now." and all(u.audio.stem == u.id for u in corpus.utterances)
    assert read(iemocap, excited="keep").labels == ["angry", "excited", "happy", "neutral"]
    assert read(iemocap, excited="drop", improvised=True).labels == ["angry"]
    assert read(iemocap, labels=["frustrated", "angry"]).labels == ["angry", "frustrated"]
    Path("corpus/Session1/dialog/EmoEvaluation/Ses01F_impro01.txt").write_text("[6.29 - 8.23]\tSes01F_imp")
    with pytest.raises(EmotionError, match=r"Ses01F_impro01\.txt, line 1"):
        read(iemocap)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """EMO-DB's download, pointed at a one-clip archive on a loopback server."""
    with zipfile.ZipFile("emodb.zip", "w") as archive:
        archive.write(write_noise("clip.wav"), "wav/03a01Fa.wav")
        archive.writestr("../../escaped.txt", "")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        checksum = "md5:" + hashlib.md5(Path("emodb.zip").read_bytes()).hexdigest()
        url = f"http://127.0.0.1:{server.server_port}/emodb.zip"
        monkeypatch.setenv("EMOTION_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(EmoDB, "download", replace(EmoDB.download, url=url, checksum=checksum))
        yield
        server.shutdown()


def test_a_download_happens_once_and_shows_the_licence(served, capsys):
    assert brief(read("emodb")) == [("03a01Fa", "happiness", "03")]
    assert "CC BY 4.0" in capsys.readouterr().err
    assert list(Path().rglob("escaped.txt")) == [Path("cache/corpora/emodb/escaped.txt")]
    Path("emodb.zip").unlink()
    assert len(read("emodb").utterances) == 1


def test_a_broken_download_leaves_nothing(served):
    Path("emodb.zip").write_bytes(Path("emodb.zip").read_bytes()[:-50])
    with pytest.raises(EmotionError, match="checksum"):
        read("emodb")
    assert not [path for path in Path("cache/corpora").iterdir() if path.suffix != ".lock"]


@settings(derandomize=True, database=None)
@given(st.text("'=+-@1.a "))
def test_escaped_text_is_no_formula_and_reads_back(text):
    assert not escape(text).startswith(("=", "@", "+a", "-a"))
    assert unescape(escape(text)) == text


def test_an_unclosed_quote_swallows_no_rows():
    with pytest.raises(EmotionError, match=r"row 2: .* quote"):
        read(table('audio,label,note\nclips/a.wav,sad,"Well\nclips/b.wav,sad,\n'))


def test_a_users_own_arrangement_of_a_known_corpus_is_not_overridden():
    root = tree("good/03a01Fa.wav", "bad/03a01Wa.wav", "bad/03a01Ta.wav")
    with pytest.raises(EmotionError, match="--corpus folders"):
        read(root)
    assert read(root, corpus="folders").labels == ["bad", "good"]
    assert read(root, corpus="emodb").labels == ["anger", "happiness", "sadness"]
