"""Builds `lssdet_edge._C` where nvcc is found. The metadata is in pyproject.toml."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Turing, Ampere and Ada, Orin, Hopper, Thor, Blackwell. The last one also goes in as PTX, for later GPUs.
ARCHITECTURES = "sm_75 sm_80 sm_87 sm_90 sm_100 sm_110 sm_120"

# JetPack installs nvcc without putting it on the PATH.
CUDA_HOME = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
NVCC = shutil.which("nvcc", path=os.pathsep.join([str(CUDA_HOME / "bin"), os.environ.get("PATH", "")]))


def architecture_flags(nvcc: str) -> list[str]:
    known = subprocess.check_output([nvcc, "--list-gpu-code"], text=True).split()
    wanted = os.environ.get("LSSDET_CUDA_ARCHS", "").split() or [a for a in ARCHITECTURES.split() if a in known]
    numbers = [name.removeprefix("sm_") for name in wanted]
    binaries = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in numbers]
    return [*binaries, f"-gencode=arch=compute_{numbers[-1]},code=compute_{numbers[-1]}"]


class BuildWithNvcc(build_ext):
    """nvcc compiles and links, because it knows where its own static runtime is."""

    def build_extension(self, extension: Extension) -> None:
        assert NVCC
        includes = ["kernels", *self.include_dirs]
        if importlib.util.find_spec("pybind11"):  # benchmarks/gpu_check.sh supplies PyTorch's copy instead
            includes.append(importlib.import_module("pybind11").get_include())
        target = Path(self.get_ext_fullpath(extension.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        flags = ["-std=c++17", "-O3", "-shared", "-lineinfo", "--threads=0", "-cudart=static"]
        flags += ["-Xfatbin=-compress-all"]  # line information for seven GPUs would otherwise take 10 MB
        flags += ["-Xcompiler=-fPIC,-fvisibility=hidden", "-Xlinker=--exclude-libs=ALL", *architecture_flags(NVCC)]
        self.spawn([NVCC, *flags, *(f"-I{path}" for path in includes), *extension.sources, "-o", str(target)])


if NVCC:
    kernels = Extension("lssdet_edge._C", ["kernels/binding.cpp", "kernels/launchers.cu"])
    setup(ext_modules=[kernels], cmdclass={"build_ext": BuildWithNvcc})
else:
    print("lssdet-edge: nvcc was not found, so this install has no CUDA kernels. All else works.", file=sys.stderr)
    setup()
