// Chooses each kernel's instantiation and grid.
#include "csat.cuh"
#include "ghost.cuh"

namespace lssdet {

void strip_pool(const StripPoolArgs& args, Dtype dtype, Stream stream) {
  with_pack(dtype, args.shape.channels / 2, {args.in}, [&](auto pack) {
    launch(strip_pool_kernel<decltype(pack)>, args.shape.batch * args.shape.size, kThreads, stream, args);
  });
}

void strip_pool_backward(const StripPoolArgs& args, Dtype dtype, Stream stream) {
  with_pack(dtype, args.shape.channels / 2, {args.in, args.out}, [&](auto pack) {
    launch(strip_pool_backward_kernel<decltype(pack)>, args.shape.batch * args.shape.size, kThreads, stream, args);
  });
}

void csat(const CsatArgs& args, Dtype dtype, Stream stream) {
  with_pack(dtype, args.shape.channels / 2, {args.x, args.out}, [&](auto pack) {
    launch(csat_kernel<decltype(pack)>, args.shape.batch * args.shape.size, kThreads, stream, args);
  });
}

void ghost(const GhostArgs& args, Dtype dtype, Stream stream) {
  const int blocks = args.batch * ceil_div(args.height, kGhostOutRows) * ceil_div(args.width, kGhostOutColumns) *
                     ceil_div(args.half, kTile);
  with_pack(dtype, args.in_channels, {args.x, args.weight}, [&](auto pack) {
    using P = decltype(pack);
    launch(args.kernel == 3 ? ghost_kernel<P, 3> : ghost_kernel<P, 1>, blocks, kThreads, stream, args);
  });
}

}  // namespace lssdet
