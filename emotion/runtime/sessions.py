"""Graphs on ONNX Runtime."""

from pathlib import Path
from typing import Any


def open_session(graph: bytes | Path) -> Any:
    """Open a graph on one core. Callers give each core a recording of its own, and may share the session."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every length of input
    options.log_severity_level = 4  # errors are raised too
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
