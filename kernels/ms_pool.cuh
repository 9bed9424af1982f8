// MS-pooling (equations 3-7 of the DS-CNN paper) and its gradient. A thread owns one pack of channels.
#pragma once

#include "common.cuh"

namespace lssdet {

// Equation 3 with a = -1, at 0.5 and 1.5 pixels.
constexpr float kNearTap = 0.625f, kFarTap = -0.125f;
constexpr int kPoolRows = 2;  // outputs of a thread, one below the other, which share two of their four input rows

// The place of a thread in a (batch, rows, columns, packs) grid.
struct PackIndex {
  int pack, x, y, image;

  __device__ PackIndex(int rows, int columns, int packs) {
    const unsigned index = blockIdx.x * kThreads + threadIdx.x;
    pack = index % packs, x = index / packs % columns;
    y = index / packs / columns % rows, image = index / packs / columns / rows;
  }
};

__device__ __forceinline__ float pool_tap(int tap) { return tap == 0 || tap == 3 ? kFarTap : kNearTap; }

template <typename P>
static __global__ void __launch_bounds__(kThreads) ms_pool_kernel(const MsPoolArgs args) {
  const int packs = args.channels / P::kSize, rows = args.height / 2, columns = args.width / 2;
  const PackIndex at(ceil_div(rows, kPoolRows), columns, packs);
  if (at.image >= args.batch) return;
  const P* in = static_cast<const P*>(args.in) + at.image * args.height * args.width * packs + at.pack;

  Sums<P> sums[kPoolRows];
#pragma unroll
  for (int row = 0; row < 2 * kPoolRows + 2; ++row) {
    const int y = clamp_index(2 * kPoolRows * at.y + row - 1, args.height);
    Sums<P> across;
#pragma unroll
    for (int tap = 0; tap < 4; ++tap) {
      across.add(pool_tap(tap), in[(y * args.width + clamp_index(2 * at.x + tap - 1, args.width)) * packs]);
    }
#pragma unroll
    for (int out = 0; out < kPoolRows; ++out) {
      if (row >= 2 * out && row < 2 * out + 4) sums[out].add(pool_tap(row - 2 * out), across);
    }
  }
#pragma unroll
  for (int out = 0; out < kPoolRows; ++out) {
    const int y = kPoolRows * at.y + out;
    if (y < rows)
      static_cast<P*>(args.out)[((at.image * rows + y) * columns + at.x) * packs + at.pack] = sums[out].pack();
  }
}

// The weight of input `index` in output `pooled`, along an axis of `size`. An edge also has the tap that fell outside.
__device__ __forceinline__ float pool_weight(int index, int pooled, int size) {
  float weight = 0.f;
#pragma unroll
  for (int tap = 0; tap < 4; ++tap) weight += clamp_index(2 * pooled + tap - 1, size) == index ? pool_tap(tap) : 0.f;
  return weight;
}

// Each input gathers from the four outputs that read it, so there are no atomics and the result is repeatable.
template <typename P>
static __global__ void __launch_bounds__(kThreads) ms_pool_backward_kernel(const MsPoolArgs args) {
  const int packs = args.channels / P::kSize, rows = args.height / 2, columns = args.width / 2;
  const PackIndex at(args.height, args.width, packs);
  if (at.image >= args.batch) return;
  const P* gradient = static_cast<const P*>(args.in) + at.image * rows * columns * packs + at.pack;

  Sums<P> sums;
#pragma unroll
  for (int corner = 0; corner < 4; ++corner) {
    const int y = (at.y + 1) / 2 - corner / 2, x = (at.x + 1) / 2 - corner % 2;
    if (y < 0 || y >= rows || x < 0 || x >= columns) continue;
    sums.add(pool_weight(at.y, y, args.height) * pool_weight(at.x, x, args.width), gradient[(y * columns + x) * packs]);
  }
  static_cast<P*>(args.out)[blockIdx.x * kThreads + threadIdx.x] = sums.pack();
}

}  // namespace lssdet
