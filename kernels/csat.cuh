// CSAT (equations 2-9) in one launch. The gates of position i depend on strip i alone and scale strip i alone,
// so one block pools its strip, runs the three small layers and scales the strip while it is still in cache.
#pragma once

#include "strip_pool.cuh"

namespace lssdet {

// hardswish(row `output` of weight . in + bias), computed by one warp. Every lane gets the result.
template <typename T>
__device__ float warp_layer(const void* weight, const void* bias, int output, const float* in, int inputs) {
  float sum = 0.f;
  for (int i = threadIdx.x % kWarp; i < inputs; i += kWarp) sum += load<T>(weight, output * inputs + i) * in[i];
  return hardswish(warp_sum(sum) + load<T>(bias, output));
}

template <typename P>
static __global__ void __launch_bounds__(kThreads) csat_kernel(const CsatArgs args) {
  using T = typename P::Element;
  __shared__ float means[kMaxStripChannels], gates[kMaxStripChannels];
  __shared__ float squeezed[2 * kMaxCsatHidden], mixed[2 * kMaxCsatHidden];
  const int half = args.shape.channels / 2, hidden = args.hidden;
  const bool first_lane = threadIdx.x % kWarp == 0;
  const P* x = static_cast<const P*>(args.x);

  // Pool: equations 2 and 3.
  const Strip<P> strip(args.shape);
  strip.mean(x, means);

  // Squeeze each half: equations 4 and 5.
  for (int i = threadIdx.x / kWarp; i < 2 * hidden; i += kThreads / kWarp) {
    const float value = warp_layer<T>(args.squeeze_weight, args.squeeze_bias, i, means + i / hidden * half, half);
    if (first_lane) squeezed[i] = value;
  }
  __syncthreads();

  // Mix the halves, and store in shuffled order: equation 6.
  for (int i = threadIdx.x / kWarp; i < 2 * hidden; i += kThreads / kWarp) {
    const float value = warp_layer<T>(args.mix_weight, args.mix_bias, i, squeezed, 2 * hidden);
    if (first_lane) mixed[i % hidden * 2 + i / hidden] = value;
  }
  __syncthreads();

  // Gate: equations 7 and 8.
  for (int channel = threadIdx.x; channel < 2 * half; channel += kThreads) {
    const float* in = mixed + channel / half * hidden;
    float sum = load<T>(args.expand_bias, channel);
    for (int i = 0; i < hidden; ++i) sum += load<T>(args.expand_weight, channel * hidden + i) * in[i];
    gates[channel] = sigmoid(sum);
  }
  __syncthreads();

  // Scale: equation 9.
  strip.for_each([&](int pack, int64_t offset) {
    P values = x[offset];
#pragma unroll
    for (int v = 0; v < P::kSize; ++v) values.at[v] = T(float(values.at[v]) * gates[pack * P::kSize + v]);
    static_cast<P*>(args.out)[offset] = values;
  });
}

}  // namespace lssdet
