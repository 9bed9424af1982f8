// The refiner, as in lssdet_edge/postprocess/refine.py. One block takes a box from its pixels to its new edges, in
// float32 and in shared memory.
#pragma once

#include "boxes.cuh"

namespace lssdet {

constexpr int kRefineBlocks = 32;  // of one tile, which share out its rows

// Pillow's bilinear resampling along one axis of a view, counted in blocks of pixels.
struct Filter {
  int block = 1;
  float start, step, reach;

  __device__ Filter(float middle, float side, const Rules& rules) {
    const float widest = float(rules.lattice - 1) * rules.view / (rules.view + 1);
    while (side > widest * block) block *= 2;
    start = (middle - side / 2) / block, step = side / block / rules.view, reach = fmaxf(step, 1.f);
  }

  __device__ float middle(int index) const { return start + (index + 0.5f) * step; }
  __device__ int first_tap(int index) const { return int(floorf(middle(index) - reach + 0.5f)); }

  // The view's pixel `index`, rounded, from read(tap).
  template <typename Read>
  __device__ float apply(int index, Read read) const {
    float sum = 0.f, total = 0.f;
    for (int tap = first_tap(index); tap + 0.5f < middle(index) + reach; ++tap) {
      const float weight = fmaxf(reach - fabsf(tap + 0.5f - middle(index)), 0.f);
      sum += weight * read(tap), total += weight;
    }
    return floorf(sum / total + 0.5f);
  }
};

__device__ inline int block_mean(const TilePixels& tile, int column, int row, int width, int height) {
  int sum = width * height / 2;
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) sum += tile.at(column * width + x, row * height + y);
  }
  return sum / (width * height);
}

// Resamples the window of `sides` around the box into `view`, first across and then down.
__device__ inline void make_view(const TilePixels& tile, const Box& box, const float (&sides)[2], const Rules& rules,
                                 float* scratch, float* view) {
  const Filter across((box.edges[0] + box.edges[2]) / 2, sides[0], rules);
  const Filter down((box.edges[1] + box.edges[3]) / 2, sides[1], rules);

  const int top = down.first_tap(0);
  const int rows = min(int(down.middle(rules.view - 1) + down.reach + 1.f) - top + 1, rules.lattice);
  for (int item = threadIdx.x; item < rows * rules.view; item += kThreads) {
    const int row = top + item / rules.view;
    const auto read = [&](int tap) { return block_mean(tile, tap, row, across.block, down.block); };
    scratch[item] = across.apply(item % rules.view, read);
  }
  __syncthreads();
  for (int item = threadIdx.x; item < rules.view * rules.view; item += kThreads) {
    const float* column = scratch + item % rules.view;
    view[item] = down.apply(item / rules.view, [&](int tap) { return column[min(tap - top, rows - 1) * rules.view]; });
  }
  __syncthreads();
}

// A thread makes four channels of a pixel at a time. Feature maps are (side, side, channels).
__device__ inline void run_layer(const RefinerLayer& layer, bool has_relu, const float* in, float* out) {
  using Four = Pack<float, 4>;
  const int side = layer.side / layer.stride, packs = layer.channels / 4, padding = layer.kernel / 2;
  for (int item = threadIdx.x; item < side * side * packs; item += kThreads) {
    const int pack = item % packs, pixel = item / packs;
    Sums<Four> sums;
    sums.add(1.f, reinterpret_cast<const Four*>(layer.bias)[pack]);
    for (int tap = 0; tap < layer.kernel * layer.kernel; ++tap) {
      const int y = pixel / side * layer.stride + tap / layer.kernel - padding;
      const int x = pixel % side * layer.stride + tap % layer.kernel - padding;
      if (x < 0 || x >= layer.side || y < 0 || y >= layer.side) continue;
      const float* values = in + (y * layer.side + x) * layer.inputs;
      const Four* weights = reinterpret_cast<const Four*>(layer.weight) + tap * layer.inputs * packs + pack;
#pragma unroll 8
      for (int input = 0; input < layer.inputs; ++input) {
        sums.add(values[input], read_if<true>(true, weights + input * packs));
      }
    }
#pragma unroll
    for (int v = 0; v < 4; ++v) out[4 * item + v] = has_relu ? relu(sums.at[v]) : sums.at[v];
  }
}

static __global__ void __launch_bounds__(kThreads) refine_kernel(const __grid_constant__ RefineArgs args) {
  __shared__ float maps[2][kRefinerFloats];  // which the layers read and write by turns
  const Tables& tables = args.tables;
  const Rules& rules = tables.rules;
  const int64_t tile = blockIdx.y;
  for (int number = blockIdx.x; number < tables.row_count; number += kRefineBlocks) {
    float* row = tables.rows + (tile * tables.row_count + number) * kColumns;
    if (!(row[4] > 0.f)) return;
    const Box box = {{row[0], row[1], row[2], row[3]}};
    const float sides[2] = {box.side(0) * rules.context + rules.margin, box.side(1) * rules.context + rules.margin};
    make_view(TilePixels(tables.windows, tile), box, sides, rules, maps[1], maps[0]);

    for (int step = 0; step < args.layer_count; ++step) {
      float* out = maps[1 - step % 2];
      run_layer(args.layers[step], step + 1 < args.layer_count, maps[step % 2], out);
      if (step + 3 == args.layer_count && threadIdx.x == 0) {  // the linear layers come next
        const int end = args.layers[step + 1].inputs;
        out[end - 2] = logf(sides[0]), out[end - 1] = logf(sides[1]);
      }
      __syncthreads();
    }

    // Move the box, unless it would collapse.
    if (threadIdx.x == 0) {
      const float* shares = maps[args.layer_count % 2];
      Box moved = box;
#pragma unroll
      for (int edge = 0; edge < 4; ++edge) moved.edges[edge] += shares[edge] * sides[edge % 2];
      moved = moved.within(tables.sizes + 2 * tile);
      const bool stands = fminf(moved.side(0), moved.side(1)) >= rules.smallest;
#pragma unroll
      for (int edge = 0; edge < 4; ++edge) row[edge] = stands ? moved.edges[edge] : box.edges[edge];
    }
    __syncthreads();
  }
}

}  // namespace lssdet
