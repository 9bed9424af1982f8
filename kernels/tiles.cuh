// Reading uint8 tiles where they lie in an image, and the gain of the sonar models' enhancement.
#pragma once

#include "chain_args.h"
#include "common.cuh"

namespace lssdet {

constexpr float kBrightest = 8.f;  // as in lssdet_edge/models/base.py

struct Tile {
  const uint8_t* corner;
  int64_t row_pitch;
  int size, height, width;  // the last two are of the part that is on the image

  __device__ Tile(const Windows& windows, int index) : row_pitch(windows.row_pitch), size(windows.tile) {
    const int x = windows.origins[index][0], y = windows.origins[index][1];
    corner = reinterpret_cast<const uint8_t*>(windows.image) + y * row_pitch + x;
    height = min(size, windows.height - y), width = min(size, windows.width - x);
  }

  __device__ int at(int y, int x) const {
    return read_if<true>((unsigned(y) < unsigned(height)) & (unsigned(x) < unsigned(width)),
                         corner + y * row_pitch + x);
  }

  // The 3x3 Gaussian.
  __device__ float smoothed(int y, int x) const {
    int sum = 0;
#pragma unroll
    for (int tap = 0; tap < 9; ++tap) sum += at(y + tap / 3 - 1, x + tap % 3 - 1) << (tap / 3 % 2 + tap % 3 % 2);
    return y < size && x < size ? sum * (1.f / 16) : 0.f;
  }
};

constexpr int kGainThreads = 1024;

// One block a tile: 1 over the mean of what is not 0.
static __global__ void __launch_bounds__(kGainThreads) tile_gains_kernel(const __grid_constant__ GainArgs args) {
  __shared__ float partial[2][kGainThreads / kWarp];
  const Tile tile(args.windows, blockIdx.x);
  const int warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
  int count = 0, sum = 0;
  for (int y = warp; y < tile.height; y += kGainThreads / kWarp) {
#pragma unroll 8
    for (int x = lane; x < tile.width; x += kWarp) {
      const int level = tile.at(y, x);
      count += level != 0, sum += level;
    }
  }
  const float warp_count = warp_sum(count), warp_total = warp_sum(sum);
  if (lane == 0) partial[0][warp] = warp_count, partial[1][warp] = warp_total;
  __syncthreads();
  if (warp > 0) return;
  const float all_count = warp_sum(partial[0][lane]), all_total = warp_sum(partial[1][lane]);
  if (lane == 0) args.gains[blockIdx.x] = all_count / (all_total + 1e-6f * tile.size * tile.size);
}

}  // namespace lssdet
