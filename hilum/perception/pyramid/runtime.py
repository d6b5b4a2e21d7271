"""Runs graphs on ONNX Runtime, in the fastest arithmetic that this processor does exactly."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal

import numpy as np
import onnxruntime

from hilum.core.errors import UsageError
from hilum.perception.pyramid.architecture import Floats, Weights
from hilum.perception.pyramid.operators import GraphWriter
from hilum.perception.pyramid.trunk import IMAGE

Precision = Literal["int8", "float32"]
Network = Callable[[Floats], list[Floats]]

RANGE = "range."


def new_graph(weights: Weights, precision: Precision) -> GraphWriter:
    """An empty graph; for int8, `weights` holds the activations' ranges under `RANGE`."""
    if precision == "float32":
        return GraphWriter()
    if precision != "int8":
        raise UsageError(f"unknown precision {precision!r}; choose int8 or float32")
    ranges = {name.removeprefix(RANGE): values for name, values in weights.items() if name.startswith(RANGE)}
    return GraphWriter(ranges, signed_weights=has_byte_dot_product())


def compile_graph(graph: GraphWriter, size: int, outputs: Sequence[str]) -> Network:
    """A thread-safe function from one square image to the outputs, each `(channels, rows, columns)`.

    One image a call on one thread keeps results independent of the batch and of the number of cores,
    and a call on each core is faster than sharing one call among them.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    model = graph.serialise({IMAGE: (1, 1, size, size)}, outputs)
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda image: [output[0] for output in session.run(None, {IMAGE: image[None, None]})]


@cache
def has_byte_dot_product() -> bool:
    """Whether signed weights are safe here, as with VNNI, AMX and Arm's dot product.

    Other x86 processors add pairs of products in 16 bits, which overflows. They get unsigned weights,
    which are slower and give the same result.
    """
    graph, channels = GraphWriter({}), 64
    ones = np.ones((channels, channels, 1, 1), np.float32)
    x = graph.rounded(graph.conv(IMAGE, ones[:, :1], np.zeros(channels, np.float32)), 1 / 255, 0)
    x = graph.rounded(graph.conv(x, ones, np.zeros(channels, np.float32)), 1 / 2, 0)
    return bool(np.all(compile_graph(graph, 8, [x])(np.ones((8, 8), np.float32))[0] == channels))
