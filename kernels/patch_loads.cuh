// The steps that bring a patch in from global memory. Upsampling, splits, joins and shuffles are all addressing.
#pragma once

#include "patch.cuh"
#include "tiles.cuh"

namespace lssdet {

// Stores fetch(pixel, wanted) for one thread's pixels, with kAhead reads in flight. It gives zeros if not wanted.
template <int kAhead, typename Patch, typename Fetch>
__device__ __forceinline__ void copy_pixels(const Patch& patch, int channel, int first, int stride, Fetch fetch) {
#pragma unroll 1
  for (int index = first; index < patch.pixels; index += kAhead * stride) {
    decltype(fetch(Pixel{}, true)) values[kAhead];
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      const Pixel p = patch.pixel(index + i * stride);
      values[i] = fetch(p, (p.index < patch.pixels) & patch.on_map(p));
    }
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      if (index + i * stride < patch.pixels) patch.store(patch.pixel(index + i * stride), channel, values[i]);
    }
  }
}

// A map as it is or, with a shift of 1, upsampled by repeating its pixels.
template <typename Patch>
__device__ __forceinline__ void load_step(const Patch& patch, int shift) {
  const Step& step = patch.step;
  const int channels = step.channels, row_pitch = (step.width >> shift) * channels;
  const uint64_t map =
      step.in + uint64_t(patch.image) * (step.height >> shift) * row_pitch * sizeof(typename Patch::P::Element);
  patch.template by_channel<Patch::V>([&](int channel, int first, int stride) {
    copy_pixels<4>(patch, channel, first, stride, [&](Pixel p, bool wanted) {
      const int index = ((patch.top + p.y) >> shift) * row_pitch + ((patch.left + p.x) >> shift) * channels + channel;
      return Patch::read(map, index, wanted ? channels - channel : 0);
    });
  });
}

// Twice the size: each pixel is 3/4 of the one that it lies in and 1/4 of the next nearest, on each axis.
template <typename Patch>
__device__ __forceinline__ void bilinear_step(const Patch& patch) {
  const Step& step = patch.step;
  const int height = step.height / 2, width = step.width / 2;
  patch.template by_channel<Patch::V>([&](int channel, int first, int stride) {
    copy_pixels<2>(patch, channel, first, stride, [&](Pixel p, bool wanted) {
      const int y = patch.top + p.y, x = patch.left + p.x;
      Sums<typename Patch::P> sums;
#pragma unroll
      for (int corner = 0; corner < 4; ++corner) {
        const int row = clamp_index(y / 2 + corner / 2 * (y % 2 * 2 - 1), height);
        const int column = clamp_index(x / 2 + corner % 2 * (x % 2 * 2 - 1), width);
        const int64_t index = ((int64_t(patch.image) * height + row) * width + column) * step.channels + channel;
        sums.add((corner / 2 ? 0.25f : 0.75f) * (corner % 2 ? 0.25f : 0.75f), Patch::read(step.in, index, wanted));
      }
      return sums.pack();
    });
  });
}

// Each channel from a place of its own. Runs of neighbours still coalesce.
template <typename T, bool kAligned>
__device__ __forceinline__ void gather_step(const Patch<T, kAligned>& patch) {
  patch.template by_channel<1>([&](int channel, int first, int stride) {
    const Pick pick = reinterpret_cast<const Pick*>(patch.step.in)[channel];
    const uint64_t corner = pick.address + patch.corner() * pick.pitch * sizeof(T);
    const int pitch = int(pick.pitch), row_pitch = patch.step.width * pitch;
    copy_pixels<8>(patch, channel, first, stride, [&](Pixel p, bool wanted) {
      return patch.template read<1>(corner, p.y * row_pitch + p.x * pitch, wanted && pick.address);
    });
  });
}

// The tile's bytes, scaled as the network's forward() scales them, with each block of pixels as channels.
template <bool kGaussian, typename T, bool kAligned>
__device__ __forceinline__ void image_step(const Patch<T, kAligned>& patch, const Windows& windows) {
  constexpr int N = 4;
  const Tile tile(windows, patch.image);
  const float gain = reinterpret_cast<const float*>(patch.step.in)[patch.image];
  const Divisor block(patch.step.stride);
  patch.template by_channel<N>([&](int channel, int first, int stride) {
    copy_pixels<kGaussian ? 1 : 4>(patch, channel, first, stride, [&](Pixel p, bool wanted) {
      float levels[N];
#pragma unroll
      for (int v = 0; v < N; ++v) {
        const int down = block.quotient(channel + v);
        const int y = (patch.top + p.y) * block.value + down, x = (patch.left + p.x - down) * block.value + channel + v;
        levels[v] = !wanted || down >= block.value
                        ? 0.f
                        : fminf(gain * (kGaussian ? tile.smoothed(y, x) : tile.at(y, x)), kBrightest);
      }
      Pack<T, N> values;
#pragma unroll
      for (int v = 0; v < N; v += 2) round_pair(levels[v], levels[v + 1], values.at + v);
      return values;
    });
  });
}

}  // namespace lssdet
