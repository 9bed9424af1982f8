"""How the registered ops must behave inside PyTorch."""

import torch

from lssdet_edge import models
from lssdet_edge.export.lower import lower
from tests.kernels.cases import csat_case, dsconv_case, ghost_case, ms_pool_case, with_pooling

ARCHITECTURES = ("lssdet-edge", "lssdet", "dscnn-slim", "dscnn")
CASES = list(
    with_pooling(
        [
            csat_case(2, 16, 5, 3),
            ghost_case((2, 8, 5, 7), 4, 1, "hardswish"),
            ghost_case((1, 3, 4, 4), 2, 3, "relu"),
            dsconv_case((2, 3, 5, 6), 4, 2, "hardswish"),
            ms_pool_case((2, 3, 5, 6)),
        ]
    )
)


def differentiable(case, dtype, device):
    return [a.requires_grad_() if isinstance(a, torch.Tensor) else a for a in case.arguments(dtype, device)]


def passes_opcheck(case, device):
    for dtype in (torch.float32, torch.float16):
        torch.library.opcheck(getattr(torch.ops.lssdet, case.op).default, differentiable(case, dtype, device))


def compiles_whole(device):
    def every_op(arguments):
        return sum(getattr(torch.ops.lssdet, c.op)(*a).sin().sum() for c, a in zip(CASES, arguments, strict=True))

    results = []
    for function in (every_op, torch.compile(every_op, fullgraph=True)):
        arguments = [differentiable(case, torch.float32, device) for case in CASES]
        total = function(arguments)
        results.append([total, *torch.autograd.grad(total, [a[0] for a in arguments])])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-3)


def replays_in_a_cuda_graph(case):
    op, arguments = getattr(torch.ops.lssdet, case.op), case.arguments(torch.float16, "cuda")
    op(*arguments)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = op(*arguments)
    arguments[0].mul_(-0.5)
    graph.replay()
    assert torch.equal(result, op(*arguments))


def untrained(architecture, classes=1, without=(), options=None):
    """A network whose every BatchNorm and bias matters to its output, unlike a fresh one's."""
    torch.manual_seed(0)
    network = models.build(architecture, classes, without, options)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.ndim < 4:
                parameter += 0.1 * torch.randn_like(parameter)
        network(torch.randint(256, (4, 1, 160, 160), dtype=torch.uint8))
    return network.eval().requires_grad_(False)


def model_matches_the_cpu(architecture):
    network, tiles = untrained(architecture), torch.randint(256, (2, 1, 160, 160), dtype=torch.uint8)
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        expected = network(tiles)
        for variant in (lower(network), network):
            actual = variant.cuda()(tiles.cuda())
            torch.testing.assert_close(actual, expected, check_device=False, rtol=1e-2, atol=1e-2)
