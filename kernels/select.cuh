// Greedy non-maximum suppression with box voting, as in lssdet_edge/postprocess/suppression.py. One block owns a tile.
// Each thread keeps a list of its own unclaimed cells, so nothing is sorted and the order of every sum is fixed.
#pragma once

#include "boxes.cuh"

namespace lssdet {

// Combines each of the values over the block. Every thread gets the results.
template <int N, typename Combine>
__device__ void block_reduce(float (&values)[N], Combine combine) {
  __shared__ float of_warps[kThreads / kWarp][N];
#pragma unroll
  for (int n = 0; n < N; ++n) {
#pragma unroll
    for (int distance = kWarp / 2; distance > 0; distance /= 2) {
      values[n] = combine(values[n], __shfl_xor_sync(0xffffffffu, values[n], distance));
    }
    if (threadIdx.x % kWarp == 0) of_warps[threadIdx.x / kWarp][n] = values[n];
  }
  __syncthreads();
#pragma unroll
  for (int n = 0; n < N; ++n) {
    values[n] = of_warps[0][n];
    for (int warp = 1; warp < kThreads / kWarp; ++warp) values[n] = combine(values[n], of_warps[warp][n]);
  }
  __syncthreads();
}

__device__ inline float block_max(float value) {
  float values[1] = {value};
  block_reduce(values, [](float a, float b) { return fmaxf(a, b); });
  return values[0];
}

// One cell, with its best class.
struct Candidate {
  Box box;
  float score;
  int label;
};

struct Cells {
  const float *boxes, *scores;
  int count, classes;

  __device__ float score(int cell) const {
    float best = scores[cell];
    for (int label = 1; label < classes; ++label) best = fmaxf(best, scores[label * count + cell]);
    return best;
  }

  __device__ Candidate candidate(int cell) const {
    Candidate found = {{}, score(cell), 0};
    while (found.label + 1 < classes && scores[found.label * count + cell] != found.score) ++found.label;
#pragma unroll
    for (int edge = 0; edge < 4; ++edge) found.box.edges[edge] = boxes[edge * count + cell];
    return found;
  }
};

// The IoU of two boxes that are both grown by `slack` all round.
__device__ inline float overlap(const Box& a, const Box& b, float slack) {
  float shared = 1.f, area_a = 1.f, area_b = 1.f;
#pragma unroll
  for (int axis = 0; axis < 2; ++axis) {
    const float common = fminf(a.edges[axis + 2], b.edges[axis + 2]) - fmaxf(a.edges[axis], b.edges[axis]);
    shared *= fmaxf(common + 2 * slack, 0.f);
    area_a *= a.side(axis) + 2 * slack, area_b *= b.side(axis) + 2 * slack;
  }
  return shared / (area_a + area_b - shared);
}

// The tile's width and height, less the black columns at its right and the black rows at its bottom.
__device__ inline void measure_unpadded(const TilePixels& tile, float (&size)[2]) {
  int width = 0, height = 0;
  for (int y = threadIdx.x; y < tile.height; y += kThreads) {
    int end = tile.width;
    while (end > width && !tile.at(end - 1, y)) --end;
    width = end;
  }
  for (int x = threadIdx.x; x < tile.width; x += kThreads) {
    int end = tile.height;
    while (end > height && !tile.at(x, end - 1)) --end;
    height = end;
  }
  size[0] = width, size[1] = height;
  block_reduce(size, [](float a, float b) { return fmaxf(a, b); });
}

// A thread's unclaimed cells.
struct OwnList {
  int* first;
  int length;

  __device__ int& operator[](int index) const { return first[index * kThreads]; }
};

// The block's best unclaimed cell, the first if several are as good, or -1 if none scores `conf`.
__device__ inline int next_leader(const Cells& cells, const OwnList& own, float conf) {
  float own_score = -1.f;
  int own_cell = 0;
  for (int index = 0; index < own.length; ++index) {
    const float score = cells.score(own[index]);
    if (score > own_score) own_score = score, own_cell = own[index];
  }
  const float best = block_max(own_score);
  if (best < conf) return -1;
  return -int(block_max(own_score == best ? -own_cell : -cells.count));
}

// Takes the leader and its duplicates off the lists, and gives the box that they vote for.
__device__ inline Box claim(const Cells& cells, OwnList& own, int leading_cell, const Rules& rules) {
  const Candidate leader = cells.candidate(leading_cell);
  float sums[5] = {};  // the pull on each edge, and the votes
  int kept = 0;
  for (int index = 0; index < own.length; ++index) {
    const int cell = own[index];
    const Candidate other = cells.candidate(cell);
    const float same_class = other.label == leader.label ? overlap(leader.box, other.box, rules.slack) : 0.f;
    const float iou = cell == leading_cell ? 1.f : same_class;
    if (!(iou >= rules.duplicate_iou)) own[kept++] = cell;
    if (iou >= rules.voter_iou && other.score >= leader.score * rules.voter_score) {
#pragma unroll
      for (int edge = 0; edge < 4; ++edge) sums[edge] += other.score * (other.box.edges[edge] - leader.box.edges[edge]);
      sums[4] += other.score;
    }
  }
  own.length = kept;
  block_reduce(sums, [](float a, float b) { return a + b; });
  Box voted = leader.box;
#pragma unroll
  for (int edge = 0; edge < 4; ++edge) voted.edges[edge] += sums[edge] / sums[4];
  return voted;
}

static __global__ void __launch_bounds__(kThreads) select_kernel(const __grid_constant__ SelectArgs args) {
  const Tables& tables = args.tables;
  const int64_t tile = blockIdx.x;
  const Cells cells = {args.boxes + tile * 4 * args.cells, args.scores + tile * args.classes * args.cells, args.cells,
                       args.classes};
  float* rows = tables.rows + tile * tables.row_count * kColumns;

  // List the cells that may vote.
  OwnList own = {args.candidates + tile * args.cells + threadIdx.x, 0};
  for (int cell = threadIdx.x; cell < cells.count; cell += kThreads) {
    if (cells.score(cell) >= args.conf * tables.rules.voter_score) own[own.length++] = cell;
  }

  // Take one leader at a time. One that lies in the padding gets no row.
  int leading_cell = next_leader(cells, own, args.conf), used = 0;
  float size[2] = {};
  if (leading_cell >= 0) measure_unpadded(TilePixels(tables.windows, tile), size);
  for (; leading_cell >= 0 && used < tables.row_count; leading_cell = next_leader(cells, own, args.conf)) {
    const Box box = claim(cells, own, leading_cell, tables.rules).within(size);
    if (!(box.side(0) * box.side(1) > 0.f)) continue;
    if (threadIdx.x == 0) {
      const Candidate leader = cells.candidate(leading_cell);
      float* row = rows + used * kColumns;
#pragma unroll
      for (int edge = 0; edge < 4; ++edge) row[edge] = box.edges[edge];
      row[4] = leader.score, row[5] = leader.label;
    }
    ++used;
  }

  for (int index = used * kColumns + threadIdx.x; index < tables.row_count * kColumns; index += kThreads) {
    rows[index] = 0.f;
  }
  if (threadIdx.x == 0) tables.sizes[2 * tile] = size[0], tables.sizes[2 * tile + 1] = size[1];
}

}  // namespace lssdet
