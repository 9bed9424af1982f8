// All that the kernels need from nvcc and the CUDA runtime. tests/kernels/host/ holds this file's CPU twin,
// which is why it is included as <platform.cuh>.
#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "chain_args.h"

namespace lssdet {

inline void check(cudaError_t status, const char* action) {
  if (status != cudaSuccess)
    throw std::runtime_error(std::string("CUDA could not ") + action + ": " + cudaGetErrorString(status));
}

inline Device query_device() {
  int index;
  Device device;
  check(cudaGetDevice(&index), "find a GPU");
  check(cudaDeviceGetAttribute(&device.multiprocessors, cudaDevAttrMultiProcessorCount, index), "query the GPU");
  check(cudaDeviceGetAttribute(&device.shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, index), "query the GPU");
  return device;
}

template <typename Args>
void launch(void (*kernel)(Args), dim3 blocks, unsigned threads, void* stream, const Args& args, int shared_bytes = 0) {
  if (shared_bytes > 48 * 1024) {  // always to the device's limit, so that threads cannot lower it under each other
    const int limit = query_device().shared_bytes;
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, limit), "reserve shared memory");
  }
  kernel<<<blocks, threads, shared_bytes, static_cast<cudaStream_t>(stream)>>>(args);
  check(cudaGetLastError(), "launch the kernel");
}

__device__ __forceinline__ void* shared_memory() {
  extern __shared__ uint4 dynamic_shared[];
  return dynamic_shared;
}

// The built-in type that one instruction moves a V as.
template <typename V>
using Word =
    std::conditional_t<sizeof(V) == 16, uint4,
                       std::conditional_t<sizeof(V) == 8, uint2,
                                          std::conditional_t<sizeof(V) == 4, uint32_t,
                                                             std::conditional_t<sizeof(V) == 2, uint16_t, uint8_t>>>>;

// *from if it is `wanted`, and else zeros. Choosing between structs of halves would cost a shuffle of each half.
// A global read must be of memory that nothing in this launch writes.
template <bool kGlobal, typename V>
__device__ __forceinline__ V read_if(bool wanted, const V* from) {
  static_assert(sizeof(Word<V>) == sizeof(V));
  Word<V> word = {};
  if (wanted) word = kGlobal ? __ldg(reinterpret_cast<const Word<V>*>(from)) : *reinterpret_cast<const Word<V>*>(from);
  V value;
  memcpy(&value, &word, sizeof(V));
  return value;
}

// As one instruction: nvcc splits a plain assignment into four, which collide on the banks.
template <typename V>
__device__ __forceinline__ void write_shared(V* to, const V value) {
  Word<V> word;
  memcpy(&word, &value, sizeof(V));
  const unsigned address = __cvta_generic_to_shared(to);
  if constexpr (sizeof(V) == 16) {
    asm volatile("st.shared.v4.b32 [%0], {%1,%2,%3,%4};" ::"r"(address), "r"(word.x), "r"(word.y), "r"(word.z),
                 "r"(word.w));
  } else if constexpr (sizeof(V) == 8) {
    asm volatile("st.shared.v2.b32 [%0], {%1,%2};" ::"r"(address), "r"(word.x), "r"(word.y));
  } else {
    *reinterpret_cast<Word<V>*>(to) = word;
  }
}

// One instruction for two values.
__device__ __forceinline__ void round_pair(float a, float b, __half* to) {
  const __half2 pair = __floats2half2_rn(a, b);
  memcpy(to, &pair, sizeof(pair));
}

// NaN stays NaN.
__device__ __forceinline__ float relu(float x) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, 0f00000000;" : "+f"(x));
  return x;
#else
  return x < 0.f ? 0.f : x;
#endif
}

// mma.m16n8k16 on float16 with float32 sums, by a whole warp. The operands are in the PTX manual's order: `upper` is
// c0 and c1, and `lower` c2 and c3.
__device__ __forceinline__ void mma(float* upper, float* lower, uint32_t a0, uint32_t a1, uint32_t a2, uint32_t a3,
                                    uint32_t b0, uint32_t b1) {
#if __CUDA_ARCH__ >= 800
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
               : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
               : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
#else
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%8}, {%0,%1,%2,%3};"
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%6,%7}, {%9}, {%0,%1,%2,%3};"
      : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
      : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
#endif
}

}  // namespace lssdet
