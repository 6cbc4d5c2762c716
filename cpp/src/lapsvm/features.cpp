#include "lapsvm/features.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "linalg/simd.hpp"

namespace fewlabel {
namespace {

// Features are smoothed a strip at a time, so that all the steps work on two small arrays.
constexpr Index kStrip = 32;
constexpr Index kStripVectors = kStrip / kLanes<float>;
constexpr Index kGrain = 1024;

// The graph with its nodes in breadth-first order, which keeps neighbours close in memory, and each weight
// divided by twice its node's degree.
struct LazyWalk {
  std::vector<Id> nodes;
  std::vector<Index> starts{0};
  std::vector<Id> columns;
  std::vector<float> shares;

  LazyWalk(const SparseMatrix& weights, Team& team) {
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
        shares.push_back(static_cast<float>(weights.values[at] / (2 * degree)));
      }
      starts.push_back(std::ssize(columns));
      if (next % kGrain == 0) team.checkpoint();
    }
  }

  void step(const Matrix<float>& from, const Matrix<float>& to, Index begin, Index end) const {
    for (Index node = begin; node < end; ++node) {
      const float staying = starts[node] == starts[node + 1] ? 1.0F : 0.5F;
      Simd<float> sums[kStripVectors];
      for (Index v = 0; v < kStripVectors; ++v)
        sums[v] = staying * load(from.row(node) + (v * kLanes<float>));
      for (Index at = starts[node]; at < starts[node + 1]; ++at) {
        const float* const other = from.row(columns[at]);
#pragma GCC unroll 8
        for (Index v = 0; v < kStripVectors; ++v) sums[v] += shares[at] * load(other + (v * kLanes<float>));
      }
      for (Index v = 0; v < kStripVectors; ++v) store(to.row(node) + (v * kLanes<float>), sums[v]);
    }
  }
};

}  // namespace

void smooth_features(const Matrix<float>& features, const SparseMatrix& weights, Index steps, Team& team) {
  if (steps == 0) return;
  const Index size = features.rows();
  const LazyWalk walk(weights, team);
  auto from = Matrix<float>::filled(size, kStrip, 0);
  Matrix<float> to(size, kStrip);
  for (Index first = 0; first < features.cols(); first += kStrip) {
    team.report("Smoothing features", static_cast<double>(first) / static_cast<double>(features.cols()));
    const Index width = std::min(kStrip, features.cols() - first);
    team.parallel_for(size, kGrain, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i)
        std::copy_n(features.row(walk.nodes[i]) + first, width, from.row(i));
    });
    for (Index step = 0; step < steps; ++step) {
      team.parallel_for(size, kGrain, [&](Index begin, Index end) { walk.step(from, to, begin, end); });
      std::swap(from, to);
    }
    team.parallel_for(size, kGrain, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i)
        std::copy_n(from.row(i), width, features.row(walk.nodes[i]) + first);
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

}  // namespace fewlabel
