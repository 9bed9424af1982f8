// The arguments of the kernels that turn a detector's cells into one box a ship.
#pragma once

#include "chain_args.h"

namespace lssdet {

constexpr int kColumns = 6;  // of a table: x1, y1, x2, y2, score and class
constexpr int kMaxRefinerLayers = 8;
constexpr int kRefinerFloats = 4096;  // the most that a layer of the refiner may read or write

// The numbers of lssdet_edge/box_rules.py, under the same names.
struct Rules {
  float duplicate_iou, voter_iou, voter_score, slack;
  float context, margin, smallest;
  int view, lattice;
};

// What selecting writes and refining changes.
struct Tables {
  Windows windows;
  Rules rules;
  float* sizes;  // (tiles, 2): the width and height of each tile, less its black padding
  float* rows;   // (tiles, row_count, kColumns), best first. Unused rows are all zero.
  int row_count;
};

struct SelectArgs {
  Tables tables;
  const float *boxes, *scores;  // (tiles, 4, cells) and (tiles, classes, cells)
  int classes, cells;
  float conf;
  int* candidates;  // (tiles, cells) of scratch
};

// A float32 convolution, padded so that only the stride changes the size. All but the last have a ReLU.
struct RefinerLayer {
  uint64_t weight, bias;  // (kernel, kernel, inputs, channels) and (channels)
  int kernel, stride;
  int side, inputs;  // of what it reads
  int channels;      // a multiple of 4
};

// The last two layers are linear. The first of them also reads the logarithms of the view's sides.
struct RefineArgs {
  Tables tables;
  int layer_count;
  RefinerLayer layers[kMaxRefinerLayers];
};

void select_boxes(const SelectArgs& args, Stream stream);
void refine_boxes(const RefineArgs& args, Stream stream);

}  // namespace lssdet
