import pytest
import torch
from torch.nn import functional as F

from lssdet_edge import ops
from tests.kernels.cases import csat_case, dsconv_case, ghost_case
from tests.ops import checks

each_case = pytest.mark.parametrize("case", checks.CASES, ids=str)


def test_csat_is_equations_2_to_9():
    x, w1, b1, w2, b2, w3, b3 = csat_case(2, 12, 5, 3).arguments(torch.float64)

    def conv(strips, weight, bias):
        return F.conv1d(strips, weight[..., None], bias)

    z_h, z_w = x[:, :6].sum(3) / 5, x[:, 6:].sum(2) / 5
    f_1 = torch.cat([F.hardswish(conv(z_h, w1[0], b1[0])), F.hardswish(conv(z_w, w1[1], b1[1]))], 1)
    f_3 = F.channel_shuffle(F.hardswish(conv(f_1, w2, b2)), 2)
    g_h, g_w = conv(f_3[:, :3], w3[0], b3[0]).sigmoid(), conv(f_3[:, 3:], w3[1], b3[1]).sigmoid()
    expected = torch.cat(
        [torch.einsum("bcij,bci->bcij", x[:, :6], g_h), torch.einsum("bcij,bcj->bcij", x[:, 6:], g_w)], 1
    )
    torch.testing.assert_close(ops.csat(x, w1, b1, w2, b2, w3, b3), expected)


@pytest.mark.parametrize("shape", [(2, 2), (7, 10), (12, 5)])
def test_ms_pool_is_equations_3_to_5(shape):
    def s(w):
        w = abs(w)
        return 1 - 2 * w**2 + w**3 if w < 1 else 4 - 8 * w + 5 * w**2 - w**3 if w < 2 else 0

    x = torch.randn(1, 1, *shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    a = torch.tensor([s(1.5), s(0.5), s(1 - 0.5), s(2 - 0.5)], dtype=torch.float64)
    near = [[(torch.arange(-1, 3) + i).clamp(0, side - 1) for i in range(0, side - 1, 2)] for side in shape]
    expected = [[a @ x[0, 0][rows][:, columns] @ a for columns in near[1]] for rows in near[0]]
    torch.testing.assert_close(ops.ms_pool(x)[0, 0], torch.tensor(expected))


def test_ms_pool_maps_over_a_swarm():
    x = torch.randn(2, 3, 4, 6, 5)
    expected = torch.stack([ops.ms_pool(each) for each in x.unbind(1)])
    torch.testing.assert_close(torch.func.vmap(ops.ms_pool, 1)(x), expected)


@each_case
def test_opcheck(case, device):
    checks.passes_opcheck(case, device)


@each_case
def test_gradients_match_finite_differences(case):
    arguments = checks.differentiable(case, torch.float64, "cpu")
    assert torch.autograd.gradcheck(getattr(torch.ops.lssdet, case.op), arguments, fast_mode=True)


def test_torch_compile_takes_forward_and_backward_whole(device):
    checks.compiles_whole(device)


@each_case
def test_cuda_graph(case, cuda):
    checks.replays_in_a_cuda_graph(case)


@pytest.mark.parametrize("architecture", checks.ARCHITECTURES)
def test_models_give_the_same_on_cuda(architecture, cuda):
    checks.model_matches_the_cpu(architecture)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="square"):
        ops.strip_pool(torch.zeros(1, 4, 3, 5))
    with pytest.raises(ValueError, match="activation must be one of"):
        ops.ghost(*ghost_case((1, 2, 3, 3), 2, 1, "gelu").arguments(torch.float32))
    with pytest.raises(ValueError, match="1x1 or 3x3"):
        ops.ghost(*ghost_case((1, 2, 3, 3), 2, 5, "relu").arguments(torch.float32))
    with pytest.raises(ValueError, match="2 x 2 or more"):
        ops.ms_pool(torch.zeros(1, 4, 1, 5))
    with pytest.raises(ValueError, match="dilation must be"):
        ops.dsconv(*dsconv_case((1, 2, 3, 3), 2, 0).arguments(torch.float32))
