// A run of layers in one launch. A block owns a square of the image, and takes it through every layer in shared
// memory, with as wide a rim as the later layers need. Only the maps that another launch reads are written out.
#pragma once

#include "patch_layers.cuh"
#include "patch_loads.cuh"

namespace lssdet {

// The PyTorch ops are short chains of any type and alignment. Whole networks are float16 and aligned.
template <typename T, bool kAligned>
static __global__ void __launch_bounds__(kMaxChainThreads, 1) chain_kernel(const __grid_constant__ ChainArgs args) {
  constexpr bool kEngine = std::is_same_v<T, __half> && kAligned;
  if constexpr (kEngine) {  // the image can only be the first step
    const Patch<T, kAligned> patch(args.steps[0], blockIdx.z, blockIdx.y, blockIdx.x);
    if (StepKind(patch.step.kind) == StepKind::kImage) {
      patch.step.kernel == 3 ? image_step<true>(patch, args.windows) : image_step<false>(patch, args.windows);
    }
  }
#pragma unroll 1
  for (int index = 0; index < args.step_count; ++index) {
    const Step& step = args.steps[index];
    const StepKind kind = StepKind(step.kind);
    const Patch<T, kAligned> patch(step, blockIdx.z, blockIdx.y, blockIdx.x);
    if (step.barrier) __syncthreads();
    if (kind == StepKind::kLoad || kind == StepKind::kNearest) {
      load_step(patch, kind == StepKind::kNearest);
    } else if (kind == StepKind::kDepthwise && step.kernel == 3) {
      depthwise3_step(patch);
    } else if (kind == StepKind::kConv && (!kEngine || step.warp_pixels == 16)) {
      conv_step<1, 2>(patch);
    } else if constexpr (kEngine) {
      if (kind == StepKind::kConv) step.warp_channels == 32 ? conv_step<2, 4>(patch) : conv_step<2, 2>(patch);
      if (kind == StepKind::kBilinear) bilinear_step(patch);
      if (kind == StepKind::kGather) gather_step(patch);
      if (kind == StepKind::kDepthwise) window_step<false>(patch);
      if (kind == StepKind::kMaxPool) window_step<true>(patch);
    }
  }
}

static_assert(sizeof(ChainArgs) <= 4096, "the limit on a kernel's parameters");

}  // namespace lssdet
