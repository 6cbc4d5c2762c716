// The exact solver. With E the labelled columns of I, the optimum has alpha = (I + r L L K)^-1 E w, and the
// labels see the kernel G = E^T K (I + r L L K)^-1 E. By Woodbury's identity, G is the Schur complement in
//   [ I / r + L K L   L K E   ]
//   [ E^T K L         E^T K E ],
// so one partial Cholesky factorisation serves every ridge, output and Newton step for that r.
#include "lapsvm/kernel.hpp"
#include "lapsvm/newton.hpp"

namespace fewlabel::lapsvm {
namespace {

constexpr Index kGrain = 32;

class ExactSolver {
 public:
  ExactSolver(const LapSvmProblem& problem, Team& team)
      : problem_(problem),
        team_(team),
        size_(size_of(problem.points)),
        labels_(problem.labeled.size()),
        kernel_(size_, size_),
        system_(size_ + labels_, size_ + labels_) {
    KernelColumns(problem.kernel, problem.points, team).fill(columns_of(kernel_), problem.points, team);
    team.parallel_for(system_.rows(), kGrain, [&](Index begin, Index end) {
      for (Index column = begin; column < end; ++column) fill_system(column);
    });
  }

  Reduction reduce(double graph_weight) const {
    if (graph_weight == 0) {
      return {
          .problem = dual_problem(columns_of(system_).bottomRightCorner(labels_, labels_)),
          .expand = [this](const Eigen::MatrixXd& weights, LapSvmFit& fit) { finish(place(weights), fit); }};
    }
    const Matrix<double> factor(system_.rows(), system_.cols());
    team_.parallel_for(factor.rows(), kGrain, [&](Index begin, Index end) {
      for (Index j = begin; j < end; ++j) {
        std::copy(system_.row(j) + j, system_.row(j + 1), factor.row(j) + j);
        if (j < size_) factor(j, j) += 1 / graph_weight;
      }
    });
    factor_leading(columns_of(factor), size_, team_);
    return {.problem = dual_problem(columns_of(factor).bottomRightCorner(labels_, labels_)),
            .expand = [this, factor](const Eigen::MatrixXd& weights, LapSvmFit& fit) {
              finish(place(weights) - correction(columns_of(factor), weights), fit);
            }};
  }

 private:
  // One column of the matrix above without I / r, from its diagonal down.
  void fill_system(Index column) const {
    const SparseMatrix& graph = problem_.weights;
    const auto kernel = columns_of(kernel_);
    double* const out = system_.row(column);
    if (column >= size_) {
      const Id node = problem_.labeled[column - size_];
      for (Index i = column - size_; i < labels_; ++i) out[size_ + i] = kernel(problem_.labeled[i], node);
      return;
    }
    Eigen::VectorXd once = Eigen::VectorXd::Zero(size_);  // this column of K L
    for (Index at = graph.starts[column]; at < graph.starts[column + 1]; ++at)
      once += graph.values[at] * (kernel.col(column) - kernel.col(graph.columns[at]));
    for (Index i = column; i < size_; ++i) out[i] = laplacian_at(graph, i, [&](Index k) { return once[k]; });
    for (Index i = 0; i < labels_; ++i) out[size_ + i] = once[problem_.labeled[i]];
  }

  // E w.
  Eigen::MatrixXd place(const Eigen::MatrixXd& weights) const {
    Eigen::MatrixXd placed = Eigen::MatrixXd::Zero(size_, weights.cols());
    for (Index i = 0; i < labels_; ++i) placed.row(problem_.labeled[i]) += weights.row(i);
    return placed;
  }

  // L (I / r + L K L)^-1 L K E w.
  Eigen::MatrixXd correction(const ConstBlock& factor, const Eigen::MatrixXd& weights) const {
    Eigen::MatrixXd solved = inner_products(factor.bottomLeftCorner(labels_, size_), weights, team_);
    solve_upper(factor.topLeftCorner(size_, size_), solved, team_);
    Eigen::MatrixXd result(size_, weights.cols());
    for (Index output = 0; output < result.cols(); ++output) {
      for (Index i = 0; i < size_; ++i)
        result(i, output) = laplacian_at(problem_.weights, i, [&](Index k) { return solved(k, output); });
    }
    return result;
  }

  void finish(const Eigen::MatrixXd& coefficients, LapSvmFit& fit) const {
    const Eigen::Map<const Eigen::RowVectorXd> biases(fit.biases.data(), fit.biases.size());
    fit.coefficients = row_major(coefficients);
    fit.scores = row_major(inner_products(columns_of(kernel_), coefficients, team_).rowwise() + biases);
  }

  const LapSvmProblem& problem_;
  Team& team_;
  Index size_;
  Index labels_;
  Matrix<double> kernel_;
  Matrix<double> system_;
};

}  // namespace

LapSvmFit fit_exact_lapsvm(const LapSvmProblem& problem, Team& team) {
  validate(problem);
  require(size_of(problem.points) + problem.labeled.size() <= kMaxId, "too many rows for the exact solver");
  const ExactSolver solver(problem, team);
  return search_and_solve(problem, [&](double graph_weight) { return solver.reduce(graph_weight); }, team);
}

}  // namespace fewlabel::lapsvm
