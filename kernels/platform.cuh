// All that the kernels need from nvcc and the CUDA runtime. tests/kernels/host/ holds this file's CPU twin,
// which is why it is included as <platform.cuh>.
#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <mma.h>

#include <stdexcept>
#include <string>

namespace lssdet {

template <typename Args>
void launch(void (*kernel)(Args), unsigned blocks, unsigned threads, void* stream, const Args& args) {
  kernel<<<blocks, threads, 0, static_cast<cudaStream_t>(stream)>>>(args);
  if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA could not launch the kernel: ") + cudaGetErrorString(status));
  }
}

namespace wmma = nvcuda::wmma;

}  // namespace lssdet
