// Small pieces that every kernel uses.
#pragma once

#include <cstdint>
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
};

__host__ __device__ constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }

template <typename T>
__device__ __forceinline__ float load(const void* array, int index) {
  return float(static_cast<const T*>(array)[index]);
}

// Written with comparisons so that NaN stays NaN, as it does in PyTorch.
__device__ __forceinline__ float activate(float x, Activation activation) {
  if (activation == Activation::kRelu) return x < 0.f ? 0.f : x;
  if (activation == Activation::kHardswish) return x * fminf(fmaxf(x + 3.f, 0.f), 6.f) * (1.f / 6.f);
  return x;
}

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
