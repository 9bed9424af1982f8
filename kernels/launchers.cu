// Chooses each kernel's instantiation and grid.
#include "chain.cuh"
#include "csat.cuh"
#include "decode.cuh"
#include "ms_pool.cuh"
#include "refine.cuh"
#include "select.cuh"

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

Device current_device() { return query_device(); }

void chain(const ChainArgs& args, int batch, int threads, int shared_bytes, Dtype dtype, bool aligned, Stream stream) {
  const auto kernel = dtype == Dtype::kFloat16 ? aligned ? chain_kernel<__half, true> : chain_kernel<__half, false>
                      : aligned                ? chain_kernel<float, true>
                                               : chain_kernel<float, false>;
  launch(kernel, dim3(args.columns, args.rows, batch), threads, stream, args, shared_bytes);
}

void tile_gains(const GainArgs& args, Stream stream) {
  launch(tile_gains_kernel, args.windows.count, kGainThreads, stream, args);
}

void decode_boxes(const DecodeArgs& args, Stream stream) {
  launch(decode_boxes_kernel, ceil_div(args.batch * cell_count(args), kThreads), kThreads, stream, args);
}

void decode_mask(const DecodeArgs& args, Stream stream) {
  launch(decode_mask_kernel, ceil_div(args.batch * args.tile * args.tile, kThreads), kThreads, stream, args);
}

void select_boxes(const SelectArgs& args, Stream stream) {
  launch(select_kernel, args.tables.windows.count, kThreads, stream, args);
}

void refine_boxes(const RefineArgs& args, Stream stream) {
  launch(refine_kernel, dim3(kRefineBlocks, args.tables.windows.count), kThreads, stream, args);
}

}  // namespace lssdet
