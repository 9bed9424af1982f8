// Small pieces that every kernel uses.
#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <platform.cuh>

#include "args.h"

namespace lssdet {

constexpr int kWarp = 32;
constexpr int kThreads = 256;
constexpr int kPackBytes = 16;

// V neighbouring channels, moved by one instruction.
template <typename T, int V>
struct alignas(sizeof(T) * V) Pack {
  using Element = T;
  static constexpr int kSize = V;
  T at[V];

  __device__ uint32_t word(int index) const {
    uint32_t bits;
    memcpy(&bits, reinterpret_cast<const char*>(at) + 4 * index, 4);
    return bits;
  }
};

// The float32 sums of one Pack's channels.
template <typename P>
struct Sums {
  float at[P::kSize] = {};

  template <typename Values>
  __device__ void add(float weight, const Values values) {
#pragma unroll
    for (int v = 0; v < P::kSize; ++v) at[v] += weight * float(values.at[v]);
  }

  __device__ P pack() const {
    P rounded;
#pragma unroll
    for (int v = 0; v < P::kSize; ++v) rounded.at[v] = typename P::Element(at[v]);
    return rounded;
  }
};

__host__ __device__ constexpr int ceil_div(int a, int b) { return a / b + (a % b != 0); }

__device__ __forceinline__ int clamp_index(int index, int size) {
  return index < 0 ? 0 : index < size ? index : size - 1;
}

__device__ __forceinline__ float sigmoid(float x) { return 1.f / (1.f + expf(-x)); }

// Every lane gets the result.
__device__ __forceinline__ float warp_sum(float value) {
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(0xffffffffu, value, distance);
  return value;
}

template <typename T>
__device__ __forceinline__ float load(const void* array, int index) {
  return float(static_cast<const T*>(array)[index]);
}

__device__ __forceinline__ float hardswish(float x) { return x * __saturatef(x * (1.f / 6.f) + 0.5f); }

__device__ __forceinline__ void round_pair(float a, float b, float* to) { to[0] = a, to[1] = b; }

// Calls `run` with the widest Pack that divides `channels` and to which all `arrays` are aligned.
template <typename Run>
void with_pack(Dtype dtype, int channels, std::initializer_list<const void*> arrays, Run run) {
  const auto choose = [&](auto element) {
    using T = decltype(element);
    constexpr int kWide = kPackBytes / sizeof(T);
    bool wide = channels % kWide == 0;
    for (const void* array : arrays) wide = wide && reinterpret_cast<uintptr_t>(array) % kPackBytes == 0;
    wide ? run(Pack<T, kWide>{}) : run(Pack<T, 1>{});
  };
  dtype == Dtype::kFloat16 ? choose(__half{}) : choose(float{});
}

}  // namespace lssdet
