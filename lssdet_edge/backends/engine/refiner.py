"""A refiner's float32 ONNX graph as the layers that `refine_kernel` runs."""

from __future__ import annotations

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from lssdet_edge.backends.engine.program import Upload
from lssdet_edge.box_rules import TYPICAL_LOG_SIDE, UNIT, VIEW


class _Dense(NamedTuple):
    """A convolution. A linear layer is one on a single pixel."""

    weight: NDArray[np.float32]  # (kernel, kernel, channels in, channels out)
    bias: NDArray[np.float32]
    stride: int
    side: int  # of its input


def upload_refiner(kernels: ModuleType, graph: bytes, upload: Upload) -> NDArray[Any]:
    """The kernel's record of each layer, with its weights on the device."""
    records = []
    for weight, bias, stride, side in _layers(onnx.load_from_string(graph).graph):
        kernel, _, inputs, channels = weight.shape
        addresses = (upload(np.ascontiguousarray(each, np.float32)) for each in (weight, bias))
        records.append((*addresses, kernel, stride, side, inputs, channels))
    return np.array(records, kernels.REFINER_LAYER)


def _layers(graph: onnx.GraphProto) -> list[_Dense]:
    """The graph's constants are folded in. `mix` and `scale` become one layer, whose last two inputs are log sides."""
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    layers = []
    side = VIEW
    gain = 1 / 255
    for node in graph.node:
        if node.op_type == "Conv":
            weight, bias = (constants[name] for name in node.input[1:])
            stride = onnx.helper.get_node_attr_value(node, "strides")[0]
            layers.append(_Dense(weight.transpose(2, 3, 1, 0) * gain, bias, stride, side))
            side //= stride
            gain = 1

    mix, scale, head = (constants[f"{name}.weight"] for name in ("mix", "scale", "head"))
    mix_by_pixel = mix.reshape(len(mix), -1, side * side).transpose(0, 2, 1).reshape(mix.shape)
    joined = np.hstack([mix_by_pixel, scale])
    joined_bias = constants["mix.bias"] + constants["scale.bias"] - TYPICAL_LOG_SIDE * scale.sum(1)
    layers.append(_Dense(joined.T[None, None], joined_bias, 1, 1))
    layers.append(_Dense(head.T[None, None] * UNIT, constants["head.bias"] * UNIT, 1, 1))
    return layers
