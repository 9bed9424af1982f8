"""Captures a network once with torch.export, and decomposes that graph into standard ONNX."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import onnx
import torch
from torch.export import ExportedProgram

from lssdet_edge.models.base import TileNetwork
from lssdet_edge.ops.dispatch import REFERENCES

OPSET = 18  # the exporter's own, and within reach of TensorRT 10.3


def capture(network: torch.nn.Module, tile: int) -> ExportedProgram:
    """The graph for any batch size, with the fused ops still whole."""
    example = torch.zeros(2, 1, tile, tile, dtype=torch.uint8)
    return torch.export.export(network, (example,), dynamic_shapes=[{0: torch.export.Dim("batch", max=4096)}])


def to_onnx(network: TileNetwork, tile: int) -> onnx.ModelProto:
    with quietly():
        program = capture(network, tile).run_decompositions(dict(REFERENCES))
        exported = torch.onnx.export(
            program,
            input_names=["tiles"],
            output_names=network.outputs,
            dynamic_shapes=[{0: "batch"}],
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
