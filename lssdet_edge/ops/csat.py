"""Cross sidelobe attention, equations 2-9. docs/kernels.md gives the weights' shapes."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from lssdet_edge.ops.dispatch import array, empty_map, register, stream
from lssdet_edge.ops.strip_pool import check_map, spread, strip_pool, strip_pool_backward


def gates(rows: Tensor, columns: Tensor, *weights: Tensor) -> tuple[Tensor, Tensor]:
    """Equations 4-8: from the two halves of the strips, each (B, C / 2, S), to their gates."""
    squeeze_weight, squeeze_bias, mix_weight, mix_bias, expand_weight, expand_bias = weights

    def layer(weight: Tensor, bias: Tensor, x: Tensor) -> Tensor:
        return weight @ x + bias[:, None]

    squeezed = torch.cat([layer(squeeze_weight[i], squeeze_bias[i], x) for i, x in enumerate((rows, columns))], 1)
    # The channel shuffle after equation 6 is an order of the weight's rows, which export folds.
    shuffled = [part.unflatten(0, (2, -1)).transpose(0, 1).flatten(0, 1) for part in (mix_weight, mix_bias)]
    mixed = F.hardswish(layer(shuffled[0], shuffled[1], F.hardswish(squeezed))).chunk(2, 1)
    row_gates, column_gates = (layer(expand_weight[i], expand_bias[i], x).sigmoid() for i, x in enumerate(mixed))
    return row_gates, column_gates


def attend(rows: Tensor, columns: Tensor, *weights: Tensor) -> tuple[Tensor, Tensor]:
    """CSAT on the two halves of a map."""
    row_gates, column_gates = gates(rows.mean(3), columns.mean(2), *weights)
    return rows * row_gates[..., :, None], columns * column_gates[..., None, :]


def reference(
    x: Tensor,
    squeeze_weight: Tensor,
    squeeze_bias: Tensor,
    mix_weight: Tensor,
    mix_bias: Tensor,
    expand_weight: Tensor,
    expand_bias: Tensor,
) -> Tensor:
    weights = (squeeze_weight, squeeze_bias, mix_weight, mix_bias, expand_weight, expand_bias)
    return torch.cat(attend(*x.chunk(2, 1), *weights), 1)


def allocate(x: Tensor, *_: Tensor) -> Tensor:
    check_map(x)
    return empty_map(x, *x.shape)


def fused(kernels: ModuleType, out: Tensor, *inputs: Tensor) -> Tensor:
    kernels.csat(*map(array, inputs), array(out), stream(out))
    return out


def _backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
    x, *weights = context.saved_tensors

    def strip_gates(strips: Tensor, *weights: Tensor) -> Tensor:
        rows, columns = strips.transpose(1, 2).chunk(2, 1)
        return torch.cat(gates(rows, columns, *weights), 1).transpose(1, 2)

    values, pull_back = torch.func.vjp(strip_gates, strip_pool(x), *weights)[:2]
    # A gate's gradient is the sum of gradient * x over its strip.
    strips_gradient, *weight_gradients = pull_back(strip_pool(gradient * x) * x.shape[-1])
    return gradient * spread(values) + strip_pool_backward(strips_gradient), *weight_gradients


csat = register("csat", reference, fused, allocate)
torch.library.register_autograd(
    csat, _backward, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs)
)
torch.library.register_autocast(csat, "cpu", torch.bfloat16)
