#include "fewlabel/features.hpp"

#include "convert.hpp"
#include "topics.hpp"

namespace fewlabel::bindings {

template <class T>
struct Fields<ColumnScales<T>> {
  static auto of(auto& scales) {
    return std::tie(scales.lows, scales.highs, scales.centres, scales.units, scales.weights, scales.bound);
  }
};

template <>
struct Fields<Lines> {
  static auto of(auto& lines) { return std::tie(lines.starts, lines.x, lines.y); }
};

namespace {

template <class T>
void bind_features(py::module_& module) {
  module.def("scale_columns", [](const Matrix<const T>& rows, const ColumnScales<T>& scales, const Run& run) {
    return call(run, [&](Team& team) { return scale_columns(rows, scales, team); });
  });
  module.def("map_columns", [](const Matrix<const T>& rows, const Lines& lines, const Run& run) {
    return call(run, [&](Team& team) { return map_columns(rows, lines, team); });
  });
}

const Topic kSingle(bind_features<float>);
const Topic kDouble(bind_features<double>);

}  // namespace
}  // namespace fewlabel::bindings
