import importlib.util
import re
import shutil
import subprocess

import pytest
import torch

from lssdet_edge.ops.dispatch import array
from tests.kernels import cases
from tests.kernels.host_build import KERNELS


@pytest.fixture
def extension():
    if not importlib.util.find_spec("lssdet_edge._C"):
        pytest.skip("the package was installed without nvcc")
    return importlib.import_module("lssdet_edge._C")


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("architecture", ["sm_87", "sm_90"])
def test_kernels_compile_with_no_warning_or_spill(architecture, tmp_path):
    flags = ["-std=c++17", "-O3", f"-arch={architecture}", "-Werror=all-warnings", "-Xptxas=-v", "-c"]
    command = ["nvcc", *flags, f"-I{KERNELS}", KERNELS / "launchers.cu", "-o", tmp_path / "kernels.o"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert set(re.findall(r"(\d+) bytes spill stores", result.stderr)) == {"0"}


def test_the_extension_links_neither_torch_nor_a_cuda_library(extension):
    assert not re.search("libtorch|libc10|libcud", subprocess.check_output(["ldd", extension.__file__], text=True))


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")) or torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_a_launch_with_no_driver_is_an_error(extension):
    with pytest.raises(RuntimeError, match="CUDA could not launch"):
        extension.strip_pool(array(torch.zeros(1, 2, 1, 1)), array(torch.zeros(1, 1, 2)), 0)


def test_every_case_matches_on_the_gpu(cuda, extension):
    for case in cases.AWKWARD + cases.model_cases():
        for dtype in cases.DTYPES:
            cases.check(case, dtype, extension, cuda)
