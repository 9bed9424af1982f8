"""The blocks that the networks are built from. Equation numbers are the LssDet paper's."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from lssdet_edge import ops
from lssdet_edge.ops.activation import ACTIVATIONS


class Conv(nn.Module):
    """Convolution, BatchNorm and activation, padded so that only the stride changes the size."""

    def __init__(
        self,
        cin: int,
        cout: int,
        kernel: int = 1,
        stride: int = 1,
        groups: int = 1,
        act: str = "relu",
        dilation: int = 1,
    ):
        super().__init__()
        self.conv = nn.Conv2d(cin, cout, kernel, stride, (kernel - 1) // 2 * dilation, dilation, groups, bias=False)
        self.norm: nn.BatchNorm2d | None = nn.BatchNorm2d(cout, momentum=0.03)
        self.act = act

    def folded(self) -> tuple[Tensor, Tensor]:
        """The weight and bias that the layer applies at inference."""
        conv, norm = self.conv, self.norm
        if norm is None:
            assert conv.bias is not None
            return conv.weight, conv.bias
        assert norm.running_mean is not None and norm.running_var is not None
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        return conv.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale

    def fusable(self, x: Tensor) -> bool:
        """Whether a fused op may stand in. Those take folded weights, and so serve inference only."""
        return self.norm is None or (x.is_cuda and not self.training and not torch.is_grad_enabled())

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv(x)
        return ACTIVATIONS[self.act](x if self.norm is None else self.norm(x))


def separable(cin: int, cout: int, act: str) -> nn.Sequential:
    """A depthwise 3x3 and then a 1x1."""
    return nn.Sequential(Conv(cin, cin, 3, groups=cin, act=act), Conv(cin, cout, act=act))


class Focus(nn.Module):
    """Equations 21-22: each `block` x `block` patch becomes channels, which a 3x3 then mixes."""

    def __init__(self, cin: int, cout: int, block: int):
        super().__init__()
        self.block = block
        self.conv = Conv(cin * block * block, cout, 3)

    def forward(self, x: Tensor) -> Tensor:
        patches = nn.functional.pixel_unshuffle(x, self.block)
        return self.conv(patches.contiguous(memory_format=torch.channels_last) if self.training else patches)


class CSAT(nn.Module):
    """Cross sidelobe attention, equations 2-9. Holds the weights of `ops.csat`."""

    def __init__(self, channels: int, reduction: int = 8):
        super().__init__()
        half = channels // 2
        hidden = max(half // reduction, 2)
        self.squeeze_weight, self.squeeze_bias = _linear(2, hidden, half)
        self.mix_weight, self.mix_bias = _linear(2 * hidden, 2 * hidden)
        self.expand_weight, self.expand_bias = _linear(2, half, hidden)

    def forward(self, x: Tensor) -> Tensor:
        return ops.csat(
            x,
            self.squeeze_weight,
            self.squeeze_bias,
            self.mix_weight,
            self.mix_bias,
            self.expand_weight,
            self.expand_bias,
        )


def _linear(*shape: int) -> tuple[nn.Parameter, nn.Parameter]:
    bound = shape[-1] ** -0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound)), nn.Parameter(torch.zeros(shape[:-1]))


class Ghost(nn.Module):
    """Equations 11-13: a convolution makes half of the channels, and a depthwise 3x3 of those makes the rest."""

    def __init__(self, cin: int, cout: int, kernel: int = 1, act: str = "relu"):
        super().__init__()
        half = cout // 2
        self.primary = Conv(cin, half, kernel, act=act)
        self.cheap = Conv(half, half, 3, groups=half, act=act)

    def forward(self, x: Tensor) -> Tensor:
        if self.primary.fusable(x):
            return ops.ghost(x, *self.primary.folded(), *self.cheap.folded(), self.primary.act)
        first = self.primary(x)
        return torch.cat([first, self.cheap(first)], 1)


class DilatedSeparable(nn.Module):
    """DS-CNN's layer: a dilated depthwise 3x3 and a 1x1, with BatchNorm and ReLU after the pair."""

    def __init__(self, cin: int, cout: int, dilation: int):
        super().__init__()
        self.depthwise = nn.Conv2d(cin, cin, 3, padding=dilation, dilation=dilation, groups=cin, bias=False)
        self.pointwise = Conv(cin, cout)

    def forward(self, x: Tensor) -> Tensor:
        if self.pointwise.fusable(x):
            return ops.dsconv(x, self.depthwise.weight, *self.pointwise.folded(), self.depthwise.dilation[0], "relu")
        return self.pointwise(self.depthwise(x))

    def as_dense(self) -> Conv:
        """The dense 3x3 that gives the same result, as nothing comes between the two convolutions."""
        mixing = self.pointwise.conv
        dense = Conv(mixing.in_channels, mixing.out_channels, 3, dilation=self.depthwise.dilation[0])
        dense.conv.weight = nn.Parameter(mixing.weight * self.depthwise.weight.transpose(0, 1))
        dense.norm = self.pointwise.norm
        return dense


def upsample(x: Tensor) -> Tensor:
    """Doubles a feature map's sides by repeating its pixels."""
    return nn.functional.interpolate(x, scale_factor=2.0, mode="nearest")
