#!/usr/bin/env bash
# The one command for a GPU machine: build, parity, compute-sanitizer, timings. It needs torch and the CUDA toolkit,
# and installs nothing. Logs and the timing table go to $OUT, or to build/gpu_check.
set -uo pipefail
cd "$(dirname "$0")/.."
out=${OUT:-build/gpu_check}
budget=470  # seconds
failed=0
mkdir -p "$out"

# step LOG COMMAND...: runs in the time that is left, and adds its output to the log.
step() {
  local log=$out/$1 left=$((budget - SECONDS))
  shift
  echo "== $*" >>"$log"
  timeout $((left > 0 ? left : 1)) "$@" >>"$log" 2>&1
  local status=$?
  echo "[$SECONDS s] exit $status: $*"
  [ $status = 0 ] || tail -n 25 "$log"
  return $status
}

architecture=$(python3 -c 'import torch; print("sm_%d%d" % torch.cuda.get_device_capability())' 2>/dev/null) ||
  { echo "gpu_check: python3 has no PyTorch that sees a CUDA GPU" >&2; exit 1; }
rm -f "$out"/{build,parity,checks,memcheck,racecheck,synccheck}.log "$out/timings.md"

# PyTorch carries pybind11's headers. Away from pyproject.toml, setup.py works with any version of setuptools.
headers=$(python3 -c 'import torch; print(torch.__path__[0] + "/include")')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r setup.py kernels "$scratch"
LSSDET_CUDA_ARCHS=$architecture step build.log \
  env -C "$scratch" python3 setup.py -q build_ext --force --build-lib "$PWD" -I "$headers" || exit 1

# The checks share the GPU. Without PyTorch's caching allocator, the sanitizer sees each tensor's true bounds.
step parity.log python3 -m tests.kernels.parity &
jobs=($!)
step checks.log python3 -m benchmarks.gpu_check checks &
jobs+=($!)
for tool in memcheck racecheck synccheck; do
  PYTORCH_NO_CUDA_MEMORY_CACHING=1 step $tool.log compute-sanitizer --tool $tool --error-exitcode 1 \
    python3 -m tests.kernels.parity &
  jobs+=($!)
done
for job in "${jobs[@]}"; do wait "$job" || failed=1; done

step timings.md python3 -m benchmarks.gpu_check timings || failed=1
cat "$out/timings.md"
exit $failed
