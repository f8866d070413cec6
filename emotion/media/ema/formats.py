"""The file formats of articulographs. Errors give the cause, and leave naming the file to the caller."""

import re
import struct
import zlib
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from emotion.errors import EmotionError, require

EMA_SUFFIXES = frozenset({".mat", ".pos", ".ema", ".tsv"})
NDI_HEADERS = (b"Wav Time", b"AudioTime")
STEM_SENSORS = ["upper_lip", "lower_lip", "left_lip", "right_lip", "tongue_root", "tongue_middle", "tongue_tip"]
MAT_MATRIX, MAT_ZIPPED = 14, 15
MAT_TYPES = {*range(1, 19)} - {8, 10, 11}
EST_UNITS_MM = {500: 0.01, 200: 10.0}  # the file does not say; its rate tells MOCHA-TIMIT from mngu0


class Track(NamedTuple):
    positions: np.ndarray  # (frames, sensors, 3) in millimetres; NaN where a sensor dropped out
    rate: float  # Hz
    sensors: list[str]


def read_track(path: Path) -> Track:
    """Read any known format, leaving out the channels that never carry a signal."""
    reader = {".mat": _matlab, ".pos": _carstens, ".ema": _est, ".tsv": _ndi}.get(path.suffix.lower())
    if reader is None:
        raise EmotionError(f"it is not an EMA file ({', '.join(sorted(EMA_SUFFIXES))})")
    require(path.stat().st_size, "the file is empty")
    try:
        with np.errstate(all="ignore"):
            positions, rate, sensors = reader(path)
            positions = positions.astype(np.float64)
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        raise EmotionError(f"the file is damaged ({error})") from error
    require(1 <= rate <= 100_000, f"a rate of {rate} Hz is not possible")
    require(len(positions), "the file holds no frames")
    # Devices write zeros, or huge numbers, for a sensor that they cannot see.
    seen = positions.any(axis=2) & (np.abs(positions) < 1e4).all(axis=2)
    positions[~seen] = np.nan
    live = np.flatnonzero(seen.any(axis=0))
    require(len(live), "no sensor has a signal")
    return Track(positions[:, live], float(rate), [sensors[number] for number in live])


def is_ndi(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(32).removeprefix(b"\xef\xbb\xbf").startswith(NDI_HEADERS)


def _matlab(path: Path) -> Track:
    """Read STEM-E2VA's matrix, or MVIEW's array of structs."""
    from scipy.io import loadmat

    data = path.read_bytes()
    try:
        order = {b"IM": "<", b"MI": ">"}.get(data[126:128])
        if order:
            _check_elements(memoryview(data)[128:], order)
        variables = [value for name, value in loadmat(BytesIO(data), simplify_cells=True).items() if name[:2] != "__"]
    except Exception as error:  # scipy raises all kinds on a broken file
        raise EmotionError(f"it is truncated, or not a MATLAB file of version 7 or below ({error})") from error
    require(len(variables) == 1, f"it holds {len(variables)} variables, not one")
    value: Any = variables[0]
    if isinstance(value, list):
        channels = [channel for channel in value if channel["NAME"].upper() != "AUDIO"]
        layouts = {(channel["SRATE"], np.shape(channel["SIGNAL"])[:-1]) for channel in channels}
        require(len(layouts) == 1, "its sensors differ in rate or length")
        positions = np.stack([channel["SIGNAL"][:, [0, 1, 2]] for channel in channels], axis=1)
        return Track(positions, float(channels[0]["SRATE"]), [channel["NAME"] for channel in channels])
    shape = np.shape(value)
    require(shape[1:] == (42,), f"its shape is {shape}, not (frames, 42): 7 sensors by 6 values")
    return Track(value.reshape(-1, 7, 6)[..., :3], 250, STEM_SENSORS)


def _check_elements(data: memoryview, order: str, wanted: int = 0) -> None:
    """scipy crashes the process where it expects numbers, and finds a type that MATLAB 5 lacks or none at all."""
    while len(data):
        kind, size = struct.unpack_from(f"{order}II", data)
        kind, size = (kind & 0xFFFF, 0) if kind >> 16 else (kind, size)  # a small element fits in its tag
        if kind not in MAT_TYPES or size > len(data) - 8:
            raise ValueError("an element is damaged")
        body, data, wanted = data[8 : 8 + size], data[8 + size + (kind != MAT_ZIPPED) * (-size % 8) :], wanted - 1
        if kind == MAT_ZIPPED:
            _check_elements(memoryview(zlib.decompressobj().decompress(body)), order)  # real files may lack its end
        elif kind == MAT_MATRIX and size:
            (flags,) = struct.unpack_from(f"{order}I", body, 8)
            parts = 6 if flags & 0xFF == 5 else 4 if flags & 0xFF > 3 else 3  # sparse, numbers, or a container
            _check_elements(body, order, parts + bool(flags & 0x800))  # and an imaginary part
    if wanted > 0:
        raise ValueError("an element is missing")


def _carstens(path: Path) -> Track:
    """An AG501 file has a header. An AG500 file has none, and always 12 channels at 200 Hz."""
    data, channels, rate = path.read_bytes(), 12, 200.0
    if data.startswith(b"AG50x"):
        size = int(data.split(b"\n", 2)[1])
        header = dict(re.findall(r"(\w+)=(\S+)", data[:size].decode("latin-1")))
        data, channels, rate = data[size:], int(header["NumberOfChannels"]), float(header["SamplingFrequencyHz"])
    positions = _frames(data, "<f4", channels * 7).reshape(-1, channels, 7)[..., :3]
    return Track(positions, rate, [str(number + 1) for number in range(channels)])


def _est(path: Path) -> Track:
    text, _, data = path.read_bytes().partition(b"EST_Header_End\n")
    require(text.startswith(b"EST_File Track") and data, "it is truncated, or not an EST_Track file")
    header = dict(re.findall(r"^(\w+)[ \t]+(\S+)", text.decode("latin-1"), re.MULTILINE))
    require(header.get("DataType", "binary") == "binary", "only binary EST_Track files are read")
    rows = _frames(data, {"01": "<f4", "10": ">f4"}[header["ByteOrder"]], int(header["NumChannels"]) + 2)
    require(len(rows) == int(header["NumFrames"]), f"it is truncated: {len(rows)} of {header['NumFrames']} frames")
    require(len(rows) > 1, "it has fewer than two frames")
    rate = round((len(rows) - 1) / np.float64(rows[-1, 0] - rows[0, 0]))
    require(rate in EST_UNITS_MM, f"its unit is unknown: {rate} Hz is neither MOCHA-TIMIT's rate nor mngu0's")

    sensors: dict[str, np.ndarray] = {}
    for number, values in enumerate(rows[:, 2:].T):
        name = re.fullmatch(r"(.+)_p?([xyz])", header[f"Channel_{number}"])
        if name:
            sensors.setdefault(name[1], np.zeros((len(rows), 3)))[:, "xyz".index(name[2])] = values
    require(sensors, "no channel is named like a position, such as tt_x or T1_px")
    positions = np.stack(list(sensors.values()), axis=1) * EST_UNITS_MM[rate]
    positions[rows[:, 1] == 0] = np.nan
    return Track(positions, rate, list(sensors))


def _ndi(path: Path) -> Track:
    """NDI Wave's two dialects."""
    require(is_ndi(path), "it is not an NDI Wave table, which starts with 'Wav Time' or 'AudioTime[s]'")
    header, *rows = (line.split("\t") for line in path.read_text("utf-8-sig").splitlines() if line.strip())
    require(all(len(row) == len(header) for row in rows), "it is truncated: a row has not the header's length")
    require(len(rows) > 1, "it has fewer than two frames")

    def numbers(first: int, count: int) -> np.ndarray:
        return np.array([[float(c.replace(",", ".").strip() or "nan") for c in r[first : first + count]] for r in rows])

    sensors = {}
    for column, title in enumerate(header):
        if title == "Tx":  # after the sensor's name, frame, state and quaternion
            present = np.array([[row[column - 5] == "OK"] for row in rows])
            sensors[header[column - 7]] = np.where(present, numbers(column, 3), np.nan)
        elif title == "X[mm]":  # after "Sensor 3 Id" and its status
            sensors[header[column - 2].split()[1]] = numbers(column, 3)

    # The device skips a frame now and then, so rows are placed by their time.
    times = numbers(0, 1)[:, 0]
    steps = np.diff(times) / np.median(np.diff(times))
    require(times[-1] > times[0] and steps.min() >= 0 and steps.mean() < 10, "its times do not rise steadily")
    frames = np.concatenate([[0], steps.round().cumsum()]).astype(int)
    positions = np.full((frames[-1] + 1, len(sensors), 3), np.nan)
    positions[frames] = np.stack(list(sensors.values()), axis=1)
    return Track(positions, frames[-1] / (times[-1] - times[0]), list(sensors))


def _frames(data: bytes, dtype: str, width: int) -> np.ndarray:
    whole = width > 0 and data and len(data) % (4 * width) == 0
    require(whole, f"it is truncated: {len(data)} bytes are not whole frames of {width} values")
    return np.frombuffer(data, dtype).reshape(-1, width)
