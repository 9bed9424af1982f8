"""Builds `_C` for the CPU, from the real binding and kernel source and the twin of platform.cuh."""

import importlib.util
import subprocess
import sysconfig
from pathlib import Path

KERNELS = Path(__file__).parents[2] / "kernels"
HOST = Path(__file__).parent / "host"
COMPILE = ["g++", "-std=c++17", "-fPIC", "-fvisibility=hidden", "-Wall", "-Werror", "-Wno-unknown-pragmas"]
COMPILE += ["-Dlssdet=lssdet_twin"]  # pybind11 registers a NumPy type once a process, and the real _C may be loaded too
SANITIZE = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def compile_binding(folder):
    import pybind11

    includes = [f"-isystem{path}" for path in (pybind11.get_include(), sysconfig.get_path("include"))]
    subprocess.run([*COMPILE, *includes, "-c", KERNELS / "binding.cpp", "-o", folder / "binding.o"], check=True)
    return folder / "binding.o"


def link(binding, folder, flags=(), source=KERNELS):
    # Device code reads arrays through Pack pointers, which nvcc allows and g++ must be told to.
    flags = ["-O2", "-march=native", "-fno-strict-aliasing", f"-I{HOST}", f"-I{source}", *flags]
    command = [*COMPILE, *flags, "-shared", binding, "-xc++", source / "launchers.cu", "-o", folder / "_C.so"]
    subprocess.run(command, check=True)
    return folder / "_C.so"


def load(library):
    spec = importlib.util.spec_from_file_location("_C", library)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
