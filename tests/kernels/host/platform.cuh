// The CPU twin of kernels/platform.cuh. Each CUDA thread is a fiber that runs until it must wait, so a missing
// barrier reads stale data. Blocks run one at a time, with their threads in rising and falling order by turns.
#pragma once

#include <ucontext.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <vector>

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...)

using __half = _Float16;

struct Index {
  unsigned x;
};
inline Index threadIdx, blockIdx;

namespace host {

constexpr unsigned kMaxThreads = 1024, kStackBytes = 64 << 10;

struct Barrier {
  unsigned waiting = 0, generation = 0;
};

inline ucontext_t scheduler, fibers[kMaxThreads];
inline Barrier block_barrier, warp_barriers[kMaxThreads / 32];
inline unsigned threads, progress;
inline bool finished[kMaxThreads];
inline std::function<void()> body;

inline void check(bool condition, const char* fault) {
  if (condition) return;
  std::fprintf(stderr, "%s, in block %u\n", fault, blockIdx.x);
  std::abort();
}

inline void wait(Barrier& barrier, unsigned members) {
  const unsigned generation = barrier.generation;
  ++progress;
  if (++barrier.waiting == members) barrier = {0, generation + 1};
  do swapcontext(&fibers[threadIdx.x], &scheduler);
  while (barrier.generation == generation);
}

inline void run_fiber() {
  body();
  finished[threadIdx.x] = true;
  ++progress;
}

inline void run_block() {
  static std::vector<char> stacks(size_t(kMaxThreads) * kStackBytes);
  for (unsigned thread = 0; thread < threads; ++thread) {
    getcontext(&fibers[thread]);
    fibers[thread].uc_stack = {&stacks[size_t(thread) * kStackBytes], 0, kStackBytes};
    fibers[thread].uc_link = &scheduler;
    makecontext(&fibers[thread], run_fiber, 0);
    // AddressSanitizer clears the shadow of the whole stack at each switch to a context that names one.
    fibers[thread].uc_stack = {};
    finished[thread] = false;
  }
  for (unsigned left = threads; left > 0;) {
    const unsigned before = progress;
    for (unsigned turn = 0; turn < threads; ++turn) {
      threadIdx.x = blockIdx.x % 2 ? threads - 1 - turn : turn;
      if (finished[threadIdx.x]) continue;
      swapcontext(&scheduler, &fibers[threadIdx.x]);
      left -= finished[threadIdx.x];
    }
    check(progress != before, "some threads wait at a barrier that others never reach");
  }
}

}  // namespace host

inline void __syncthreads() { host::wait(host::block_barrier, host::threads); }

inline float __shfl_xor_sync(unsigned, float value, int distance) {
  static float lanes[host::kMaxThreads];
  lanes[threadIdx.x] = value;
  host::wait(host::warp_barriers[threadIdx.x / 32], 32);
  value = lanes[threadIdx.x ^ distance];
  host::wait(host::warp_barriers[threadIdx.x / 32], 32);
  return value;
}

namespace lssdet {

template <typename Args>
void launch(void (*kernel)(Args), unsigned blocks, unsigned threads, void*, const Args& args) {
  host::threads = threads;
  host::body = [&] { kernel(args); };
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) host::run_block();
}

}  // namespace lssdet

#include "wmma.h"
