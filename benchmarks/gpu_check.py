"""The PyTorch checks and the timings of gpu_check.sh. `python -m benchmarks.gpu_check checks|timings`."""

import functools
import sys

import torch

from tests.kernels import cases
from tests.ops import checks

LAUNCHES, REPLAYS = 20, 30


def run_checks():
    for case in checks.CASES:
        checks.passes_opcheck(case, "cuda")
        checks.replays_in_a_cuda_graph(case)
    checks.compiles_whole("cuda")
    for architecture in checks.ARCHITECTURES:
        checks.model_matches_the_cpu(architecture)
    print("opcheck, CUDA graphs, torch.compile and the models pass")


def microseconds(function):
    """The median time of one call inside a CUDA graph, which leaves Python out."""
    for _ in range(3):
        function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(LAUNCHES):
            function()
    times = []
    for _ in range(REPLAYS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return sorted(times)[REPLAYS // 2] * 1000 / LAUNCHES


@torch.no_grad()
def run_timings():
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, FP16, channels-last, microseconds\n")
    print("| Op and shapes | Batch | Fused | Eager | torch.compile |\n|---|---|---|---|---|")
    for case in cases.model_cases(sonar_tile=256):
        if case.op.startswith("strip_pool") or case.op.endswith("backward"):
            continue
        reference = cases.IMPLEMENTATIONS[case.op][0]
        torch.compiler.reset()
        ways = (getattr(torch.ops.lssdet, case.op), reference, torch.compile(reference, dynamic=False))
        for batch in (1, 32):
            arguments = case.arguments(torch.float16, "cuda", batch)
            times = (f"{microseconds(functools.partial(way, *arguments)):.1f}" for way in ways)
            print(f"| {case} | {batch} | {' | '.join(times)} |", flush=True)


if __name__ == "__main__":
    {"checks": run_checks, "timings": run_timings}[sys.argv[1]]()
