#include "fewlabel/solver.hpp"

#include "convert.hpp"
#include "topics.hpp"

namespace fewlabel::bindings {

template <class T>
struct Fields<Solution<T>> {
  static auto of(auto& solution) {
    return std::tie(solution.values, solution.iterations, solution.converged);
  }
};

namespace {

template <class T>
void bind_solver(py::module_& module) {
  module.def("solve_graph_system", [](const SparseMatrix& weights, const Vector<const double>& diagonal,
                                      const Matrix<const T>& right, double tolerance, Index max_iterations,
                                      const Run& run) {
    const SolverOptions options{.tolerance = tolerance, .max_iterations = max_iterations};
    return call(run, [&](Team& team) { return solve_graph_system(weights, diagonal, right, options, team); });
  });
}

const Topic kSingle(bind_solver<float>);
const Topic kDouble(bind_solver<double>);

}  // namespace
}  // namespace fewlabel::bindings
