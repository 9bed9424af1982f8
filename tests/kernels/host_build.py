"""Builds `_C` for the CPU, from the real binding and kernel source and the twin of platform.cuh.

Builds are kept in build/twin/ by all that they depend on. `python -m tests.kernels.host_build` makes every one that
the tests use, and needs only g++, pybind11 and filelock.
"""

import hashlib
import importlib.util
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple

KERNELS = Path(__file__).parents[2] / "kernels"
HOST = Path(__file__).parent / "host"
KEPT = KERNELS.parent / "build/twin"
COMPILE = ["g++", "-std=c++17", "-fPIC", "-fvisibility=hidden", "-Wall", "-Werror", "-Wno-unknown-pragmas"]
COMPILE += ["-Dlssdet=lssdet_twin"]  # pybind11 registers a NumPy type once a process, and the real _C may be loaded too
SANITIZE = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


class Fault(NamedTuple):
    """A change to a kernel that the tests must catch, and what they then report."""

    file: str
    right: str
    wrong: str
    report: str


FAULTS = {
    "overrun": Fault(
        "strip_pool.cuh", "along < size; along += lanes) visit", "along <= size; along += lanes) visit", "overflow"
    ),
    "missing barrier": Fault(
        "csat.cuh", "  __syncthreads();\n\n  // Scale", "  // Scale", "differs from its reference"
    ),
}


def library(sanitized=False, fault=None):
    """The path of `_C`."""
    # Device code reads arrays through Pack pointers, which nvcc allows and g++ must be told to.
    flags = ["-O0" if fault else "-O2", "-march=native", "-fno-strict-aliasing", *(SANITIZE if sanitized else [])]
    sources = _sources()
    if fault:
        assert fault.right in sources[fault.file]
        sources[fault.file] = sources[fault.file].replace(fault.right, fault.wrong)
    return _built("_C.so", sources, [*flags, "-I.", "-shared", str(_binding()), "-xc++", "launchers.cu"])


def load(path):
    spec = importlib.util.spec_from_file_location("_C", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _sources():
    """The twin's platform.cuh takes the place of the real one."""
    return {file.name: file.read_text() for file in [*sorted(KERNELS.iterdir()), *sorted(HOST.iterdir())]}


def _binding():
    import pybind11

    includes = [f"-isystem{path}" for path in (pybind11.get_include(), sysconfig.get_path("include"))]
    return _built("binding.o", _sources(), [*includes, f"-DPYBIND11_IS={pybind11.__version__}", "-c", "binding.cpp"])


def _built(name, sources, arguments):
    from filelock import FileLock

    compiler = subprocess.check_output(["g++", "-march=native", "-dM", "-E", "-xc++", "-"], input=b"")
    folder = KEPT / hashlib.sha256(compiler + repr((COMPILE, sources, arguments)).encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"), tempfile.TemporaryDirectory(dir=folder) as scratch:
        if not (folder / name).exists():
            for file, text in sources.items():
                Path(scratch, file).write_text(text)
            subprocess.run([*COMPILE, *arguments, "-o", name], cwd=scratch, check=True)
            Path(scratch, name).replace(folder / name)
    return folder / name


if __name__ == "__main__":
    library()
    for planted in (None, *FAULTS.values()):
        library(sanitized=True, fault=planted)
