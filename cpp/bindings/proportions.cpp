#include "fewlabel/proportions.hpp"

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

void bind_proportions(py::module_& module) {
  using Floats = Matrix<const float>;
  using Doubles = Matrix<const double>;
  using RowWeights = Vector<const float>;
  define<Floats, Vector<const Id>, Floats, Floats>(module, "map_rows", map_rows);
  define<Design, Bags>(module, "group_means", group_means);
  define<Design, RowWeights>(module, "weighted_gram", weighted_gram);
  define<SoftmaxProblem, Doubles>(module, "softmax_gradient", softmax_gradient);
  define<SoftmaxProblem, Doubles, double, Index>(module, "fit_softmax", fit_softmax);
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
