"""Captures a network once with torch.export, and decomposes that graph into standard ONNX.

`engine_graph` writes the same capture out for the CUDA engine:

    captured = capture(lower(network), tile)
    onnx_model = to_onnx(captured)
    engine_graph = to_graph(captured)
"""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import onnx
import torch
from torch.export import ExportedProgram

from lssdet_edge.box_rules import VIEW
from lssdet_edge.models.base import TileNetwork
from lssdet_edge.ops.dispatch import REFERENCES

OPSET = 18  # the exporter's own, and within reach of TensorRT 10.3
MAX_BATCH = 4096
EXAMPLE_BATCH = 2  # torch.export would take a batch of 1 for a constant


@dataclass(frozen=True)
class Capture:
    """A network, and its graph for one tile size and any batch size, with the fused ops still whole."""

    network: TileNetwork
    program: ExportedProgram


def capture(network: TileNetwork, tile: int) -> Capture:
    """Traces a detector or a segmenter, which `lower` has usually rewritten, on tiles of this side."""
    return Capture(network, _export(network, torch.zeros(EXAMPLE_BATCH, 1, tile, tile, dtype=torch.uint8)))


def to_onnx(captured: Capture) -> onnx.ModelProto:
    """Standard ONNX, in which each fused op is its reference. The input is `tiles`."""
    with quietly():
        program = captured.program.run_decompositions(dict(REFERENCES))
    return _onnx_model(program, ["tiles"], captured.network.outputs, batch_axis="batch")


def refiner_to_onnx(refiner: TileNetwork) -> onnx.ModelProto:
    """A box refiner in standard ONNX. The inputs are `views` and `sides`."""
    return module_to_onnx(
        refiner, {"views": torch.zeros(1, VIEW, VIEW, dtype=torch.uint8), "sides": torch.ones(2)}, "targets"
    )


def module_to_onnx(module: TileNetwork, examples: dict[str, torch.Tensor], batch_axis: str) -> onnx.ModelProto:
    """A module with no fused op in standard ONNX. `examples` has one item of a batch of each input, by its name."""
    batches = (torch.stack([example] * EXAMPLE_BATCH) for example in examples.values())
    return _onnx_model(_export(module, *batches), list(examples), module.outputs, batch_axis)


def _export(network: TileNetwork, *examples: torch.Tensor) -> ExportedProgram:
    any_batch = {0: torch.export.Dim("batch", max=MAX_BATCH)}
    with quietly():
        return torch.export.export(network, examples, dynamic_shapes=[any_batch] * len(examples))


def _onnx_model(
    program: ExportedProgram, inputs: list[str], outputs: tuple[str, ...], batch_axis: str
) -> onnx.ModelProto:
    with quietly():
        exported = torch.onnx.export(
            program,
            input_names=inputs,
            output_names=outputs,
            dynamic_shapes=[{0: batch_axis}] * len(inputs),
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
