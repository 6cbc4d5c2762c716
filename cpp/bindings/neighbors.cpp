#include "fewlabel/neighbors.hpp"

#include "convert.hpp"
#include "points.hpp"
#include "topics.hpp"

namespace fewlabel::bindings {

template <>
struct Fields<Neighbors> {
  static auto of(auto& found) { return std::tie(found.ids, found.distances); }
};

template <>
struct Fields<PlanOptions> {
  static auto of(auto& options) {
    return std::tie(options.neighbors, options.recall, options.seed, options.effort);
  }
};

template <>
struct Fields<RowSurvey> {
  static auto of(auto& survey) { return std::tie(survey.first_copy, survey.magnitudes); }
};

template <>
struct Fields<CellLevel> {
  static auto of(auto& level) {
    return std::tie(level.centroids, level.starts, level.members, level.panels, level.probes);
  }
};

template <>
struct Fields<CellIndex> {
  static auto of(auto& index) {
    return std::tie(index.projection.centre, index.projection.scale, index.projection.basis, index.levels,
                    index.candidates);
  }
};

template <>
struct Fields<InvertedIndex> {
  static auto of(auto& index) {
    return std::tie(index.postings, index.squared_norms, index.by_norm, index.cutoff);
  }
};

namespace {

template <class T>
void bind_dense(py::module_& module) {
  using Dense = DensePoints<T>;
  module.def("survey_rows", [](const Matrix<const T>& matrix, const Run& run) {
    return call(run, [&](Team& team) { return survey_rows(matrix, team); });
  });
  module.def("search_exact", [](const Dense& points, const Dense& queries, Index count, const Run& run) {
    return call(run, [&](Team& team) { return search_exact(points, queries, count, team); });
  });
  module.def("build_cells", [](const Dense& points, const PlanOptions& options, const Run& run) {
    return call(run, [&](Team& team) { return build_cells(points, options, team); });
  });
  module.def("pack_points", [](const CellIndex& index, const Dense& points, const Run& run) {
    return call(run, [&](Team& team) { return pack_points(index, points, team); });
  });
  module.def("search_cells", [](const CellIndex& index, const Dense& points,
                                const std::optional<Dense>& queries, Index count, const Run& run) {
    return call(run, [&](Team& team) { return search_cells(index, points, queries, count, team); });
  });
}

void bind_neighbors(py::module_& module) {
  bind_dense<float>(module);
  bind_dense<double>(module);
  module.def("survey_rows", [](const SparseMatrix& matrix, const Run& run) {
    return call(run, [&](Team& team) { return survey_rows(matrix, team); });
  });
  module.def("k_means", [](const Matrix<const float>& rows, Index count, std::uint64_t seed, const Run& run) {
    return call(run, [&](Team& team) { return k_means(rows, count, seed, team); });
  });
  module.def("build_inverted", [](const SparsePoints& points, const PlanOptions& options, const Run& run) {
    return call(run, [&](Team& team) { return build_inverted(points, options, team); });
  });
  module.def("search_inverted", [](const InvertedIndex& index, const SparsePoints& points,
                                   const SparsePoints& queries, Index count, const Run& run) {
    return call(run, [&](Team& team) { return search_inverted(index, points, queries, count, team); });
  });
  module.def("expand_copies", [](const Matrix<const Id>& ids, const Matrix<const double>& distances,
                                 const Vector<const Index>& starts, const Vector<const Id>& members,
                                 Index count, const Run& run) {
    return call(run, [&](Team& team) { return expand_copies(ids, distances, starts, members, count, team); });
  });
}

const Topic kTopic(bind_neighbors);

}  // namespace
}  // namespace fewlabel::bindings
