"""Checks every kernel case, and runs whole networks, in a plain process, for a sanitizer to watch.

python -m tests.kernels.parity            on the GPU
python -m tests.kernels.parity LIBRARY    on the CPU, with a build of host_build.py
"""

import sys

import numpy as np

from lssdet_edge.backends.cuda import Cuda
from lssdet_edge.backends.engine.costs import H100
from lssdet_edge.backends.engine.graph import CapturedGraph
from lssdet_edge.bundle import CAPTURED, FLOAT_REFINER, Bundle
from tests.engine import programs
from tests.kernels import cases, host_build
from tests.postprocess.crowds import crowd

if __name__ == "__main__":
    if len(sys.argv) > 1:
        kernels, device = host_build.load(sys.argv[1]), "cpu"
    else:
        from lssdet_edge import _C

        kernels, device = _C, "cuda"
    todo = [(case, dtype) for case in cases.AWKWARD + cases.model_cases() for dtype in cases.DTYPES]
    for case, dtype in todo:
        try:
            cases.check(case, dtype, kernels, device)
        except AssertionError as error:
            sys.exit(f"{case} in {dtype} differs from its reference: {error}")
    for model in ("lssdet-edge", "lssdet", "sonar-small"):
        graph = Bundle.open(model).read(CAPTURED)
        if device == "cpu":
            scores = programs.run(kernels, CapturedGraph.load(graph), np.ones((1, 1, 32, 32), np.uint8), H100, 1)[-1]
        else:
            backend = Cuda(graph, 160, precision="fp16")
            scores = np.concatenate([backend(np.ones((batch, 1, 160, 160), np.uint8))[-1] for batch in (1, 4)])
        assert np.isfinite(scores).all()
    refiner = Bundle.open("lssdet-edge").read(FLOAT_REFINER)
    image, prediction = crowd(0, targets=2)
    if device == "cpu":
        table = programs.select(kernels, image, prediction, refiner)
    else:
        backend = Cuda(Bundle.open("lssdet-edge").read(CAPTURED), 608, precision="fp16")
        backend.take_refiner(refiner)
        (table,) = backend.detect([image], 0.5, refine=True)
    assert np.isfinite(table).all()
    assert table[0, 4] > 0
    print(f"{len(todo)} cases match on {device}")
