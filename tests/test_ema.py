import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import write_manifest
from scipy.io import loadmat, savemat

import emotion
from emotion import EmotionError
from emotion.features.articulation import EMAStats
from emotion.media.ema import load_ema, read_track
from emotion.utterance import Utterance

TIME = np.arange(200)[:, None, None]
MOVEMENT = 20 + 10 * np.arange(6).reshape(2, 3) + np.sin(TIME / 20)  # (200 frames, 2 sensors, 3) in mm


def with_angles(positions, channels, values):
    return np.pad(positions, [(0, 0), (0, channels - positions.shape[1]), (0, values - 3)])


def write_stem(positions):
    savemat("a.mat", {"a": with_angles(positions, 7, 6).reshape(-1, 42)})
    return "a.mat", 250


def write_mview(positions):
    channels = [("AUDIO", 16000, np.ones((9, 1)))]
    channels += [(name, 100, with_angles(positions, 2, 6)[:, n]) for n, name in enumerate(["TT", "UL"])]
    savemat("a.mat", {"a": np.array(channels, dtype=[("NAME", "O"), ("SRATE", "O"), ("SIGNAL", "O")])})
    return "a.mat", 100


def write_ag500(positions):
    with_angles(positions, 12, 7).astype("<f4").tofile("a.pos")
    return "a.pos", 200


def write_ag501(positions):
    header = b"AG50xDATA_V003\n00000128\nNumberOfChannels=8\nSamplingFrequencyHz=1250\n".ljust(128, b"\0")
    Path("a.POS").write_bytes(header + with_angles(positions, 8, 7).astype("<f4").tobytes())
    return "a.POS", 1250


def write_est(positions, rate=200, unit=10, order="01", suffix="p"):
    header = f"EST_File Track\nDataType binary\nByteOrder {order}\nNumFrames {len(positions)}\nNumChannels 6\n"
    header += "".join(f"Channel_{n} T{n // 3}_{suffix}{'xyz'[n % 3]}\n" for n in range(6)) + "EST_Header_End\n"
    rows = np.c_[np.arange(len(positions)) / rate, np.ones(len(positions)), positions.reshape(-1, 6) / unit]
    Path("a.ema").write_bytes(header.encode() + rows.astype("<f4" if order == "01" else ">f4").tobytes())
    return "a.ema", rate


def write_mocha(positions):
    return write_est(positions, rate=500, unit=0.01, order="10", suffix="")


def write_ndi_a(positions):
    lines = ["Wav Time" + "".join(f"\tCH{n}\tFrame\tState\tQ0\tQx\tQy\tQz\tTx\tTy\tTz\t " for n in range(2))]
    for frame, sensors in enumerate(positions):
        cells = ["OK\t0\t0\t0\t0\t{}\t{}\t{}".format(*p) if p[0] == p[0] else "Bad Fit" + "\t1" * 7 for p in sensors]
        lines.append(f"{frame / 200}" + "".join(f"\tCH\t{frame}\t{cell}\t " for cell in cells))
    Path("a.tsv").write_text("\r\n".join(lines))
    return "a.tsv", 200


def write_ndi_b(positions):
    titles = "".join(f"\tSensor {n} Id\tSensor {n} Status\tX[mm]\tY[mm]\tZ[mm]\tQ0\tQx\tQy\tQz" for n in (1, 3))
    rows = [
        f"{n / 100}" + "".join("\t0\t55\t{}\t{}\t{}\t0\t0\t0\t0".format(*p) for p in ps)
        for n, ps in enumerate(positions)
    ]
    del rows[100]  # the device skips frames
    Path("a.tsv").write_text("\n".join(["AudioTime[s]" + titles, *rows]).replace("nan", ""))
    return "a.tsv", 100


WRITERS = [write_stem, write_mview, write_ag500, write_ag501, write_est, write_mocha, write_ndi_a, write_ndi_b]


def clip(name):
    return Utterance("a", ema=Path(name))


@pytest.mark.parametrize("write", WRITERS)
def test_every_format_gives_millimetres_and_fills_short_gaps(write):
    positions = MOVEMENT.copy()
    positions[50:53, 1] = np.nan
    name, rate = write(positions)
    track = load_ema(clip(name))
    assert track.rate == pytest.approx(rate) and len(track.sensors) == 2
    np.testing.assert_allclose(track.positions, MOVEMENT, atol=0.01)
    np.testing.assert_array_equal(load_ema(clip(name), track.sensors[::-1]).positions, track.positions[:, ::-1])


@pytest.mark.parametrize("write", WRITERS)
def test_damaged_files_raise_only_our_error(write):
    path, random = Path(write(MOVEMENT)[0]), np.random.default_rng(0)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2 + 3])
    with pytest.raises(EmotionError, match="truncated"):
        read_track(path)
    if path.suffix != ".mat":  # scipy's own parser
        for _ in range(100):
            damaged = np.frombuffer(whole, np.uint8).copy()
            damaged[random.integers(0, 300, 3)] = random.integers(0, 256, 3)
            path.write_bytes(damaged.tobytes())
            with suppress(EmotionError):
                read_track(path)


def test_long_gaps_and_absent_sensors_are_named():
    positions = MOVEMENT.copy()
    positions[50:100, 1] = np.nan
    name, _ = write_mview(positions)
    with pytest.raises(EmotionError, match=r"UL drops out for 0\.50 s"):
        load_ema(clip(name))
    with pytest.raises(EmotionError, match="sensor JAW"):
        load_ema(clip(name), ["tt", "JAW"])
    assert load_ema(clip(name), ["tt"]).sensors == ["TT"]


@pytest.mark.parametrize(
    ("name", "shape", "rate", "first"),
    [
        ("ag501-0023.pos", (896, 9), 250, [-114.07, -69.58, 6.4]),
        ("ag500-0025.pos", (20, 12), 200, [-58.79, 131.51, -3.42]),
        ("mview-F01_B01_S01_R01_N.mat", (262, 8), 100, None),
        ("ndi-a.tsv", (400, 11), 200.16, [-72.628, 146.814, -147.199]),
        ("ndi-b.tsv", (101, 7), 100.08, [45.17, 68.635, -169.454]),
    ],
)
def test_real_device_files(real_data, name, shape, rate, first):
    track = load_ema(clip(real_data / "samples/ema" / name))
    assert track.positions.shape == (*shape, 3) and track.rate == pytest.approx(rate, abs=0.01)
    assert first is None or track.positions[0, 0] == pytest.approx(first, abs=0.01)
    assert EMAStats()(clip(real_data / "samples/ema" / name)).shape == (4 * shape[1],)


def test_the_values_by_hand():
    positions = np.array([[[1, 1, 1], [5, 1, 1]], [[1, 1.6, 1.8], [5, 1, 1]]])
    values = EMAStats()(clip(write_stem(positions)[0]))
    np.testing.assert_allclose(values, [-2, 2, 0.15, -0.15, 0.2, -0.2, 250, 0], atol=1e-5)


@pytest.mark.parametrize("displacement", ["position", "deviation"])
def test_moving_the_whole_head_changes_nothing(displacement):
    feature = EMAStats(displacement=displacement)
    here, there = (feature(clip(write_stem(MOVEMENT + shift)[0])) for shift in (0, np.array([100, -40, 7])))
    np.testing.assert_allclose(here, there, atol=1e-4)


def test_bad_pairs_are_all_reported_by_id(demo):
    savemat("short.mat", {"a": loadmat(demo[1].ema)["ema"][:100]})
    savemat("shape.mat", {"a": np.ones((300, 40))})
    broken = [replace(u, ema=ema) for u, ema in zip(demo, ["", "short.mat", "shape.mat"], strict=False)]
    manifest = write_manifest("a.csv", [*broken, *demo[3:]], ("audio", "ema", "speaker"))
    with pytest.raises(EmotionError) as refusal:
        emotion.fit("bi_mgan", manifest)
    lines = str(refusal.value).splitlines()[1:]
    for line, utterance, cause in zip(
        lines, demo[:3], ["no ema file", "EMA 0.40 s", "shape.mat: its shape is (300, 40)"], strict=True
    ):
        assert utterance.id in line and cause in line


def test_stem_e2va_under_speaker_folders(demo):
    for target, source in [
        ("wavfiles/DPMIA01.wav", "audio"),
        ("matfiles/DPMIA01.mat", "ema"),
        ("matfiles/DPMMS02.mat", "ema"),
        ("glottalwave/DPMIA01.wav", "audio"),
    ]:
        (Path("stem/DP") / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(getattr(demo[0], source), Path("stem/DP") / target)
    pair, lone = emotion.read_corpus("stem").utterances
    assert (pair.label, pair.speaker, pair.audio.parent.name, pair.ema.name) == (
        "angry",
        "DP",
        "wavfiles",
        "DPMIA01.mat",
    )
    assert (lone.label, lone.audio) == ("sad", None)


@pytest.mark.parametrize(("place", "byte"), [(176, 99), (176, 8), (145, 8)])
def test_a_damaged_matlab_tag_does_not_crash_the_process(place, byte):
    savemat("a.mat", {"a": np.ones((30, 42))})
    data = bytearray(Path("a.mat").read_bytes())
    data[place] = byte
    Path("a.mat").write_bytes(data)
    with pytest.raises(EmotionError, match="an element is"):
        read_track(Path("a.mat"))
