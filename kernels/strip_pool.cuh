// Strip pooling (equations 2 and 3) and its gradient. One block owns one strip of one image.
#pragma once

#include "common.cuh"

namespace lssdet {

// The block's strip, shared out so that neighbouring threads touch neighbouring channels.
template <typename P>
struct Strip {
  int size, packs, lanes;
  int64_t row, column;

  __device__ explicit Strip(const StripShape& shape) : size(shape.size), packs(shape.channels / P::kSize) {
    lanes = packs < kThreads ? kThreads / packs : 1;
    const int64_t image = int64_t(blockIdx.x / size) * size * size * packs;
    row = image + int64_t(blockIdx.x % size) * size * packs;
    column = image + int64_t(blockIdx.x % size) * packs;
  }

  // Where pack `pack` of the strip's pixel `along` lies in the map, in packs.
  __device__ int64_t offset(int pack, int along) const {
    return pack + (2 * pack < packs ? row + int64_t(along) * packs : column + int64_t(along) * size * packs);
  }

  // Calls visit(pack, offset) once for every pack of the strip.
  template <typename Visit>
  __device__ void for_each(Visit visit) const {
    for (int item = threadIdx.x; item < lanes * packs; item += kThreads) {
      for (int along = item / packs; along < size; along += lanes) visit(item % packs, offset(item % packs, along));
    }
  }

  // Leaves each channel's mean in `means`, for the whole block to read. The order of the sums is fixed.
  __device__ void mean(const P* map, float* means) const {
    constexpr int V = P::kSize;
    __shared__ float partial[kThreads * V > kMaxStripChannels ? kThreads * V : kMaxStripChannels];
    for (int item = threadIdx.x; item < lanes * packs; item += kThreads) {
      float sums[V] = {};
      for (int along = item / packs; along < size; along += lanes) {
        const P values = map[offset(item % packs, along)];
#pragma unroll
        for (int v = 0; v < V; ++v) sums[v] += float(values.at[v]);
      }
#pragma unroll
      for (int v = 0; v < V; ++v) partial[item * V + v] = sums[v];
    }
    __syncthreads();
    for (int channel = threadIdx.x; channel < packs * V; channel += kThreads) {
      float sum = 0.f;
      for (int lane = 0; lane < lanes; ++lane) sum += partial[lane * packs * V + channel];
      means[channel] = sum / size;
    }
    __syncthreads();
  }
};

template <typename P>
static __global__ void __launch_bounds__(kThreads) strip_pool_kernel(const StripPoolArgs args) {
  using T = typename P::Element;
  __shared__ float means[kMaxStripChannels];
  Strip<P>(args.shape).mean(static_cast<const P*>(args.in), means);
  T* out = static_cast<T*>(args.out) + int64_t(blockIdx.x) * args.shape.channels;
  for (int channel = threadIdx.x; channel < args.shape.channels; channel += kThreads) out[channel] = T(means[channel]);
}

template <typename P>
static __global__ void __launch_bounds__(kThreads) strip_pool_backward_kernel(const StripPoolArgs args) {
  const Strip<P> strip(args.shape);
  const P* gradient = static_cast<const P*>(args.in) + int64_t(blockIdx.x) * strip.packs;
  strip.for_each([&](int pack, int64_t offset) {
    P share = gradient[pack];
#pragma unroll
    for (int v = 0; v < P::kSize; ++v) share.at[v] = typename P::Element(float(share.at[v]) / strip.size);
    static_cast<P*>(args.out)[offset] = share;
  });
}

}  // namespace lssdet
