// The steps that compute a patch from others in shared memory. Sums are float32, in an order that no choice of
// patch or warp shape changes.
#pragma once

#include <type_traits>

#include "patch.cuh"

namespace lssdet {

// A dense convolution, as a matrix product. A warp makes 16 M pixels of 8 N channels at a time.
//
// The tensor cores do not care which column of the product is which channel, or in what order the terms come. So a
// lane reads 8 neighbouring terms of a pixel and of a weight row with one instruction each, the weights straight
// from where they lie, and it ends with 2 N neighbouring channels.
template <int M, int N, typename T, bool kAligned>
__device__ __forceinline__ void conv_step(const Patch<T, kAligned>& patch) {
  using P = typename Patch<T, kAligned>::P;
  constexpr int V = P::kSize;
  constexpr bool kTensorCores = std::is_same_v<T, __half>;
  constexpr int kDepth = kAligned ? 8 / N : 1;  // chunks of weights in flight
  const Step& step = patch.step;
  const Divisor kernel(step.kernel), columns(ceil_div(patch.channels, 8 * N));
  int row_length = 0;
#pragma unroll 1
  for (int s = 0; s < step.source_count; ++s) row_length += step.kernel * step.kernel * step.sources[s].channels;

  const int tasks = ceil_div(patch.pixels, 16 * M) * columns.value;
  for (int task = threadIdx.x / kWarp; task < tasks; task += blockDim.x / kWarp) {
    const int group = threadIdx.x % kWarp / 4, member = threadIdx.x % 4;
    const int first_pixel = columns.quotient(task) * 16 * M + group;
    const int first_channel = (task - columns.quotient(task) * columns.value) * 8 * N;
    const int own_channel = first_channel + member * 2 * N;
    float sums[2 * M][2 * N];  // of pixels first_pixel + 8 m
    patch.read_bias(own_channel, sums[0]);
#pragma unroll
    for (int i = 2 * N; i < 4 * M * N; ++i) sums[i / (2 * N)][i % (2 * N)] = sums[0][i % (2 * N)];

    int row_start = 0;
#pragma unroll 1
    for (int s = 0; s < step.source_count; ++s) {
      const Source& source = step.sources[s];
      const Divisor packs(ceil_div(source.channels, V));
      const int terms = step.kernel * step.kernel * packs.value;
      int origins[2 * M];
#pragma unroll
      for (int m = 0; m < 2 * M; ++m) {
        origins[m] = patch.first_tap(source, patch.pixel(min(first_pixel + 8 * m, patch.pixels - 1)));
      }
      // A term is a pack of one tap's channels. Beyond the last, the inputs are 0 and any weights will do.
      const auto weights = [&](int term, int channel) {
        const int row = min(channel, step.channels - 1) * row_length + row_start;
        if constexpr (kAligned) return patch.read(step.weight, row + min(term, terms - 1) * V, V);
        const int tap = packs.quotient(term), from = (term - tap * packs.value) * V;
        const int available = term < terms && channel < step.channels ? source.channels - from : 0;
        return patch.read(step.weight, row + tap * source.channels + from, available);
      };
      const int down_pitch = source.row_pitch * step.dilation, across_pitch = source.pitch * step.dilation;
      const auto inputs = [&](int term, int m) {
        const int tap = packs.quotient(term), down = kernel.quotient(tap), across = tap - down * kernel.value;
        const int offset = down * down_pitch + across * across_pitch + (term - tap * packs.value) * V;
        return read_if<false>(term < terms, reinterpret_cast<const P*>(patch.shared() + origins[m] + offset));
      };

      if constexpr (kTensorCores) {
#pragma unroll 1
        for (int chunk = 0; chunk < terms; chunk += 4 * kDepth) {
          P b[kDepth][N];
#pragma unroll
          for (int i = 0; i < kDepth * N; ++i) {
            b[i / N][i % N] =
                weights(chunk + i / N * 4 + member, first_channel + group / 2 * 2 * N + i % N * 2 + group % 2);
          }
#pragma unroll
          for (int d = 0; d < kDepth; ++d) {
            if (chunk + 4 * d >= terms) break;
#pragma unroll
            for (int m = 0; m < 2 * M; m += 2) {
              const P upper = inputs(chunk + 4 * d + member, m), lower = inputs(chunk + 4 * d + member, m + 1);
#pragma unroll
              for (int i = 0; i < 2 * N; ++i) {
                const int n = i % N, word = i / N * 2;
                mma(sums[m] + 2 * n, sums[m + 1] + 2 * n, upper.word(word), lower.word(word), upper.word(word + 1),
                    lower.word(word + 1), b[d][n].word(word), b[d][n].word(word + 1));
              }
            }
          }
        }
      } else {  // plain multiply-adds, because TF32 would lose 13 bits
        for (int term = 0; term < terms; ++term) {
#pragma unroll
          for (int n = 0; n < 2 * N; ++n) {
            const P b = weights(term, own_channel + n);
#pragma unroll
            for (int i = 0; i < 2 * M * V; ++i) sums[i / V][n] += inputs(term, i / V).at[i % V] * b.at[i % V];
          }
        }
      }
      row_start += step.kernel * step.kernel * source.channels;
    }

    if (own_channel >= patch.channels) continue;
    patch.activate(sums);
#pragma unroll
    for (int m = 0; m < 2 * M; ++m) {
      if (first_pixel + 8 * m < patch.pixels)
        patch.round_and_store(patch.pixel(first_pixel + 8 * m), own_channel, sums[m]);
    }
  }
}

// A depthwise 3x3. The weights of a thread's channels are neighbours, and stay in its registers.
template <typename T, bool kAligned>
__device__ __forceinline__ void depthwise3_step(const Patch<T, kAligned>& patch) {
  constexpr int V = 4;
  const Step& step = patch.step;
  const Source& source = step.sources[0];
  patch.template by_channel<V>([&](int channel, int first, int stride) {
    float taps[9 * V];
#pragma unroll
    for (int i = 0; i < 9; ++i) {
      const auto part = patch.template read<V>(step.weight, channel * 9 + i * V, (step.channels - channel) * 9 - i * V);
#pragma unroll
      for (int v = 0; v < V; ++v) taps[i * V + v] = float(part.at[v]);
    }
    float bias[V];
    patch.read_bias(channel, bias);
    const int down_pitch = source.row_pitch * step.dilation, across_pitch = source.pitch * step.dilation;
#pragma unroll 1
    for (int index = first; index < patch.pixels; index += stride) {
      const Pixel p = patch.pixel(index);
      const T* origin = patch.shared() + patch.first_tap(source, p) + channel;
      float sums[1][V] = {{bias[0], bias[1], bias[2], bias[3]}};
#pragma unroll
      for (int tap = 0; tap < 9; ++tap) {
        const auto values =
            *reinterpret_cast<const Pack<T, V>*>(origin + tap / 3 * down_pitch + tap % 3 * across_pitch);
#pragma unroll
        for (int v = 0; v < V; ++v) sums[0][v] += taps[v * 9 + tap] * float(values.at[v]);
      }
      patch.activate(sums);
      patch.round_and_store(p, channel, sums[0]);
    }
  });
}

// Any other window: a depthwise convolution or, for a map that is never negative, its maximum.
template <bool kMaximum, typename T, bool kAligned>
__device__ __forceinline__ void window_step(const Patch<T, kAligned>& patch) {
  using P = typename Patch<T, kAligned>::P;
  const Step& step = patch.step;
  const Source& source = step.sources[0];
  const Divisor kernel(step.kernel);
  const int taps = step.kernel * step.kernel;
  patch.template by_channel<P::kSize>([&](int channel, int first, int stride) {
    for (int index = first; index < patch.pixels; index += stride) {
      const Pixel p = patch.pixel(index);
      float sums[1][P::kSize];
      patch.read_bias(channel, sums[0]);
#pragma unroll 1
      for (int tap = 0; tap < taps; ++tap) {
        const int down = kernel.quotient(tap);
        const int offset = (down * source.row_pitch + (tap - down * step.kernel) * source.pitch) * step.dilation;
        const P values = *reinterpret_cast<const P*>(patch.shared() + patch.first_tap(source, p) + offset + channel);
#pragma unroll
        for (int v = 0; v < P::kSize; ++v) {
          if constexpr (kMaximum) {
            sums[0][v] = fmaxf(sums[0][v], float(values.at[v]));
          } else {
            const auto weight =
                patch.template read<1>(step.weight, (channel + v) * taps + tap, step.channels - channel - v);
            sums[0][v] += float(weight.at[0]) * float(values.at[v]);
          }
        }
      }
      patch.activate(sums);
      patch.round_and_store(p, channel, sums[0]);
    }
  });
}

}  // namespace lssdet
