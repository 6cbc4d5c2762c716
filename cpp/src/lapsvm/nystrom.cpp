// The Nystrom solver. With C C^T the landmarks' kernel matrix, a point has the features C^-1 k(landmarks, x).
// Then f = Phi w + b, and the penalty is w^T (I + r S) w with S = (L Phi)^T (L Phi).
#include <algorithm>
#include <memory>
#include <numeric>

#include "lapsvm/features.hpp"
#include "lapsvm/kernel.hpp"
#include "lapsvm/newton.hpp"

namespace fewlabel::lapsvm {
namespace {

// Added to the landmarks' diagonal, relative to its mean, as nearby landmarks make their matrix singular.
constexpr double kJitter = 1e-10;

Eigen::Map<Eigen::MatrixXf> columns_of_floats(const Matrix<float>& rows) {
  return {rows.data(), rows.cols(), rows.rows()};
}

class NystromSolver {
 public:
  NystromSolver(const LapSvmProblem& problem, const Vector<const Id>& landmarks, Index smoothing, Team& team)
      : problem_(problem),
        team_(team),
        smoothing_(smoothing),
        width_(landmarks.size()),
        centres_(choose(problem.points, landmarks)),
        kernel_(problem.kernel, centres_, team),
        whitener_(width_, width_) {
    kernel_.fill(whitener_, centres_, team);
    whitener_.diagonal().array() += kJitter * std::max(whitener_.diagonal().mean(), 1.0);
    factor_leading(whitener_, width_, team);
  }

  // r = 0 leaves the graph out altogether, so it needs the labelled points alone, and no smoothing.
  Reduction reduce(double graph_weight) {
    Eigen::MatrixXd penalty = Eigen::MatrixXd::Identity(width_, width_);
    if (graph_weight == 0) {
      const Vector<Id> rows(problem_.labeled.size());
      std::iota(rows.begin(), rows.end(), 0);
      return reduce_on(features_of(choose(problem_.points, problem_.labeled)), rows, plain_sums_, penalty,
                       false);
    }
    if (features_.rows() == 0) {
      features_ = features_of(problem_.points);
      smooth_features(features_, problem_.weights, smoothing_, team_);
      roughness_ = roughness_of(features_, problem_.weights, team_);
    }
    penalty += graph_weight * roughness_;
    return reduce_on(features_, problem_.labeled, smooth_sums_, penalty, true);
  }

 private:
  Matrix<float> features_of(const AnyPoints& points) const {
    const Matrix<float> features(size_of(points), width_);
    team_.parallel_for(
        features.rows(), KernelColumns::kGrain,
        [&](Index begin, Index end) {
          Eigen::MatrixXd values = kernel_.against(points, begin, end);
          solve_lower(whitener_, values);
          columns_of_floats(features).middleCols(begin, end - begin) = values.cast<float>();
        },
        "Computing features");
    return features;
  }

  // In the primal or the dual form, whichever has fewer unknowns. `sums` caches the primal's.
  Reduction reduce_on(const Matrix<float>& table, const Vector<const Id>& rows,
                      std::unique_ptr<LabelFeatures>& sums, Eigen::MatrixXd& penalty, bool with_graph) const {
    if (rows.size() > width_) {
      if (!sums) sums = std::make_unique<LabelFeatures>(table, rows, team_);
      return {.problem = primal_problem(*sums, penalty, team_),
              .expand = [this, with_graph](const Eigen::MatrixXd& weights, LapSvmFit& fit) {
                finish(weights, with_graph, fit);
              }};
    }
    // With R R^T = I + r S and Psi = R^-1 Phi_labelled^T, G = Psi^T Psi and w = R^-T Psi (dual weights).
    Eigen::MatrixXd whitened(width_, rows.size());
    for (Index i = 0; i < rows.size(); ++i)
      whitened.col(i) = columns_of_floats(table).col(rows[i]).cast<double>();
    if (with_graph) {
      factor_leading(penalty, width_, team_);
      solve_lower(penalty, whitened, team_);
    }
    Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(rows.size(), rows.size());
    add_gram(gram, whitened.transpose(), 1, team_);
    return {.problem = dual_problem(gram),
            .expand = [this, with_graph, whitened, penalty](const Eigen::MatrixXd& dual, LapSvmFit& fit) {
              Eigen::MatrixXd weights = product(whitened, dual);
              solve_upper(penalty, weights, team_);
              finish(weights, with_graph, fit);
            }};
  }

  void finish(const Eigen::MatrixXd& weights, bool with_graph, LapSvmFit& fit) const {
    if (!with_graph || smoothing_ == 0) {
      Eigen::MatrixXd coefficients = weights;
      solve_upper(whitener_, coefficients, team_);
      fit.coefficients = row_major(coefficients);
      fit.scores = evaluate_expansion({centres_, problem_.kernel, fit.coefficients, fit.biases},
                                      problem_.points, 0, team_);
      return;
    }
    const Eigen::Map<const Eigen::VectorXd> biases(fit.biases.data(), fit.biases.size());
    fit.coefficients = Matrix<double>(0, weights.cols());
    fit.scores = Matrix<double>(features_.rows(), weights.cols());
    team_.parallel_for(features_.rows(), KernelColumns::kGrain, [&](Index begin, Index end) {
      const Eigen::MatrixXd wide = columns_of_floats(features_).middleCols(begin, end - begin).cast<double>();
      columns_of(fit.scores).middleCols(begin, end - begin) =
          inner_products(weights, wide).colwise() + biases;
    });
  }

  const LapSvmProblem& problem_;
  Team& team_;
  Index smoothing_;
  Index width_;
  AnyPoints centres_;
  KernelColumns kernel_;
  Eigen::MatrixXd whitener_;  // C
  // Made when first needed:
  Matrix<float> features_;  // Phi, smoothed
  Eigen::MatrixXd roughness_;
  std::unique_ptr<LabelFeatures> plain_sums_;
  std::unique_ptr<LabelFeatures> smooth_sums_;
};

}  // namespace

LapSvmFit fit_nystrom_lapsvm(const LapSvmProblem& problem, const Vector<const Id>& landmarks, Index smoothing,
                             Team& team) {
  validate(problem);
  require(landmarks.size() > 0 && landmarks.size() <= size_of(problem.points),
          "the landmark count must lie between 1 and the number of points");
  require_ids(landmarks, 0, size_of(problem.points), "a landmark lies outside the points");
  require(smoothing >= 0 && smoothing <= 1'000'000, "the smoothing must lie between 0 and 1,000,000");
  NystromSolver solver(problem, landmarks, smoothing, team);
  return search_and_solve(problem, [&](double graph_weight) { return solver.reduce(graph_weight); }, team);
}

}  // namespace fewlabel::lapsvm
