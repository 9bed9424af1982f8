// A 16 x 16 float32 accumulator that one warp owns: the only place with matrix instructions.
// accumulate(a, b, pitch) adds A B^T, where both are 16 rows of 16 values in shared memory, `pitch` apart.
#pragma once

#include "common.cuh"

namespace lssdet {

constexpr int kTile = 16;

template <typename T>
struct WarpTile;

// Tensor cores. Rows must start on 32-byte boundaries.
template <>
struct WarpTile<__half> {
  static constexpr int kRowPadding = 16;
  wmma::fragment<wmma::accumulator, kTile, kTile, kTile, float> sum;

  __device__ WarpTile() { wmma::fill_fragment(sum, 0.f); }

  __device__ void accumulate(const __half* a, const __half* b, int pitch) {
    wmma::fragment<wmma::matrix_a, kTile, kTile, kTile, __half, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, kTile, kTile, kTile, __half, wmma::col_major> right;
    wmma::load_matrix_sync(left, a, pitch);
    wmma::load_matrix_sync(right, b, pitch);
    wmma::mma_sync(sum, left, right, sum);
  }

  __device__ void store(float* out, int pitch) const { wmma::store_matrix_sync(out, sum, pitch, wmma::mem_row_major); }
};

// Plain multiply-adds, because TF32 would lose 13 bits. A lane holds 2 rows of 4 columns.
template <>
struct WarpTile<float> {
  static constexpr int kRowPadding = 4;
  float sum[2][4] = {};

  __device__ static int row(int r) { return threadIdx.x % kWarp / 4 + 8 * r; }
  __device__ static int column(int c) { return threadIdx.x % 4 + 4 * c; }

  __device__ void accumulate(const float* a, const float* b, int pitch) {
#pragma unroll
    for (int k = 0; k < kTile; ++k) {
#pragma unroll
      for (int i = 0; i < 8; ++i) sum[i / 4][i % 4] += a[row(i / 4) * pitch + k] * b[column(i % 4) * pitch + k];
    }
  }

  __device__ void store(float* out, int pitch) const {
#pragma unroll
    for (int i = 0; i < 8; ++i) out[row(i / 4) * pitch + column(i % 4)] = sum[i / 4][i % 4];
  }
};

}  // namespace lssdet
