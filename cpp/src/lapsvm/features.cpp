#include "lapsvm/features.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "linalg/simd.hpp"

namespace fewlabel::lapsvm {
namespace {

// Features are smoothed a strip at a time, so that all the steps work on three small arrays.
constexpr Index kStrip = 32;
constexpr Index kStripVectors = kStrip / kLanes<float>;
constexpr Index kGrain = 1024;
constexpr double kNegligible = 1e-4;

// S = D^-1 W, with the nodes in breadth-first order, which keeps neighbours close in memory.
struct Walk {
  std::vector<Id> nodes;
  std::vector<Index> starts{0};
  std::vector<Id> columns;
  std::vector<float> shares;

  Walk(const SparseMatrix& weights, Team& team) {
    std::vector<Id> place(weights.rows(), -1);
    const auto visit = [&](Id node) {
      if (place[node] < 0) {
        place[node] = static_cast<Id>(nodes.size());
        nodes.push_back(node);
      }
      return place[node];
    };
    columns.reserve(weights.values.size());
    shares.reserve(weights.values.size());
    Id root = 0;
    for (Index next = 0; next < weights.rows(); ++next) {
      while (std::ssize(nodes) == next) visit(root++);
      const Index first = weights.starts[nodes[next]];
      const Index last = weights.starts[nodes[next] + 1];
      double degree = 0;
      for (Index at = first; at < last; ++at) degree += weights.values[at];
      for (Index at = first; at < last && degree > 0; ++at) {
        columns.push_back(visit(weights.columns[at]));
        shares.push_back(static_cast<float>(weights.values[at] / degree));
      }
      if (std::ssize(columns) == starts.back()) {  // a node without links stays as it is
        columns.push_back(static_cast<Id>(next));
        shares.push_back(1);
      }
      starts.push_back(std::ssize(columns));
      if (next % kGrain == 0) team.checkpoint();
    }
  }

  // older <- weight start + factor S newer - older, on the nodes begin .. end - 1.
  void recur(const Matrix<float>& older, float weight, const Matrix<float>& start, float factor,
             const Matrix<float>& newer, Index begin, Index end) const {
    for (Index node = begin; node < end; ++node) {
      Simd<float> means[kStripVectors] = {};
      for (Index at = starts[node]; at < starts[node + 1]; ++at) {
        const float* const other = newer.row(columns[at]);
#pragma GCC unroll 8
        for (Index v = 0; v < kStripVectors; ++v) means[v] += shares[at] * load(other + (v * kLanes<float>));
      }
#pragma GCC unroll 8
      for (Index v = 0; v < kStripVectors; ++v) {
        const Index at = (node * kStrip) + (v * kLanes<float>);
        store(older.data() + at,
              (weight * load(start.data() + at)) + (factor * means[v]) - load(older.data() + at));
      }
    }
  }
};

// c in ((1 + s) / 2)^t = sum_k c_k T_k(s), with T_k the Chebyshev polynomials. For s = cos(a) the left side
// is cos(a / 2)^2t, so c_k is in proportion to binomial(2t, t + k), doubled for k > 0. That falls as
// exp(-k^2 / t), and about 3 sqrt(t) terms do the work of t steps.
std::vector<double> chebyshev_weights(Index steps) {
  std::vector<double> weights{1};
  double binomial = 1;
  for (Index k = 1; k <= steps; ++k) {
    binomial *= static_cast<double>(steps - k + 1) / static_cast<double>(steps + k);
    if (binomial < kNegligible) break;
    weights.push_back(2 * binomial);
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
  return weights;
}

}  // namespace

void smooth_features(const Matrix<float>& features, const SparseMatrix& weights, Index steps, Team& team) {
  if (steps == 0) return;
  const Index size = features.rows();
  const Walk walk(weights, team);
  const std::vector<double> series = chebyshev_weights(steps);
  const auto start = Matrix<float>::filled(size, kStrip, 0);
  Matrix<float> newer(size, kStrip);
  Matrix<float> older(size, kStrip);
  for (Index first = 0; first < features.cols(); first += kStrip) {
    team.report("Smoothing features", static_cast<double>(first) / static_cast<double>(features.cols()));
    const Index width = std::min(kStrip, features.cols() - first);
    team.parallel_for(size, kGrain, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i)
        std::copy_n(features.row(walk.nodes[i]) + first, width, start.row(i));
      std::transform(start.row(begin), start.row(end), newer.row(begin),
                     [last = static_cast<float>(series.back())](float value) { return last * value; });
      std::fill(older.row(begin), older.row(end), 0.0F);
    });
    // Clenshaw's recurrence.
    for (Index k = std::ssize(series) - 2; k >= 0; --k) {
      team.parallel_for(size, kGrain, [&](Index begin, Index end) {
        walk.recur(older, static_cast<float>(series[k]), start, k > 0 ? 2.0F : 1.0F, newer, begin, end);
      });
      std::swap(newer, older);
    }
    team.parallel_for(size, kGrain, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i)
        std::copy_n(newer.row(i), width, features.row(walk.nodes[i]) + first);
    });
  }
}

Eigen::MatrixXd roughness_of(const Matrix<const float>& features, const SparseMatrix& weights, Team& team) {
  const Eigen::Map<const Eigen::MatrixXf> columns(features.data(), features.cols(), features.rows());
  Eigen::MatrixXd roughness = Eigen::MatrixXd::Zero(columns.rows(), columns.rows());
  Eigen::MatrixXd batch(columns.rows(), kGrain);
  for (Index first = 0; first < columns.cols(); first += kGrain) {
    team.report("Measuring smoothness", static_cast<double>(first) / static_cast<double>(columns.cols()));
    const Index count = std::min(kGrain, columns.cols() - first);
    team.parallel_for(count, kGrain / 16, [&](Index begin, Index end) {
      Eigen::VectorXf sum(columns.rows());
      for (Index node = first + begin; node < first + end; ++node) {
        sum.setZero();
        for (Index at = weights.starts[node]; at < weights.starts[node + 1]; ++at) {
          sum +=
              static_cast<float>(weights.values[at]) * (columns.col(node) - columns.col(weights.columns[at]));
        }
        batch.col(node - first) = sum.cast<double>();
      }
    });
    add_gram(roughness, batch.leftCols(count), 1, team);
  }
  return roughness;
}

}  // namespace fewlabel::lapsvm
