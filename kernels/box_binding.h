// The part of _C that selects and refines boxes. Like the rest of the engine, it takes raw addresses.
#pragma once

#include "box_args.h"
#include "engine_binding.h"

namespace lssdet {

inline Tables make_tables(const Windows& windows, const Records<Rules>& rules, uintptr_t sizes, uintptr_t rows,
                          int row_count) {
  return {windows, rules.at(0), reinterpret_cast<float*>(sizes), reinterpret_cast<float*>(rows), row_count};
}

inline void bind_select(const Windows& windows, const Records<Rules>& rules, uintptr_t sizes, uintptr_t rows,
                        int row_count, uintptr_t boxes, uintptr_t scores, int classes, int cells, float conf,
                        uintptr_t candidates, uintptr_t stream) {
  select_boxes({make_tables(windows, rules, sizes, rows, row_count), reinterpret_cast<const float*>(boxes),
                reinterpret_cast<const float*>(scores), classes, cells, conf, reinterpret_cast<int*>(candidates)},
               as_stream(stream));
}

inline void bind_refine(const Windows& windows, const Records<Rules>& rules, uintptr_t sizes, uintptr_t rows,
                        int row_count, const Records<RefinerLayer>& layers, uintptr_t stream) {
  RefineArgs args = {make_tables(windows, rules, sizes, rows, row_count), 0, {}};
  args.layer_count = copy_records(layers, args.layers);
  bool fits = args.tables.rules.lattice * args.tables.rules.view <= kRefinerFloats;
  for (int i = 0; i < args.layer_count; ++i) {
    const RefinerLayer& layer = args.layers[i];
    fits = fits && layer.channels % 4 == 0 && layer.side * layer.side * layer.inputs <= kRefinerFloats;
  }
  if (!fits) throw py::value_error("the refiner does not fit its kernel");
  refine_boxes(args, as_stream(stream));
}

inline void bind_boxes(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Rules, duplicate_iou, voter_iou, voter_score, slack, context, margin, smallest, view, lattice);
  PYBIND11_NUMPY_DTYPE(RefinerLayer, weight, bias, kernel, stride, side, inputs, channels);
  module.attr("RULES") = py::dtype::of<Rules>();
  module.attr("REFINER_LAYER") = py::dtype::of<RefinerLayer>();
  module.def("select", bind_select);
  module.def("refine", bind_refine);
}

}  // namespace lssdet
