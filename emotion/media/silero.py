"""Silero's speech detector (MIT, github.com/snakers4/silero-vad), on ONNX Runtime.

Its own graph convolves each frame separately, which takes four fifths of its time. We run the same weights with
each convolution written as one product over all frames.
"""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from emotion.errors import EmotionError
from emotion.runtime.sessions import open_session
from emotion.storage import cache as disk
from emotion.storage.files import digest, file_digest

FRAME, CONTEXT = 512, 64  # samples: a frame, and those before it that the detector also sees
MEMORY, WARM_UP = 128, 12  # frames: between fresh starts, and those heard again at each
STRIDES = (1, 2, 2, 1)  # of the convolutions over a frame's four spectra

GRAPH = """
<ir_version: 8, opset_import: ["": 17]>
silero (float[N, 576] frames, float[1, 1, 128] h, float[1, 1, 128] c)
    => (float[N, 1, 1, 1] logits, float[1, 1, 128] next_h, float[1, 1, 128] next_c)
<int64[4] pads = {0, 0, 0, 64}, int64[3] in_halves = {-1, 5, 128}, int64[2] flat = {-1, 516},
 int64[1] zero = {0}, int64[1] one = {1}, int64[1] four = {4}, int64[1] five = {5}>
{
    padded = Pad<mode = "reflect">(frames, pads)
    halves = Reshape(padded, in_halves)
    early = Slice(halves, zero, four, one)
    late = Slice(halves, one, five, one)
    windows = Concat<axis = 2>(early, late)
    real = MatMul(windows, cosines)
    imaginary = MatMul(windows, sines)
    real_power = Mul(real, real)
    imaginary_power = Mul(imaginary, imaginary)
    power = Add(real_power, imaginary_power)
    spectra = Sqrt(power)
    x0 = Reshape(spectra, flat)
    y0 = Gemm(x0, weight0, bias0)
    x1 = Relu(y0)
    y1 = Gemm(x1, weight1, bias1)
    x2 = Relu(y1)
    y2 = Gemm(x2, weight2, bias2)
    x3 = Relu(y2)
    y3 = Gemm(x3, weight3, bias3)
    x4 = Relu(y3)
    sequence = Unsqueeze(x4, one)
    states, next_h, next_c = LSTM<hidden_size = 128>(sequence, lstm_w, lstm_r, lstm_b, "", h, c)
    active = Relu(states)
    unbiased = MatMul(active, output_weight)
    logits = Add(unbiased, output_bias)
}
"""

_FRESH = np.zeros((1, 1, 128), np.float32)


class Silero:
    """It listens to one stream. Its memory starts afresh now and then, or it would grow used to a steady voice."""

    def __init__(self) -> None:
        self._h = self._c = _FRESH
        self._heard = 0  # frames
        self._recent = np.zeros((0, CONTEXT + FRAME), np.float32)

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """Return the log-odds of speech for the next frames, given as rows of CONTEXT + FRAME samples."""
        logits = []
        for part in np.split(frames, range(MEMORY - self._heard % MEMORY, len(frames), MEMORY)):
            rows = part
            if self._heard % MEMORY == 0:
                self._h = self._c = _FRESH
                rows = np.concatenate([self._recent, part])
            found, self._h, self._c = _session().run(None, {"frames": rows, "h": self._h, "c": self._c})
            logits.append(found.ravel()[-len(part) :])
            self._heard += len(part)
            self._recent = np.concatenate([self._recent, part[-WARM_UP:]])[-WARM_UP:]
        return np.concatenate(logits)


def model_file() -> Path:
    """Find the weights without importing their package, which would set torch to one thread."""
    package = find_spec("silero_vad")
    if package is None or package.origin is None:
        raise EmotionError("The speech detector is missing. Install it: pip install --no-deps 'silero-vad~=6.3.0'")
    return Path(package.origin).parent / "data/silero_vad_16k_sequence.onnx"


@cache
def _session() -> Any:
    # It is cached because importing onnx takes longer than a whole prediction.
    entry = disk.feature_folder(digest("silero", GRAPH)) / file_digest(model_file())
    return open_session(disk.remembered(entry, _build))


def _build() -> bytes:
    import onnx
    from onnx import numpy_helper

    stock = onnx.load(model_file()).graph
    found = {tensor.name: numpy_helper.to_array(tensor) for tensor in stock.initializer}
    lstm = next(node for node in stock.node if node.op_type == "LSTM")
    weights = {name: found[key] for name, key in zip(("lstm_w", "lstm_r", "lstm_b"), lstm.input[1:4], strict=True)}
    weights["cosines"], weights["sines"] = np.split(found["stft.forward_basis_buffer"][:, 0].T, 2, axis=1)
    weights["output_weight"], weights["output_bias"] = found["output.weight"][0], found["output.bias"]
    steps = 4
    for number, stride in enumerate(STRIDES):
        weights[f"weight{number}"] = _as_matrix(found[f"encoder.{number}.weight"], steps, stride)
        steps = len(range(0, steps, stride))
        weights[f"bias{number}"] = np.tile(found[f"encoder.{number}.bias"], steps)
    model = onnx.parser.parse_model(GRAPH)
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    return model.SerializeToString()


def _as_matrix(kernel: np.ndarray, steps: int, stride: int) -> np.ndarray:
    """Write a padded convolution of width 3 as a matrix from all its input steps to all its output steps."""
    outputs, inputs, _ = kernel.shape
    starts = range(0, steps, stride)
    matrix = np.zeros((steps + 2, inputs, len(starts), outputs), np.float32)
    for number, start in enumerate(starts):
        matrix[start : start + 3, :, number] = kernel.T
    return matrix[1:-1].reshape(steps * inputs, -1)
