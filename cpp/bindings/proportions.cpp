#include "fewlabel/proportions.hpp"

#include <algorithm>

#include "convert.hpp"
#include "topics.hpp"

namespace fewlabel::bindings {

using namespace proportions;

template <>
struct Fields<Bags> {
  static auto of(auto& bags) { return std::tie(bags.starts, bags.counts, bags.variances, bags.mixed); }
};

template <>
struct Fields<Fit> {
  static auto of(auto& fit) { return std::tie(fit.weights, fit.objective, fit.iterations, fit.converged); }
};

template <>
struct Fields<SoftmaxProblem> {
  static auto of(auto& problem) {
    return std::tie(problem.design, problem.bags, problem.penalties, problem.bag_weight, problem.divergence);
  }
};

template <>
struct Fields<Ridge> {
  static auto of(auto& ridge) { return std::tie(ridge.gram, ridge.penalties, ridge.inverse); }
};

template <>
struct Fields<AlmOptions> {
  static auto of(auto& options) {
    return std::tie(options.sparsities, options.gain, options.bag_weight, options.tolerance,
                    options.max_iterations);
  }
};

template <>
struct Fields<TubeOptions> {
  static auto of(auto& options) {
    return std::tie(options.cost, options.tolerance, options.max_passes, options.seed);
  }
};

namespace {

// Binds a function of these arguments and a Team as one of the same arguments and a Run.
template <class... Arguments>
void define(py::module_& module, const char* name, auto function) {
  module.def(name, [function](const Arguments&... arguments, const Run& run) {
    return call(run, [&](Team& team) { return function(arguments..., team); });
  });
}

// `objective` takes the weights, and returns the gradient and the value.
Fit minimize_callable(const py::function& objective, const Vector<const double>& units,
                      const Matrix<const double>& start, double tolerance, Index max_iterations,
                      const Run& run) {
  using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;
  const auto gradient = [&](const Matrix<const double>& weights) {
    const py::gil_scoped_acquire acquire;
    const Doubles copy({weights.rows(), weights.cols()}, weights.data());
    const auto [given, value] = objective(copy).cast<std::pair<Doubles, double>>();
    const Fit result{.weights = Matrix<double>(given.shape(0), given.shape(1)), .objective = value};
    std::copy_n(given.data(), std::min<Index>(given.size(), result.weights.items().size()),
                result.weights.data());
    return result;
  };
  return call(run, [&](Team& team) {
    return minimize_weights(gradient, units, start, tolerance, max_iterations, team);
  });
}

void bind_proportions(py::module_& module) {
  using Floats = Matrix<const float>;
  using Doubles = Matrix<const double>;
  using RowWeights = Vector<const float>;
  define<Floats, Vector<const Id>, Floats, Floats>(module, "map_rows", map_rows);
  define<Design, Bags>(module, "group_means", group_means);
  define<Design, RowWeights>(module, "weighted_gram", weighted_gram);
  define<SoftmaxProblem, Doubles>(module, "softmax_gradient", softmax_gradient);
  define<SoftmaxProblem, Doubles, double, Index>(module, "fit_softmax", fit_softmax);
  module.def("minimize_weights", minimize_callable);
  define<Floats, Index>(module, "project_rows", project_rows);
  define<Ridge, Doubles, Floats, Index>(module, "update_parts", update_parts);
  define<Design, Bags, RowWeights, Ridge, Doubles, AlmOptions>(module, "fit_alm", fit_alm);
  define<Floats, Doubles, Doubles, TubeOptions>(module, "fit_tubes", fit_tubes);
  define<Doubles, Bags>(module, "match_counts", match_counts);
  define<Doubles, Bags>(module, "assign_labels", assign_labels);
}

const Topic kTopic(bind_proportions);

}  // namespace
}  // namespace fewlabel::bindings
