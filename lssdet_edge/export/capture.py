"""Captures a network once with torch.export, and decomposes that graph into standard ONNX."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import onnx
import torch
from torch.export import ExportedProgram

from lssdet_edge.architectures import VIEW
from lssdet_edge.models.base import TileNetwork
from lssdet_edge.ops.dispatch import REFERENCES

OPSET = 18  # the exporter's own, and within reach of TensorRT 10.3


def capture(network: torch.nn.Module, tile: int) -> ExportedProgram:
    """The graph for any batch size, with the fused ops still whole."""
    return _batched(network, torch.zeros(2, 1, tile, tile, dtype=torch.uint8))


def _batched(network: torch.nn.Module, *examples: torch.Tensor) -> ExportedProgram:
    batch = {0: torch.export.Dim("batch", max=4096)}
    return torch.export.export(network, examples, dynamic_shapes=[batch] * len(examples))


def to_onnx(network: TileNetwork, tile: int) -> onnx.ModelProto:
    with quietly():
        return _onnx(capture(network, tile).run_decompositions(dict(REFERENCES)), ["tiles"], network.outputs, "batch")


def refiner_to_onnx(refiner: TileNetwork) -> onnx.ModelProto:
    with quietly():
        program = _batched(refiner, torch.zeros(2, 1, VIEW, VIEW, dtype=torch.uint8), torch.ones(2, 2))
        return _onnx(program, ["views", "sides"], refiner.outputs, "targets")


def _onnx(program: ExportedProgram, inputs: list[str], outputs: tuple[str, ...], axis: str) -> onnx.ModelProto:
    exported = torch.onnx.export(
        program,
        input_names=inputs,
        output_names=outputs,
        dynamic_shapes=[{0: axis}] * len(inputs),
        opset_version=OPSET,
        verbose=False,
    )
    assert exported is not None
    model: onnx.ModelProto = exported.model_proto
    # The exporter's notes hold stack traces, with the paths of the machine that ran it.
    graph = model.graph
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del item.metadata_props[:]
    return model


@contextmanager
def quietly() -> Iterator[None]:
    """Holds back the exporters' advice, which is about their own internals."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)
