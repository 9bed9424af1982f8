// What every step of a chain shares: where its patch lies, and how a result is stored.
#pragma once

#include "chain_args.h"
#include "common.cuh"

namespace lssdet {

constexpr int kChannelMultiple = 8;  // to which patches in shared memory are padded with zeros

// Division by a number that a step fixes, in three instructions. Exact below 2^21.
struct Divisor {
  int value;
  float inverse;

  __device__ explicit Divisor(int value) : value(value), inverse(1.f / value) {}
  __device__ int quotient(int x) const { return int((x + 0.5f) * inverse); }
};

struct Pixel {
  int y, x;
};

template <typename T, bool kAligned>
struct Patch {
  static constexpr int V = kPackBytes / sizeof(T);
  using P = Pack<T, V>;

  const Step& step;
  int image, top, left, pixels, channels;
  Divisor side;

  __device__ Patch(const Step& step, int image, int row, int column)
      : step(step), image(image), top(row * step.core - step.halo), left(column * step.core - step.halo),
        pixels(step.side * step.side), channels(ceil_div(step.channels, kChannelMultiple) * kChannelMultiple),
        side(step.side) {}

  __device__ static T* shared() { return static_cast<T*>(shared_memory()); }

  __device__ Pixel pixel(int index) const {
    const int y = side.quotient(index);
    return {y, index - y * step.side};
  }

  __device__ bool on_map(Pixel p) const {
    return unsigned(top + p.y) < unsigned(step.height) && unsigned(left + p.x) < unsigned(step.width);
  }

  __device__ int64_t map_index(Pixel p) const {
    return (int64_t(image) * step.height + top + p.y) * step.width + left + p.x;
  }

  // Where the pixel's first tap lies in shared memory.
  __device__ int first_tap(const Source& source, Pixel p) const {
    return source.offset + (p.y * source.row_pitch + p.x * source.pitch) * step.stride;
  }

  // N values from global memory, of which `available` exist. The others are 0.
  template <int N = V>
  __device__ static Pack<T, N> read(uint64_t array, int64_t index, int available) {
    const T* from = reinterpret_cast<const T*>(array) + index;
    Pack<T, N> values = {};
    if constexpr (kAligned) {
      if (available > 0) values = read_only(reinterpret_cast<const Pack<T, N>*>(from));
    } else {
#pragma unroll
      for (int v = 0; v < N; ++v) {
        if (v < available) values.at[v] = from[v];
      }
    }
    return values;
  }

  template <int N>
  __device__ void store(Pixel p, int channel, const Pack<T, N> values) const {
    const bool inside = on_map(p);
    if (step.offset >= 0) {
      T* to = shared() + step.offset + (p.y * step.side + p.x) * step.pitch + channel;
      *reinterpret_cast<Pack<T, N>*>(to) = inside ? values : Pack<T, N>{};
    }
    const bool in_core = unsigned(p.y - step.halo) < unsigned(step.core) && unsigned(p.x - step.halo) < unsigned(step.core);
    if (!step.out || !inside || !in_core) return;
    T* to = reinterpret_cast<T*>(step.out) + map_index(p) * step.out_pitch + channel;
    if constexpr (kAligned) {
      *reinterpret_cast<Pack<T, N>*>(to) = values;
    } else {
#pragma unroll
      for (int v = 0; v < N; ++v) {
        if (channel + v < step.channels) to[v] = values.at[v];
      }
    }
  }

  // Adds the bias, applies the activation, rounds and stores.
  template <int N>
  __device__ void finish(Pixel p, int channel, const float (&sums)[N], const Pack<T, N> bias) const {
    Pack<T, N> values;
#pragma unroll
    for (int v = 0; v < N; ++v) values.at[v] = T(activate(sums[v] + float(bias.at[v]), Activation(step.activation)));
    store(p, channel, values);
  }

  template <int N>
  __device__ Pack<T, N> bias(int channel) const {
    return read<N>(step.bias, channel, step.bias ? step.channels - channel : 0);
  }

  // Shares out the patch so that a thread keeps N channels, and its neighbours have the next N.
  // Calls run(channel, first pixel, pixels to its next).
  template <int N, typename Run>
  __device__ void by_channel(Run run) const {
    const Divisor groups(channels / N);
    const int lanes = groups.value < int(blockDim.x) ? groups.quotient(blockDim.x) : 1;
    for (int item = threadIdx.x; item < lanes * groups.value; item += blockDim.x) {
      const int lane = groups.quotient(item);
      run((item - lane * groups.value) * N, lane, lanes);
    }
  }
};

}  // namespace lssdet
