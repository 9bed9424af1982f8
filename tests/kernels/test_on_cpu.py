"""The real kernel and binding source, run on the CPU."""

import os
import subprocess
import sys

import pytest
import torch

from lssdet_edge.ops.dispatch import array
from tests.kernels import cases, host_build


@pytest.mark.parametrize("dtype", cases.DTYPES, ids=str)
@pytest.mark.parametrize("case", cases.AWKWARD + cases.model_cases(), ids=str)
def test_kernel_matches_its_reference(kernels, case, dtype):
    cases.check(case, dtype, kernels, "cpu")


def sanitized_parity(library):
    runtimes = [
        subprocess.check_output(["g++", f"-print-file-name={n}"], text=True) for n in ("libasan.so", "libstdc++.so")
    ]
    sanitizer = {"LD_PRELOAD": " ".join(map(str.strip, runtimes)), "ASAN_OPTIONS": "detect_leaks=0"}
    command = [sys.executable, "-m", "tests.kernels.parity", library]
    return subprocess.run(
        command, env=os.environ | sanitizer, cwd=host_build.KERNELS.parent, capture_output=True, text=True
    )


def test_every_case_is_clean_under_address_sanitizer(twin):
    result = sanitized_parity(twin.library(sanitized=True))
    assert result.returncode == 0, result.stderr
    assert "cases match on cpu" in result.stdout


@pytest.mark.parametrize("fault", host_build.FAULTS.values(), ids=host_build.FAULTS)
def test_a_planted_fault_is_caught(twin, fault):
    result = sanitized_parity(twin.library(sanitized=True, fault=fault))
    assert result.returncode != 0
    assert fault.report in result.stderr


@pytest.mark.parametrize(
    ("x", "out", "message"),
    [
        (torch.zeros(1, 4, 3, 5), torch.zeros(1, 3, 4), "x must be square"),
        (torch.zeros(1, 3, 3, 3), torch.zeros(1, 3, 3), "even number of channels"),
        (torch.zeros(1, 1026, 1, 1), torch.zeros(1, 1, 1026), "up to 1024"),
        (torch.zeros(1, 4, 3, 3), torch.zeros(1, 4, 3), r"out must have shape \(1, 3, 4\)"),
        (torch.zeros(1, 4, 3, 3), torch.zeros(1, 3, 4).half(), "out must have the same type as x"),
        (torch.zeros(1, 4, 3, 3).double(), torch.zeros(1, 3, 4), "float16 or float32"),
    ],
)
def test_the_binding_refuses_what_a_kernel_cannot_take(kernels, x, out, message):
    with pytest.raises(ValueError, match=message):
        kernels.strip_pool(array(x), array(out), 0)


def test_the_binding_takes_strides_only_if_they_are_dense(kernels):
    x, out = array(torch.ones(1, 4, 3, 3)), torch.zeros(1, 3, 4)
    x.__cuda_array_interface__["strides"] = (144, 48, 16, 4)
    kernels.strip_pool(x, array(out), 0)
    assert (out == 1).all()
    x.__cuda_array_interface__["strides"] = (144, 12, 4, 36)
    with pytest.raises(ValueError, match="C-contiguous"):
        kernels.strip_pool(x, array(out), 0)
