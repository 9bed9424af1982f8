// A checked view of any object with __cuda_array_interface__: a PyTorch, CuPy or PyCUDA array.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <climits>
#include <string>
#include <vector>

#include "args.h"

namespace lssdet {

namespace py = pybind11;

inline Stream as_stream(uintptr_t stream) { return reinterpret_cast<Stream>(stream); }

struct Array {
  std::string name;
  void* data;
  Dtype dtype;
  std::vector<int> shape;

  Array(const char* name, py::handle object, size_t rank) : name(name) {
    const py::dict interface = object.attr("__cuda_array_interface__");
    const auto type = interface["typestr"].cast<std::string>();
    if (type != "<f2" && type != "<f4") fail("must be float16 or float32, not " + type);
    dtype = type == "<f2" ? Dtype::kFloat16 : Dtype::kFloat32;
    data = reinterpret_cast<void*>(py::tuple(interface["data"])[0].cast<uintptr_t>());
    shape = interface["shape"].cast<std::vector<int>>();
    if (shape.size() != rank) fail("must have " + std::to_string(rank) + " dimensions, not " + text(shape));

    std::vector<int64_t> strides;
    if (interface.contains("strides") && !interface["strides"].is_none()) {
      strides = interface["strides"].cast<std::vector<int64_t>>();
    }
    const int64_t element = dtype == Dtype::kFloat16 ? 2 : 4;
    int64_t count = 1;
    for (size_t axis = rank; axis-- > 0;) {
      if (!strides.empty() && shape[axis] > 1 && strides.at(axis) != count * element) fail("must be C-contiguous");
      count *= shape[axis];
      if (count <= 0 || count > INT_MAX) fail("must have 1 to 2^31 - 1 elements, not " + text(shape));
    }
  }

  // The data of another argument, which must have this array's type and the given shape.
  void* peer(const char* peer_name, py::handle object, const std::vector<int>& expected) const {
    const Array other(peer_name, object, expected.size());
    if (other.dtype != dtype) other.fail("must have the same type as " + name);
    if (other.shape != expected) other.fail("must have shape " + text(expected) + ", not " + text(other.shape));
    return other.data;
  }

  [[noreturn]] void fail(const std::string& problem) const { throw py::value_error(name + " " + problem); }

  static std::string text(const std::vector<int>& shape) { return py::str(py::tuple(py::cast(shape))); }
};

}  // namespace lssdet
