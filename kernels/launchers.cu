// Chooses each kernel's instantiation and grid.
#include <numeric>

#include "csat.cuh"
#include "dsconv.cuh"
#include "ghost.cuh"
#include "ms_pool.cuh"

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

void ms_pool(const MsPoolArgs& args, Dtype dtype, Stream stream) {
  with_pack(dtype, args.channels, {args.in, args.out}, [&](auto pack) {
    const int pixels = args.batch * ceil_div(args.height / 2, kPoolRows) * (args.width / 2);
    const int blocks = ceil_div(pixels * (args.channels / pack.kSize), kThreads);
    launch(ms_pool_kernel<decltype(pack)>, blocks, kThreads, stream, args);
  });
}

void ms_pool_backward(const MsPoolArgs& args, Dtype dtype, Stream stream) {
  with_pack(dtype, args.channels, {args.in, args.out}, [&](auto pack) {
    const int blocks = ceil_div(args.batch * args.height * args.width * (args.channels / pack.kSize), kThreads);
    launch(ms_pool_backward_kernel<decltype(pack)>, blocks, kThreads, stream, args);
  });
}

void dsconv(const DsconvArgs& args, Dtype dtype, Stream stream) {
  const int blocks = args.batch * ceil_div(args.height, kDsconvSide) * ceil_div(args.width, kDsconvSide) *
                     ceil_div(args.out_channels, kDsconvChannels);
  with_pack(dtype, std::gcd(args.in_channels, args.out_channels), {args.x, args.weight, args.out}, [&](auto pack) {
    launch(dsconv_kernel<decltype(pack)>, blocks, kThreads, stream, args);
  });
}

}  // namespace lssdet
