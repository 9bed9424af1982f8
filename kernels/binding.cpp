// lssdet_edge._C: validates device arrays and launches. It links neither libtorch nor a shared CUDA runtime.
#include "array.h"
#include "box_binding.h"
#include "engine_binding.h"

namespace lssdet {
namespace {

using py::handle;

StripShape strip_shape(const Array& map) {
  if (map.shape[1] != map.shape[2]) map.fail("must be square, not " + Array::text(map.shape));
  if (map.shape[3] % 2 || map.shape[3] > kMaxStripChannels) {
    map.fail("must have an even number of channels, up to " + std::to_string(kMaxStripChannels));
  }
  return {map.shape[0], map.shape[1], map.shape[3]};
}

void bind_strip_pool(handle x, handle out, uintptr_t stream) {
  const Array map("x", x, 4);
  const StripShape s = strip_shape(map);
  strip_pool({s, map.data, map.peer("out", out, {s.batch, s.size, s.channels})}, map.dtype, as_stream(stream));
}

void bind_strip_pool_backward(handle gradient, handle out, uintptr_t stream) {
  const Array map("out", out, 4);
  const StripShape s = strip_shape(map);
  const void* strips = map.peer("gradient", gradient, {s.batch, s.size, s.channels});
  strip_pool_backward({s, strips, map.data}, map.dtype, as_stream(stream));
}

void bind_csat(handle x, handle squeeze_weight, handle squeeze_bias, handle mix_weight, handle mix_bias,
               handle expand_weight, handle expand_bias, handle out, uintptr_t stream) {
  const Array map("x", x, 4), squeeze("squeeze_weight", squeeze_weight, 3);
  const StripShape shape = strip_shape(map);
  const int half = shape.channels / 2, hidden = squeeze.shape[1];
  if (hidden > kMaxCsatHidden) squeeze.fail("may have " + std::to_string(kMaxCsatHidden) + " rows at most");
  csat({shape, hidden, map.data,
        map.peer("squeeze_weight", squeeze_weight, {2, hidden, half}),
        map.peer("squeeze_bias", squeeze_bias, {2, hidden}),
        map.peer("mix_weight", mix_weight, {2 * hidden, 2 * hidden}),
        map.peer("mix_bias", mix_bias, {2 * hidden}),
        map.peer("expand_weight", expand_weight, {2, half, hidden}),
        map.peer("expand_bias", expand_bias, {2, half}),
        map.peer("out", out, map.shape)},
       map.dtype, as_stream(stream));
}

// The data of `other`, which must have the shape of `map` once pooled.
void* pooled_peer(const Array& map, const char* name, handle other) {
  if (map.shape[1] < 2 || map.shape[2] < 2) map.fail("must be 2 x 2 or more, not " + Array::text(map.shape));
  return map.peer(name, other, {map.shape[0], map.shape[1] / 2, map.shape[2] / 2, map.shape[3]});
}

void bind_ms_pool(handle x, handle out, uintptr_t stream) {
  const Array map("x", x, 4);
  const auto& s = map.shape;
  ms_pool({s[0], s[1], s[2], s[3], map.data, pooled_peer(map, "out", out)}, map.dtype, as_stream(stream));
}

void bind_ms_pool_backward(handle gradient, handle out, uintptr_t stream) {
  const Array map("out", out, 4);
  const auto& s = map.shape;
  const void* pooled = pooled_peer(map, "gradient", gradient);
  ms_pool_backward({s[0], s[1], s[2], s[3], pooled, map.data}, map.dtype, as_stream(stream));
}

}  // namespace

PYBIND11_MODULE(_C, module) {
  module.doc() = "Fused CUDA kernels on dense NHWC device arrays. See docs/kernels.md.";
  py::enum_<Activation>(module, "Activation", py::module_local())
      .value("none", Activation::kNone)
      .value("relu", Activation::kRelu)
      .value("hardswish", Activation::kHardswish);
  module.def("strip_pool", bind_strip_pool);
  module.def("strip_pool_backward", bind_strip_pool_backward);
  module.def("csat", bind_csat);
  module.def("ms_pool", bind_ms_pool);
  module.def("ms_pool_backward", bind_ms_pool_backward);
  bind_engine(module);
  bind_boxes(module);
}

}  // namespace lssdet
