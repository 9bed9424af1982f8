// What every step of a chain shares: where its patch lies, and how a result is stored.
#pragma once

#include "chain_args.h"
#include "common.cuh"

namespace lssdet {

constexpr int kChannelMultiple = 8;  // to which patches in shared memory are padded with zeros

// Division by a number that a step fixes, as one multiplication. Exact below 2^18.
struct Divisor {
  int value;
  unsigned inverse;  // 2^31 / value, and a little more than the fast division can be short by

  __device__ explicit Divisor(int value) : value(value) { inverse = unsigned(__fdividef(0x1.00001p31f, value)) + 1; }
  __device__ int quotient(int x) const { return int(__umulhi(2 * x, inverse)); }
};

struct Pixel {
  int index, y, x;
};

// Some of a patch's rows, or of its columns.
struct Span {
  int first;
  unsigned count;

  __device__ Span(int from, int to) : first(from), count(max(to - from, 0)) {}
  __device__ bool has(int at) const { return unsigned(at - first) < count; }
};

// What every store needs is worked out once, as each field of a step is a read of constant memory.
template <typename T, bool kAligned>
struct Patch {
  static constexpr int V = kPackBytes / sizeof(T);
  using P = Pack<T, V>;

  const Step& step;
  int image, top, left, pixels, channels;
  Divisor side;
  Span map_rows, map_columns, out_rows, out_columns;
  int offset, pitch;
  T* out;  // of the patch's first pixel, which may lie before the map

  __device__ Patch(const Step& step, int image, int row, int column)
      : step(step),
        image(image),
        top(row * step.core - step.halo),
        left(column * step.core - step.halo),
        pixels(step.side * step.side),
        channels((step.channels + kChannelMultiple - 1) & -kChannelMultiple),
        side(step.side),
        map_rows(-top, step.height - top),
        map_columns(-left, step.width - left),
        out_rows(step.halo, step.out ? min(step.halo + step.core, step.height - top) : 0),
        out_columns(step.halo, min(step.halo + step.core, step.width - left)),
        offset(step.offset),
        pitch(step.pitch),
        out(reinterpret_cast<T*>(step.out + corner() * step.out_pitch * sizeof(T))) {}

  __device__ static T* shared() { return static_cast<T*>(shared_memory()); }

  // The number of the patch's first pixel in its batch of maps.
  __device__ int64_t corner() const { return (int64_t(image) * step.height + top) * step.width + left; }

  __device__ Pixel pixel(int index) const {
    const int y = side.quotient(index);
    return {index, y, index - y * side.value};
  }

  __device__ bool on_map(Pixel p) const { return map_rows.has(p.y) & map_columns.has(p.x); }

  // Where the pixel's first tap lies in shared memory.
  __device__ int first_tap(const Source& source, Pixel p) const {
    return source.offset + (p.y * source.row_pitch + p.x * source.pitch) * step.stride;
  }

  // N values from global memory, of which `available` exist. The others are 0.
  template <int N = V>
  __device__ static Pack<T, N> read(uint64_t array, int64_t index, int available) {
    const T* from = reinterpret_cast<const T*>(array + index * sizeof(T));
    if constexpr (kAligned) {
      return read_if<true>(available > 0, reinterpret_cast<const Pack<T, N>*>(from));
    } else {
      Pack<T, N> values;
#pragma unroll
      for (int v = 0; v < N; ++v) values.at[v] = read_if<true>(v < available, from + v);
      return values;
    }
  }

  // `values` must be 0 for a pixel that is not on the map.
  template <int N>
  __device__ void store(Pixel p, int channel, const Pack<T, N> values) const {
    if (offset >= 0) write_shared(reinterpret_cast<Pack<T, N>*>(shared() + offset + p.index * pitch + channel), values);
    if (!(out_rows.has(p.y) & out_columns.has(p.x))) return;
    T* to = out + ((p.y * step.width + p.x) * step.out_pitch + channel);
    if constexpr (kAligned) {
      *reinterpret_cast<Pack<T, N>*>(to) = values;
    } else {
#pragma unroll
      for (int v = 0; v < N; ++v) {
        if (channel + v < step.channels) to[v] = values.at[v];
      }
    }
  }

  // Applies the activation to many sums at once, so that they share one branch.
  template <int R, int N>
  __device__ void activate(float (&sums)[R][N]) const {
    if (Activation(step.activation) == Activation::kRelu) {
#pragma unroll
      for (int i = 0; i < R * N; ++i) sums[i / N][i % N] = relu(sums[i / N][i % N]);
    } else if (Activation(step.activation) == Activation::kHardswish) {
#pragma unroll
      for (int i = 0; i < R * N; ++i) sums[i / N][i % N] = hardswish(sums[i / N][i % N]);
    }
  }

  template <int N>
  __device__ void round_and_store(Pixel p, int channel, const float (&sums)[N]) const {
    Pack<T, N> values;
#pragma unroll
    for (int v = 0; v < N; v += 2) round_pair(on_map(p) ? sums[v] : 0.f, on_map(p) ? sums[v + 1] : 0.f, values.at + v);
    store(p, channel, values);
  }

  // Sums start from this.
  template <int N>
  __device__ void read_bias(int channel, float (&to)[N]) const {
    const auto values = read<N>(step.bias, channel, step.bias ? step.channels - channel : 0);
#pragma unroll
    for (int v = 0; v < N; ++v) to[v] = float(values.at[v]);
  }

  // Shares out the patch so that a thread keeps N channels, and its neighbours have the next N.
  // Calls run(channel, first pixel, pixels to its next).
  template <int N, typename Run>
  __device__ void by_channel(Run run) const {
    const Divisor groups(channels / N);
    const int lanes = groups.value < int(blockDim.x) ? groups.quotient(blockDim.x) : 1;
#pragma unroll 1
    for (int item = threadIdx.x; item < lanes * groups.value; item += blockDim.x) {
      const int lane = groups.quotient(item);
      run((item - lane * groups.value) * N, lane, lanes);
    }
  }
};

}  // namespace lssdet
