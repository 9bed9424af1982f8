// The CPU twin of kernels/platform.cuh. Each CUDA thread is a fiber that runs until it must wait, so a missing
// barrier reads stale data. Blocks run one at a time, with their threads in rising and falling order by turns.
#pragma once

#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <vector>

#include "chain_args.h"

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __shared__ static
#define __grid_constant__
#define __launch_bounds__(...)

using __half = _Float16;

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
inline dim3 threadIdx, blockIdx, blockDim;
using std::max, std::min;

namespace host {

constexpr unsigned kMaxThreads = 1024, kStackBytes = 64 << 10;

struct Barrier {
  unsigned waiting = 0, generation = 0;
};

using Context = void* [5];
inline Context scheduler, fibers[kMaxThreads];
inline Barrier block_barrier, warp_barriers[kMaxThreads / 32];
inline unsigned threads, progress;
inline bool finished[kMaxThreads];
inline std::function<void()> body;
inline void* shared;

inline void check(bool condition, const char* fault) {
  if (condition) return;
  std::fprintf(stderr, "%s, in block %u\n", fault, blockIdx.x);
  std::abort();
}

// swapcontext makes a system call each time, and is ten times slower.
#define HOST_SWITCH __attribute__((noinline, no_sanitize("address", "undefined"))) inline
HOST_SWITCH void resume(Context to) { __builtin_longjmp(to, 1); }
HOST_SWITCH void pass(Context from, Context to) {
  if (!__builtin_setjmp(from)) resume(to);
}

inline void wait(Barrier& barrier, unsigned members) {
  const unsigned generation = barrier.generation;
  ++progress;
  if (++barrier.waiting == members) barrier = {0, generation + 1};
  do pass(fibers[threadIdx.x], scheduler);
  while (barrier.generation == generation);
}

// A fiber lives for ever, and runs its thread of each block.
inline void run_fiber() {
  for (;;) {
    pass(fibers[threadIdx.x], scheduler);
    body();
    finished[threadIdx.x] = true;
    ++progress;
  }
}

HOST_SWITCH void start_fiber(char* stack) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stack, 0, kStackBytes};
  makecontext(&context, run_fiber, 0);
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

inline void run_block() {
  static std::vector<char> stacks(size_t(kMaxThreads) * kStackBytes);
  static unsigned started = 0;
  for (; started < threads; ++started) start_fiber(&stacks[size_t(threadIdx.x = started) * kStackBytes]);
  std::fill_n(finished, threads, false);
  for (unsigned left = threads; left > 0;) {
    const unsigned before = progress;
    for (unsigned turn = 0; turn < threads; ++turn) {
      threadIdx.x = (blockIdx.x + blockIdx.y + blockIdx.z) % 2 ? threads - 1 - turn : turn;
      if (finished[threadIdx.x]) continue;
      pass(scheduler, fibers[threadIdx.x]);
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

inline float __fdividef(float a, float b) { return a / b; }
inline float __saturatef(float x) { return x > 0 ? std::min(x, 1.f) : 0; }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }

namespace lssdet {

inline void round_pair(float a, float b, __half* to) { to[0] = __half(a), to[1] = __half(b); }
inline float relu(float x) { return x < 0 ? 0 : x; }

inline Device query_device() { return {8, 163 << 10}; }  // a Jetson Orin NX's

// Each block's dynamic shared memory starts as NaN, and is as large as asked for and no larger.
template <typename Args>
void launch(void (*kernel)(Args), dim3 blocks, unsigned threads, void*, const Args& args, int shared_bytes = 0) {
  host::check(shared_bytes <= 227 << 10, "no GPU has that much shared memory");
  host::threads = blockDim.x = threads;
  host::body = [&] { kernel(args); };
  std::vector<unsigned char> shared(shared_bytes);
  host::shared = shared.data();
  host::check(blocks.y < 65536 && blocks.z < 65536, "the grid is too large");
  for (unsigned block = 0; block < blocks.x * blocks.y * blocks.z; ++block) {
    blockIdx = {block % blocks.x, block / blocks.x % blocks.y, block / blocks.x / blocks.y};
    std::fill(shared.begin(), shared.end(), 0xff);
    host::run_block();
  }
}

inline void* shared_memory() { return host::shared; }

template <bool kGlobal, typename V>
V read_if(bool wanted, const V* from) {
  if (!wanted) return {};
  host::check(reinterpret_cast<uintptr_t>(from) % sizeof(V) == 0, "a read is not aligned");
  return *from;
}

template <typename V>
void write_shared(V* to, const V value) {
  host::check(reinterpret_cast<uintptr_t>(to) % sizeof(V) == 0, "a write is not aligned");
  *to = value;
}

// mma.m16n8k16, with the fragment layout of the PTX manual. Two sets of operands take turns, so one wait is enough.
inline void mma(float* upper, float* lower, uint32_t a0, uint32_t a1, uint32_t a2, uint32_t a3, uint32_t b0,
                uint32_t b1) {
  static float operands[host::kMaxThreads / 32][2][16 + 8][16];  // the rows of A, then the columns of B
  const unsigned warp = threadIdx.x / 32, group = threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2;
  auto& matrix = operands[warp][host::warp_barriers[warp].generation % 2];
  const auto put = [&](uint32_t word, int row, int first) {
    __half pair[2];
    std::memcpy(pair, &word, 4);
    matrix[row + group][first + column] = pair[0], matrix[row + group][first + column + 1] = pair[1];
  };
  put(a0, 0, 0), put(a1, 8, 0), put(a2, 0, 8), put(a3, 8, 8), put(b0, 16, 0), put(b1, 16, 8);
  host::wait(host::warp_barriers[warp], 32);
  for (int i = 0; i < 2; ++i) {
    for (int k = 0; k < 16; ++k) {
      upper[i] += matrix[group][k] * matrix[16 + column + i][k];
      lower[i] += matrix[group + 8][k] * matrix[16 + column + i][k];
    }
  }
}

}  // namespace lssdet
