#!/usr/bin/env bash
# The one command for a GPU machine: build, parity, compute-sanitizer, timings and targets. It needs torch, CuPy,
# pytest-benchmark and the CUDA toolkit, and installs nothing. Logs and tables go to $OUT, or to build/gpu_check.
#   benchmarks/gpu_check.sh [STAGE...]
# A stage is `checks`, an op or a model. Each command stops after $LIMIT seconds, 1800 by default.
set -uo pipefail
cd "$(dirname "$0")/.."
out=${OUT:-build/gpu_check}
[ $# -gt 0 ] || set -- checks lssdet-edge lssdet sonar-object sonar-small sonar-wreck dscnn csat ghost ms_pool dsconv
failed=0
mkdir -p "$out"

# step LOG COMMAND...
step() {
  local log=$out/$1.log
  shift
  timeout -s INT -k 15 "${LIMIT:-1800}" "$@" >"$log" 2>&1
  local status=$?
  echo "[$SECONDS s] exit $status: $*"
  [ $status = 0 ] || tail -n 25 "$log"
  return $status
}

architecture=$(python3 -c 'import cupy, torch; print("sm_%d%d" % torch.cuda.get_device_capability())' 2>/dev/null) ||
  { echo "gpu_check: python3 needs CuPy, and a PyTorch that sees a CUDA GPU" >&2; exit 1; }

# PyTorch carries pybind11's headers. Away from pyproject.toml, setup.py works with any version of setuptools.
headers=$(python3 -c 'import torch; print(torch.__path__[0] + "/include")')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r setup.py kernels "$scratch"
LSSDET_CUDA_ARCHS=$architecture step build \
  env -C "$scratch" python3 setup.py -q build_ext --force --build-lib "$PWD" -I "$headers" || exit 1

# wait_for_jobs: fails the run if any of them does.
wait_for_jobs() {
  for job in "${jobs[@]}"; do wait "$job" || failed=1; done
  jobs=()
}

jobs=()
if [[ " $* " == *" checks "* ]]; then
  # The checks share the GPU. Without PyTorch's caching allocator, the sanitizer sees each tensor's true bounds.
  step ops python3 -m pytest -q tests/ops &
  jobs+=($!)
  step backends python3 -m pytest -q tests/backends/test_on_gpu.py &
  jobs+=($!)
  step parity python3 -m tests.kernels.parity &
  jobs+=($!)
  for tool in memcheck racecheck synccheck; do
    PYTORCH_NO_CUDA_MEMORY_CACHING=1 step $tool compute-sanitizer --tool $tool --error-exitcode 1 \
      python3 -m tests.kernels.parity &
    jobs+=($!)
  done
  wait_for_jobs
fi

# The stages compile side by side, and take turns to time.
expected=()
for stage in "$@"; do
  [ "$stage" != checks ] || continue
  for batch in 1 32; do
    expected+=("$out/$stage-$batch.json")
    rm -f "${expected[-1]}"
    LSSDET_BENCH=$stage LSSDET_BATCH=$batch step "$stage-$batch" \
      python3 -m pytest -q benchmarks/test_gpu.py --benchmark-json "${expected[-1]}" &
    jobs+=($!)
  done
done
wait_for_jobs
timings=()
for file in "${expected[@]}"; do
  if grep -qs '"p50"' "$file"; then timings+=("$file"); else failed=1; fi
done

if [ ${#timings[@]} -gt 0 ]; then
  card=$(python3 -c 'import torch; print(torch.cuda.get_device_name().lower().replace(" ", "-"))')
  python3 -m benchmarks.gpu_report "${timings[@]}" | tee "$out/$card.md" || failed=1
fi
exit $failed
