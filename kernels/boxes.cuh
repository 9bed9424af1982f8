// What selecting and refining share: a box, and the pixels of one tile.
#pragma once

#include "box_args.h"
#include "common.cuh"

namespace lssdet {

struct Box {
  float edges[4];  // x1, y1, x2 and y2

  __device__ float side(int axis) const { return edges[axis + 2] - edges[axis]; }

  // The part of it that lies in an image of that width and height.
  __device__ Box within(const float* size) const {
    Box part;
#pragma unroll
    for (int edge = 0; edge < 4; ++edge) part.edges[edge] = fminf(fmaxf(edges[edge], 0.f), size[edge % 2]);
    return part;
  }
};

struct TilePixels {
  const uint8_t* corner;
  int64_t row_pitch;
  int width, height;

  __device__ TilePixels(const Windows& windows, int tile) : row_pitch(windows.row_pitch) {
    const int x = windows.origins[tile][0], y = windows.origins[tile][1];
    corner = reinterpret_cast<const uint8_t*>(windows.image) + y * row_pitch + x;
    width = min(windows.tile, windows.width - x), height = min(windows.tile, windows.height - y);
  }

  // Beyond the tile is black.
  __device__ int at(int x, int y) const {
    return x >= 0 && x < width && y >= 0 && y < height ? corner[y * row_pitch + x] : 0;
  }
};

}  // namespace lssdet
