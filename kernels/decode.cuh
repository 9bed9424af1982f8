// From a network's logits to the float32 outputs that its forward() gives. Every cell is kept, in a fixed place.
#pragma once

#include "chain_args.h"
#include "common.cuh"

namespace lssdet {

__host__ __device__ inline int cell_count(const DecodeArgs& args) {
  int cells = 0;
  for (int level = 0; level < args.level_count; ++level) cells += args.levels[level].side * args.levels[level].side;
  return cells;
}

// A thread a cell.
static __global__ void __launch_bounds__(kThreads) decode_boxes_kernel(const __grid_constant__ DecodeArgs args) {
  const int cells = cell_count(args), index = blockIdx.x * kThreads + threadIdx.x;
  const int64_t image = index / cells;
  if (image >= args.batch) return;
  int cell = index % cells, number = 0;
  for (; cell >= args.levels[number].side * args.levels[number].side; ++number) {
    cell -= args.levels[number].side * args.levels[number].side;
  }
  const Level& level = args.levels[number];
  const __half* raw =
      reinterpret_cast<const __half*>(level.map) + (image * level.side * level.side + cell) * level.pitch;

  float* boxes = args.boxes + image * 4 * cells + index % cells;
#pragma unroll
  for (int axis = 0; axis < 2; ++axis) {
    const float middle = ((axis ? cell / level.side : cell % level.side) + 0.5f + float(raw[axis])) * level.stride;
    const float reach = expf(fminf(float(raw[2 + axis]), 6.f)) * level.stride;
    boxes[axis * cells] = middle - reach, boxes[(axis + 2) * cells] = middle + reach;
  }
  const float objectness = args.objectness ? sigmoid(float(raw[4])) : 1.f;
  for (int label = 0; label < args.classes; ++label) {
    const float score = objectness * sigmoid(float(raw[4 + args.objectness + label]));
    args.scores[(image * args.classes + label) * cells + index % cells] = score;
  }
}

// A thread a pixel: the two classes' log odds, upsampled bilinearly.
static __global__ void __launch_bounds__(kThreads) decode_mask_kernel(const __grid_constant__ DecodeArgs args) {
  const Level& level = args.levels[0];
  const int index = blockIdx.x * kThreads + threadIdx.x;
  const int64_t image = index / args.tile / args.tile;
  if (image >= args.batch) return;
  const float y = fmaxf((index / args.tile % args.tile + 0.5f) / level.stride - 0.5f, 0.f);
  const float x = fmaxf((index % args.tile + 0.5f) / level.stride - 0.5f, 0.f);
  float odds = 0.f;
#pragma unroll
  for (int corner = 0; corner < 4; ++corner) {
    const int row = int(y) + corner / 2, column = int(x) + corner % 2;
    const int64_t cell =
        (image * level.side + clamp_index(row, level.side)) * level.side + clamp_index(column, level.side);
    const auto both =
        *reinterpret_cast<const Pack<__half, 2>*>(reinterpret_cast<const __half*>(level.map) + cell * level.pitch);
    odds += (1.f - fabsf(y - row)) * (1.f - fabsf(x - column)) * (float(both.at[1]) - float(both.at[0]));
  }
  args.scores[index] = sigmoid(odds);
}

}  // namespace lssdet
