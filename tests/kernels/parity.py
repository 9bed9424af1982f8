"""Checks every kernel case in a plain process, for a sanitizer to watch.

python -m tests.kernels.parity            on the GPU
python -m tests.kernels.parity LIBRARY    on the CPU, with a build of host_build.py
"""

import sys

from tests.kernels import cases, host_build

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
    print(f"{len(todo)} cases match on {device}")
