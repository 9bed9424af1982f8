// The dilated separable convolution in one launch: a dilated depthwise 3x3, a 1x1, its bias and its activation.
// A block makes 64 channels of an 8 x 8 patch. The depthwise result goes no further than shared memory, where it is
// the left operand of the 1x1's matrix product. Two warps share 16 pixels, and each makes 32 of their channels.
#pragma once

#include "warp_tile.cuh"

namespace lssdet {

constexpr int kDsconvSide = 8, kDsconvPixels = kDsconvSide * kDsconvSide, kDsconvChannels = 64;

template <typename P>
static __global__ void __launch_bounds__(kThreads, 2) dsconv_kernel(const DsconvArgs args) {
  using T = typename P::Element;
  constexpr int kChunk = 64 / sizeof(T), kChunkPacks = kChunk / P::kSize;
  constexpr int kPitch = kChunk + WarpTile<T>::kRowPadding, kOutPitch = kDsconvChannels + 8;
  static_assert(kDsconvPixels == kDsconvChannels && kThreads / kWarp == 2 * kDsconvPixels / kTile);
  __shared__ __align__(32) T spread[kDsconvPixels * kPitch];
  __shared__ __align__(32) T weights[kDsconvChannels * kPitch];
  __shared__ __align__(32) T taps[9 * kChunk];
  __shared__ __align__(32) float products[kDsconvPixels * kOutPitch];

  BlockIndex block;
  const int first_channel = block.next(args.out_channels, kDsconvChannels);
  const int left = block.next(args.width, kDsconvSide), top = block.next(args.height, kDsconvSide);
  const auto pixel = [&](int y, int x) { return (block.rest * args.height + y) * args.width + x; };

  const int warp = threadIdx.x / kWarp, warp_pixel = warp / 2 * kTile, warp_channel = warp % 2 * 2 * kTile;
  WarpTile<T> tiles[2];
  for (int start = 0; start < args.in_channels; start += kChunk) {
    // The chunk's taps, turned so that a pack of channels is one read.
    for (int item = threadIdx.x; item < 9 * kChunk; item += kThreads) {
      const bool exists = start + item / 9 < args.in_channels;
      taps[item % 9 * kChunk + item / 9] = T(exists ? load<T>(args.depthwise, start * 9 + item) : 0.f);
    }
    __syncthreads();  // which also ends the last chunk's product, before its operands are overwritten

    // Row r is pixel r of the depthwise result, and output channel r of the weights.
    for (int item = threadIdx.x; item < kDsconvPixels * kChunkPacks; item += kThreads) {
      const int row = item / kChunkPacks, channel = item % kChunkPacks * P::kSize;
      const auto read = [&](const void* array, int index) {
        return *reinterpret_cast<const P*>(static_cast<const T*>(array) + index * args.in_channels + start + channel);
      };
      Sums<P> sums;
      P weight = {};
      if (start + channel < args.in_channels) {
        if (first_channel + row < args.out_channels) weight = read(args.weight, first_channel + row);
#pragma unroll
        for (int tap = 0; tap < 9; ++tap) {
          const int y = top + row / kDsconvSide + (tap / 3 - 1) * args.dilation;
          const int x = left + row % kDsconvSide + (tap % 3 - 1) * args.dilation;
          if (y < 0 || y >= args.height || x < 0 || x >= args.width) continue;
          sums.add(*reinterpret_cast<const P*>(taps + tap * kChunk + channel), read(args.x, pixel(y, x)));
        }
      }
      *reinterpret_cast<P*>(spread + row * kPitch + channel) = sums.pack();
      *reinterpret_cast<P*>(weights + row * kPitch + channel) = weight;
    }
    __syncthreads();

    if (first_channel + warp_channel >= args.out_channels) continue;
#pragma unroll
    for (int k = 0; k < kChunk; k += kTile) {
#pragma unroll
      for (int t = 0; t < 2; ++t) {
        tiles[t].accumulate(spread + warp_pixel * kPitch + k, weights + (warp_channel + t * kTile) * kPitch + k, kPitch);
      }
    }
  }
#pragma unroll
  for (int t = 0; t < 2; ++t) tiles[t].store(products + warp_pixel * kOutPitch + warp_channel + t * kTile, kOutPitch);
  __syncthreads();

  // Bias, activation and the store, a pack of channels at a time.
  constexpr int kOutPacks = kDsconvChannels / P::kSize;
  for (int item = threadIdx.x; item < kDsconvPixels * kOutPacks; item += kThreads) {
    const int row = item / kOutPacks, column = item % kOutPacks * P::kSize, channel = first_channel + column;
    const int y = top + row / kDsconvSide, x = left + row % kDsconvSide;
    if (y >= args.height || x >= args.width || channel >= args.out_channels) continue;
    P result;
#pragma unroll
    for (int v = 0; v < P::kSize; ++v) {
      result.at[v] = T(activate(products[row * kOutPitch + column + v] + load<T>(args.bias, channel + v), args.activation));
    }
    *reinterpret_cast<P*>(static_cast<T*>(args.out) + pixel(y, x) * args.out_channels + channel) = result;
  }
}

}  // namespace lssdet
