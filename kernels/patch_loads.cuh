// The steps that bring a patch in from global memory. Upsampling, splits, joins and shuffles are all addressing.
#pragma once

#include "patch.cuh"
#include "tiles.cuh"

namespace lssdet {

// Stores fetch(pixel) for one thread's pixels, with kAhead reads in flight.
template <int kAhead, typename Patch, typename Fetch>
__device__ __forceinline__ void copy_pixels(const Patch& patch, int channel, int first, int stride, Fetch fetch) {
  for (int index = first; index < patch.pixels; index += kAhead * stride) {
    decltype(fetch(Pixel{})) values[kAhead] = {};
#pragma unroll
    for (int i = 0; i < kAhead; ++i) {
      const Pixel p = patch.pixel(index + i * stride);
      if (p.y < patch.step.side && patch.on_map(p)) values[i] = fetch(p);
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
  const int64_t first_row = int64_t(patch.image) * (step.height >> shift);
  patch.template by_channel<Patch::V>([&](int channel, int first, int stride) {
    copy_pixels<4>(patch, channel, first, stride, [&](Pixel p) {
      const int64_t index = (first_row + ((patch.top + p.y) >> shift)) * (step.width >> shift) + ((patch.left + p.x) >> shift);
      return Patch::read(step.in, index * step.channels + channel, step.channels - channel);
    });
  });
}

// Twice the size: each pixel is 3/4 of the one that it lies in and 1/4 of the next nearest, on each axis.
template <typename Patch>
__device__ __forceinline__ void bilinear_step(const Patch& patch) {
  const Step& step = patch.step;
  const int height = step.height / 2, width = step.width / 2;
  patch.template by_channel<Patch::V>([&](int channel, int first, int stride) {
    copy_pixels<2>(patch, channel, first, stride, [&](Pixel p) {
      const int y = patch.top + p.y, x = patch.left + p.x;
      Sums<typename Patch::P> sums;
#pragma unroll
      for (int corner = 0; corner < 4; ++corner) {
        const int row = clamp_index(y / 2 + corner / 2 * (y % 2 * 2 - 1), height);
        const int column = clamp_index(x / 2 + corner % 2 * (x % 2 * 2 - 1), width);
        const int64_t index = ((int64_t(patch.image) * height + row) * width + column) * step.channels + channel;
        sums.add((corner / 2 ? 0.25f : 0.75f) * (corner % 2 ? 0.25f : 0.75f), Patch::read(step.in, index, Patch::V));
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
    copy_pixels<8>(patch, channel, first, stride, [&](Pixel p) {
      return patch.template read<1>(pick.address, patch.map_index(p) * pick.pitch, pick.address != 0);
    });
  });
}

// The tile's bytes, scaled as the network's forward() scales them, with each block of pixels as channels.
template <typename T, bool kAligned>
__device__ __forceinline__ void image_step(const Patch<T, kAligned>& patch, const Windows& windows) {
  constexpr int V = kPackBytes / sizeof(T);
  const Step& step = patch.step;
  const Tile tile(windows, patch.image);
  const float gain = reinterpret_cast<const float*>(step.in)[patch.image];
  const Divisor block(step.stride);
  patch.template by_channel<V>([&](int channel, int first, int stride) {
    copy_pixels<1>(patch, channel, first, stride, [&](Pixel p) {
      Pack<T, V> values;
#pragma unroll
      for (int v = 0; v < V; ++v) {
        const int down = block.quotient(channel + v);
        const int y = (patch.top + p.y) * step.stride + down;
        const int x = (patch.left + p.x - down) * step.stride + channel + v;
        const float level = down >= step.stride ? 0.f : step.kernel == 3 ? tile.smoothed(y, x) : tile.at(y, x);
        values.at[v] = T(fminf(level * gain, kBrightest));
      }
      return values;
    });
  });
}

}  // namespace lssdet
