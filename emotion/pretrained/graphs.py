"""From a torch module on a waveform to an ONNX graph, and from that to one with int8 weights."""

import io
import logging
import tempfile
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import nn

from emotion.media.audio import SAMPLE_RATE
from emotion.pretrained.spectrum import PowerSpectrum

OPSET = 17
WIDE = 256  # a narrower matrix, such as a filter bank, costs little and needs its precision


def traced(module: nn.Module, output: str) -> onnx.ModelProto:
    """Trace a module from "waveform" (1, samples) at any length. The module is changed, and should be a spare."""
    for part in module.modules():
        if isinstance(part, PowerSpectrum):
            part.as_convolution()
    example = torch.randn(1, 2 * SAMPLE_RATE, generator=torch.Generator().manual_seed(0)) / 20
    file = io.BytesIO()
    torch.onnx.register_custom_op_symbolic("aten::mT", _transposed, OPSET)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            module.eval().requires_grad_(False),
            (example,),
            file,  # type: ignore[arg-type]
            dynamo=False,  # that exporter fixes an LSTM's length
            opset_version=OPSET,
            input_names=["waveform"],
            output_names=[output],
            dynamic_axes={"waveform": {1: "samples"}},
        )
    return onnx.load_from_string(file.getvalue())


def _transposed(graph: Any, tensor: Any) -> Any:
    """Teach the exporter `Tensor.mT`."""
    *others, rows, columns = range(tensor.type().dim())
    return graph.op("Transpose", tensor, perm_i=[*others, columns, rows])


def wide_products(model: onnx.ModelProto) -> list[str]:
    """Name the nodes that gain from int8."""
    narrowest = {tensor.name: min(tensor.dims, default=0) for tensor in model.graph.initializer}
    products = (node for node in model.graph.node if node.op_type == "MatMul")
    return [node.name for node in products if narrowest.get(node.input[1], 0) >= WIDE]


def quantised(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return a copy with int8 weights in its wide products."""
    from onnxruntime.quantization import quantize_dynamic

    nodes = wide_products(model)
    if not nodes:
        return model
    with tempfile.TemporaryDirectory() as folder:
        floats, integers = Path(folder, "floats.onnx"), Path(folder, "integers.onnx")
        onnx.save(model, floats)
        disabled = logging.root.manager.disable
        logging.disable(logging.WARNING)  # it advises a preprocessing that the exporter has done
        try:
            # With all eight bits, the sums overflow on a CPU without VNNI.
            quantize_dynamic(floats, integers, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=nodes)
        finally:
            logging.disable(disabled)
        return onnx.load(integers)
