// The ghost block (equations 11-13) in one launch: a K x K convolution, a depthwise 3x3 of its result, both
// activations, and the concatenation. A block makes 16 channels of an 8 x 16 patch, one row a warp, and keeps them
// in shared memory. The patch's rim only feeds the depthwise taps, so the block writes 6 x 14 pixels.
#pragma once

#include "warp_tile.cuh"

namespace lssdet {

constexpr int kGhostRows = kThreads / kWarp;
constexpr int kGhostOutRows = kGhostRows - 2;
constexpr int kGhostOutColumns = kTile - 2;

template <typename P, int K>
static __global__ void __launch_bounds__(kThreads, 2) ghost_kernel(const GhostArgs args) {
  using T = typename P::Element;
  constexpr int kChunk = 64 / sizeof(T), kChunkPacks = kChunk / P::kSize;
  constexpr int kPitch = kChunk + WarpTile<T>::kRowPadding;
  constexpr int kInRows = kGhostRows + K - 1, kInColumns = kTile + K - 1;
  __shared__ __align__(32) T inputs[kInRows * kInColumns * kPitch];
  __shared__ __align__(32) T weights[K * K * kTile * kPitch];
  __shared__ __align__(32) float primary[kGhostRows * kTile * kTile];

  // Blocks that read the same pixels are neighbours, so all but the first find them in L2.
  BlockIndex block;
  const int first_channel = block.next(args.half, kTile);
  const int left = block.next(args.width, kGhostOutColumns) - 1;
  const int top = block.next(args.height, kGhostOutRows) - 1;
  const auto inside = [&](int y, int x) { return y >= 0 && y < args.height && x >= 0 && x < args.width; };
  const auto pixel = [&](int y, int x) { return (int64_t(block.rest) * args.height + y) * args.width + x; };

  // The primary convolution, as a matrix product over chunks of input channels.
  const int warp = threadIdx.x / kWarp;
  WarpTile<T> tile;
  for (int start = 0; start < args.in_channels; start += kChunk) {
    // Copies the chunk of `rows` rows of a (rows, in_channels) array. A source row below 0 reads as zeros.
    const auto stage = [&](T* to, int rows, const void* from, auto source_row) {
      for (int item = threadIdx.x; item < rows * kChunkPacks; item += kThreads) {
        const int row = item / kChunkPacks, channel = item % kChunkPacks * P::kSize;
        const int64_t source = source_row(row);
        P values = {};
        if (source >= 0 && start + channel < args.in_channels) {
          values = *reinterpret_cast<const P*>(static_cast<const T*>(from) + source * args.in_channels + start + channel);
        }
        *reinterpret_cast<P*>(to + row * kPitch + channel) = values;
      }
    };
    stage(inputs, kInRows * kInColumns, args.x, [&](int row) {
      const int y = top - K / 2 + row / kInColumns, x = left - K / 2 + row % kInColumns;
      return inside(y, x) ? pixel(y, x) : -1;
    });
    stage(weights, K * K * kTile, args.weight, [&](int row) {
      const int channel = first_channel + row % kTile;
      return channel < args.half ? channel * K * K + row / kTile : -1;
    });
    __syncthreads();
    for (int tap = 0; tap < K * K; ++tap) {
      const T* a = inputs + ((warp + tap / K) * kInColumns + tap % K) * kPitch;
#pragma unroll
      for (int k = 0; k < kChunk; k += kTile) tile.accumulate(a + k, weights + tap * kTile * kPitch + k, kPitch);
    }
    __syncthreads();
  }
  tile.store(primary + warp * kTile * kTile, kTile);
  __syncthreads();

  // Bias and activation. From here a thread keeps one channel of one column.
  const int column = threadIdx.x / kTile, channel = first_channel + threadIdx.x % kTile;
  const int x = left + column;
  const auto at = [&](int row, int dx) -> float& { return primary[(row * kTile + dx) * kTile + int(threadIdx.x)]; };
  static_assert(kThreads == kTile * kTile);
  if (channel < args.half) {
    const float bias = load<T>(args.bias, channel);
    for (int row = 0; row < kGhostRows; ++row) {
      // Outside the image lies the depthwise convolution's zero padding.
      at(row, 0) = inside(top + row, x) ? float(T(activate(at(row, 0) + bias, args.activation))) : 0.f;
    }
  }
  __syncthreads();

  // The depthwise 3x3, and both halves of the output.
  if (channel >= args.half || column < 1 || column > kGhostOutColumns || x >= args.width) return;
  float taps[9];
#pragma unroll
  for (int tap = 0; tap < 9; ++tap) taps[tap] = load<T>(args.cheap_weight, channel * 9 + tap);
  const float bias = load<T>(args.cheap_bias, channel);
  for (int row = 1; row <= kGhostOutRows && top + row < args.height; ++row) {
    float sum = bias;
#pragma unroll
    for (int tap = 0; tap < 9; ++tap) sum += taps[tap] * at(row + tap / 3 - 1, tap % 3 - 1);
    T* out = static_cast<T*>(args.out) + pixel(top + row, x) * 2 * args.half + channel;
    out[0] = T(at(row, 0));
    out[args.half] = T(activate(sum, args.activation));
  }
}

}  // namespace lssdet
