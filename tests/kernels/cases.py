"""Inputs for the kernels: the shapes that the models use, and awkward ones. Needs only torch."""

import importlib
from dataclasses import dataclass

import torch

from lssdet_edge import models, ops
from lssdet_edge.models.blocks import CSAT, DilatedSeparable, Ghost
from lssdet_edge.models.dscnn import Rise

# The package exports each op under the name of its module.
csat, dsconv, ghost, ms_pool, strip_pool = (importlib.import_module(f"lssdet_edge.ops.{name}") for name in ops.__all__)

IMPLEMENTATIONS = {
    "csat": (csat.reference, csat.allocate, csat.fused),
    "ghost": (ghost.reference, ghost.allocate, ghost.fused),
    "dsconv": (dsconv.reference, dsconv.allocate, dsconv.fused),
    "ms_pool": (ms_pool.reference, ms_pool.allocate, ms_pool.fused),
    "ms_pool_backward": (ms_pool.backward_reference, ms_pool.backward_allocate, ms_pool.backward_fused),
    "strip_pool": (strip_pool.reference, strip_pool.allocate, strip_pool.fused),
    "strip_pool_backward": (strip_pool.backward_reference, strip_pool.backward_allocate, strip_pool.backward_fused),
}


@dataclass(frozen=True)
class Case:
    op: str
    shapes: tuple
    options: tuple = ()
    layout: str = "channels_last"

    def __str__(self):
        shapes = ("x".join(map(str, shape)) for shape in self.shapes[: 3 if self.op == "dsconv" else 2])
        return "-".join([self.op, *shapes, *map(str, self.options), self.layout])

    def arguments(self, dtype, device="cpu", batch=None):
        generator = torch.Generator().manual_seed(0)
        first, *rest = self.shapes
        x = torch.randn(batch or first[0], *first[1:], generator=generator)
        # Strips of plain noise would all average to nearly nothing, and hide a mix-up between them.
        for axis in range(2, x.ndim):
            x += torch.randn(x.select(axis, 0).shape, generator=generator).unsqueeze(axis)
        fan_in = [torch.Size(s[1:] if len(s) == 4 else s[-1:]).numel() if len(s) > 1 else 1 for s in rest]
        weights = [torch.randn(s, generator=generator) / n**0.5 for s, n in zip(rest, fan_in, strict=True)]
        return [*(self._lay_out(t.to(device, dtype)) for t in (x, *weights)), *self.options]

    def _lay_out(self, tensor):
        if self.layout == "strided":
            return torch.stack([tensor, tensor], -1)[..., 1]
        if self.layout == "nchw" or tensor.ndim != 4:
            return tensor
        nhwc = tensor.permute(0, 2, 3, 1).contiguous()
        if self.layout == "misaligned":
            nhwc = torch.cat([nhwc.new_zeros(1), nhwc.flatten()])[1:].view(nhwc.shape)
        return nhwc.permute(0, 3, 1, 2)


def csat_case(batch, channels, size, hidden, layout="channels_last"):
    half = channels // 2
    weights = ((2, hidden, half), (2, hidden), (2 * hidden, 2 * hidden), (2 * hidden,), (2, half, hidden), (2, half))
    return Case("csat", ((batch, channels, size, size), *weights), layout=layout)


def ghost_case(shape, half, kernel, activation, layout="channels_last"):
    weights = ((half, shape[1], kernel, kernel), (half,), (half, 1, 3, 3), (half,))
    return Case("ghost", (tuple(shape), *weights), (activation,), layout)


def dsconv_case(shape, width, dilation, activation="relu", layout="channels_last"):
    weights = ((shape[1], 1, 3, 3), (width, shape[1], 1, 1), (width,))
    return Case("dsconv", (tuple(shape), *weights), (dilation, activation), layout)


def ms_pool_case(shape, layout="channels_last"):
    return Case("ms_pool", (tuple(shape),), layout=layout)


def with_pooling(cases):
    """Adds strip pooling and its backward on every map that CSAT is given, and MS-pooling's backward."""
    for case in cases:
        yield case
        if case.op == "ms_pool":
            batch, channels, height, width = case.shapes[0]
            yield Case("ms_pool_backward", ((batch, channels, height // 2, width // 2),), (height, width), case.layout)
        if case.op == "csat":
            batch, channels, size, _ = case.shapes[0]
            yield Case("strip_pool", case.shapes[:1], layout=case.layout)
            yield Case("strip_pool_backward", ((batch, size, channels),), layout=case.layout)


def model_cases(sonar_tile=64):
    """The detectors' on a 608 px tile. The segmenters' tile is small by default, as the CPU twin is slow."""
    cases = []

    def record(block, inputs):
        shape = inputs[0].shape
        if isinstance(block, CSAT):
            cases.append(csat_case(*shape[:3], block.squeeze_weight.shape[1]))
        elif isinstance(block, DilatedSeparable):
            cases.append(dsconv_case(shape, block.pointwise.conv.out_channels, block.depthwise.dilation[0]))
        elif isinstance(block, Rise):  # each skip is a map that was also pooled
            cases.append(ms_pool_case(inputs[1].shape))
        else:
            conv = block.primary.conv
            cases.append(ghost_case(shape, conv.out_channels, conv.kernel_size[0], block.primary.act))

    for name, tile in {"lssdet-edge": 608, "lssdet": 608, "dscnn-slim": sonar_tile, "dscnn": sonar_tile}.items():
        network = models.build(name).eval()
        for block in network.modules():
            if isinstance(block, CSAT | Ghost | DilatedSeparable | Rise):
                block.register_forward_pre_hook(record)
        with torch.no_grad():
            network(torch.zeros(1, 1, tile, tile, dtype=torch.uint8))
    return list(with_pooling(dict.fromkeys(cases)))


AWKWARD = list(
    with_pooling(
        [
            csat_case(1, 2, 1, 1),
            csat_case(3, 6, 7, 2, "nchw"),
            csat_case(1, 22, 111, 3),
            csat_case(2, 32, 5, 9, "misaligned"),
            csat_case(2, 48, 9, 4, "strided"),
            csat_case(1, 602, 3, 37),
            csat_case(1, 1024, 2, 128),
            ghost_case((1, 1, 1, 1), 1, 3, "none"),
            ghost_case((3, 5, 7, 15), 3, 1, "relu", "nchw"),
            ghost_case((1, 33, 1, 111), 17, 3, "hardswish"),
            ghost_case((1, 8, 111, 1), 16, 1, "none"),
            ghost_case((2, 16, 6, 14), 8, 3, "relu", "misaligned"),
            ghost_case((2, 40, 13, 29), 33, 3, "hardswish", "strided"),
            dsconv_case((1, 1, 1, 1), 1, 1, "none"),
            dsconv_case((3, 5, 7, 15), 3, 2, "relu", "nchw"),
            dsconv_case((1, 33, 1, 111), 65, 3, "hardswish"),
            dsconv_case((1, 8, 111, 2), 12, 7, "none"),
            dsconv_case((2, 16, 8, 8), 8, 1, "relu", "misaligned"),
            dsconv_case((2, 40, 13, 17), 136, 2, "hardswish", "strided"),
            dsconv_case((1, 8, 5, 5), 8, 500),  # too wide for shared memory, and so unfused
            ms_pool_case((1, 1, 2, 2)),
            ms_pool_case((3, 5, 3, 111), "nchw"),
            ms_pool_case((1, 8, 125, 2)),
            ms_pool_case((2, 16, 6, 14), "misaligned"),
            ms_pool_case((2, 24, 13, 10), "strided"),
        ]
    )
)
DTYPES = (torch.float32, torch.float16)


def check(case, dtype, kernels, device):
    """Compares a kernel with its reference, run in float64 on the same rounded inputs."""
    reference, allocate, fused = IMPLEMENTATIONS[case.op]
    arguments = case.arguments(dtype, device)
    result = fused(kernels, allocate(*arguments).fill_(torch.nan), *arguments)
    expected = reference(*(a.cpu().double() if isinstance(a, torch.Tensor) else a for a in arguments))
    tolerance = 2e-5 if dtype == torch.float32 else 4e-3
    torch.testing.assert_close(result.cpu().double(), expected, rtol=tolerance, atol=tolerance)
