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
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA could not ") + action + ": " + cudaGetErrorString(status));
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
void launch(void (*kernel)(Args), unsigned blocks, unsigned threads, void* stream, const Args& args, int shared_bytes = 0) {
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

// A read of global memory that nothing in this launch writes.
template <typename V>
__device__ __forceinline__ V read_only(const V* from) {
  using Small = std::conditional_t<sizeof(V) == 1, uint8_t, std::conditional_t<sizeof(V) == 2, uint16_t, uint32_t>>;
  using Word = std::conditional_t<sizeof(V) == 16, uint4, std::conditional_t<sizeof(V) == 8, uint2, Small>>;
  static_assert(sizeof(Word) == sizeof(V));
  const Word word = __ldg(reinterpret_cast<const Word*>(from));
  V value;
  memcpy(&value, &word, sizeof(V));
  return value;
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
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%8}, {%0,%1,%2,%3};"
               "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%6,%7}, {%9}, {%0,%1,%2,%3};"
               : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
               : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
#endif
}

}  // namespace lssdet
