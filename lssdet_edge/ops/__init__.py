"""Fused ops on NCHW-shaped tensors, also registered as `torch.ops.lssdet.*`.

On CUDA in float16 or float32 each is one kernel launch. Elsewhere it is its PyTorch reference.
"""

from lssdet_edge.ops.csat import csat
from lssdet_edge.ops.dsconv import dsconv
from lssdet_edge.ops.ghost import ghost
from lssdet_edge.ops.ms_pool import ms_pool
from lssdet_edge.ops.strip_pool import strip_pool

__all__ = ["csat", "dsconv", "ghost", "ms_pool", "strip_pool"]
