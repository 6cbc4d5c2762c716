#include "fewlabel/solver.hpp"

#include "convert.hpp"
#include "topics.hpp"

namespace fewlabel::bindings {

template <>
struct Fields<Solution> {
  static auto of(auto& solution) {
    return std::tie(solution.values, solution.iterations, solution.converged);
  }
};

namespace {

void bind_solver(py::module_& module) {
  module.def("solve_graph_system", [](const SparseMatrix& weights, const Vector<const double>& diagonal,
                                      const Matrix<const double>& right, double tolerance,
                                      Index max_iterations, const Run& run) {
    const SolverOptions options{.tolerance = tolerance, .max_iterations = max_iterations};
    return call(run, [&](Team& team) { return solve_graph_system(weights, diagonal, right, options, team); });
  });
}

const Topic kTopic(bind_solver);

}  // namespace
}  // namespace fewlabel::bindings
