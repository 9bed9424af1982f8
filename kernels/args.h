// What the binding and the kernels share: one argument struct and one launcher a kernel. Plain C++, no framework.
// Every array is dense, on the device, and of the one type that `Dtype` names. Maps are NHWC.
#pragma once

namespace lssdet {

enum class Dtype { kFloat32, kFloat16 };
enum class Activation { kNone, kRelu, kHardswish };
using Stream = void*;

constexpr int kMaxStripChannels = 1024;
constexpr int kMaxCsatHidden = 128;

// A square map (batch, size, size, channels). Strip i is row i of the first half of the channels, with column i
// of the second half.
struct StripShape {
  int batch, size, channels;
};

struct StripPoolArgs {
  StripShape shape;
  const void* in;  // forward: the map; backward: the gradient of the strips
  void* out;       // forward: the strips' means (batch, size, channels); backward: the gradient of the map
};

struct CsatArgs {
  StripShape shape;
  int hidden;
  const void* x;
  const void *squeeze_weight, *squeeze_bias;  // (2, hidden, channels / 2), (2, hidden)
  const void *mix_weight, *mix_bias;          // (2 hidden, 2 hidden), (2 hidden)
  const void *expand_weight, *expand_bias;    // (2, channels / 2, hidden), (2, channels / 2)
  void* out;
};

struct MsPoolArgs {
  int batch, height, width, channels;  // of the map before pooling
  const void* in;                      // forward: that map; backward: the gradient of the pooled one
  void* out;                           // forward: the pooled map; backward: the gradient of the first
};

// Each enqueues one kernel, and throws std::runtime_error if CUDA refuses it.
void strip_pool(const StripPoolArgs& args, Dtype dtype, Stream stream);
void strip_pool_backward(const StripPoolArgs& args, Dtype dtype, Stream stream);
void csat(const CsatArgs& args, Dtype dtype, Stream stream);
void ms_pool(const MsPoolArgs& args, Dtype dtype, Stream stream);
void ms_pool_backward(const MsPoolArgs& args, Dtype dtype, Stream stream);

}  // namespace lssdet
