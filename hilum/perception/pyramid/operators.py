"""Writes an ONNX graph from NumPy weights, in float32 or in 8-bit integers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from hilum.perception.pyramid.architecture import Floats, Weights


class GraphWriter:
    """Collects operators; tensors are passed around by name.

    With `ranges` (each activation's least and greatest value by channel), activations are rounded
    to bytes, and ONNX Runtime runs the operators between two such roundings in integers.
    """

    def __init__(self, ranges: Weights | None = None, *, signed_weights: bool = True) -> None:
        self.activations: list[str] = []
        self._ranges = ranges
        self._signed_weights = signed_weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._grids: dict[str, tuple[float, int]] = {}
        self._units: dict[str, Floats] = {}

    def op(self, kind: str, *inputs: str | NDArray[Any], name: str = "", **attributes: Any) -> str:
        """Adds one operator, whose array inputs become constants, and names its result."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        name = name or f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def activation(self, x: str, name: str) -> str:
        """Marks `x` as the activation `name`: a place where the integer graph rounds."""
        if self._ranges is None:
            self.activations.append(name)
            return self.op("Identity", x, name=name)
        low, high = float(self._ranges[name][0].min()), float(self._ranges[name][1].max())
        step = max(high - low, 1e-6) / 255
        return self.rounded(x, step, round(-low / step))

    def balanced(self, x: str, name: str) -> str:
        """An `activation` of non-negative `x`, for convolutions only, with a grid for each channel.

        A stem's fine-edge channels are faint, and one grid for all would round them away.
        """
        if self._ranges is None:
            return self.activation(x, name)
        highs = self._ranges[name][1]
        units = 1.5 * np.maximum(highs, highs.max() / 16)[:, None, None]
        result = self.rounded(self.op("Mul", x, 1 / units), 1 / 255, 0)
        self._units[result] = units
        return result

    def rounded(self, x: str, step: float, zero: int) -> str:
        """`x` on a grid of 256 values; in float32, only clipped to the grid's ends."""
        if self._ranges is None:
            return self.op("Clip", x, scalar(-zero * step), scalar((255 - zero) * step))
        grid = scalar(step), np.array(zero, np.uint8)
        result = self.op("DequantizeLinear", self.op("QuantizeLinear", x, *grid), *grid)
        self._grids[result] = step, zero
        return result

    def pool(self, kind: str, x: str, kernel: int = 2, pad: int = 0) -> str:
        """Halves the side of `x`."""
        result = self.op(kind, x, kernel_shape=[kernel] * 2, strides=[2, 2], pads=[pad] * 4)
        return self.rounded(result, *self._grids[x]) if x in self._grids else result

    def conv(self, x: str, weight: Floats, bias: Floats, stride: int = 1, dilation: int = 1) -> str:
        """A convolution padded to keep the side; in integers where `x` is rounded."""
        pad = weight.shape[-1] // 2 * dilation
        shape: dict[str, Any] = {
            "strides": [stride] * 2,
            "pads": [pad] * 4,
            "dilations": [dilation] * 2,
        }
        if x not in self._grids:
            return self.op("Conv", x, weight, bias, **shape)
        step = np.float32(self._grids[x][0])
        weight = weight * self._units.get(x, scalar(1))
        # A dead filter's tiny step would overflow its 32-bit bias.
        steps = np.maximum(np.abs(weight).max(axis=(1, 2, 3)) / 127, np.abs(bias) / step / 2**30)
        steps = np.maximum(steps, 1e-12).astype(np.float32)
        zero, dtype = (0, np.int8) if self._signed_weights else (128, np.uint8)
        integers = (np.rint(weight / steps[:, None, None, None]) + zero).astype(dtype)
        offsets = np.rint(bias / (steps * step)).astype(np.int32)
        return self.op(
            "Conv",
            x,
            self.op("DequantizeLinear", integers, steps, np.full(len(steps), zero, dtype), axis=0),
            self.op("DequantizeLinear", offsets, steps * step, axis=0),
            **shape,
        )

    def serialise(self, inputs: Mapping[str, Sequence[int]], outputs: Sequence[str]) -> bytes:
        """The model's bytes, for float32 inputs of the given shapes."""
        graph = helper.make_graph(
            self._nodes,
            "hilum",
            [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s) for n, s in inputs.items()],
            [onnx.ValueInfoProto(name=name) for name in outputs],
            self._constants,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(value, name))
        return name


def scalar(value: float) -> Floats:
    return np.array(value, np.float32)
