#include <algorithm>
#include <array>
#include <iterator>
#include <numeric>
#include <utility>

#include "lapsvm/least_squares.hpp"

namespace fewlabel::lapsvm {
namespace {

constexpr Index kGrain = 96;
constexpr Index kBatch = 512;

std::vector<Id> first_ids(Index count) {
  std::vector<Id> ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

std::vector<Id> difference(const std::vector<Id>& kept, const std::vector<Id>& removed) {
  std::vector<Id> result;
  std::set_difference(kept.begin(), kept.end(), removed.begin(), removed.end(), std::back_inserter(result));
  return result;
}

// The normal equations (sum_active v v^T + gamma P) w = sum_active y v. The last weight is the bias.
class PrimalProblem final : public LeastSquares {
 public:
  PrimalProblem(const LabelFeatures& features, const ConstBlock& penalty, Team& team)
      : features_(features),
        width_(penalty.rows()),
        penalty_(penalty.selfadjointView<Eigen::Lower>()),
        all_(first_ids(features.size())),
        active_(all_),
        gram_(features.gram()) {
    // trace(P^-1 covariance)
    Eigen::MatrixXd factor = penalty_;
    factor_leading(factor, width_, team);
    Eigen::MatrixXd scatter = gram_.topLeftCorner(width_, width_).selfadjointView<Eigen::Lower>();
    solve_lower(factor, scatter, team);
    solve_upper(factor, scatter, team);
    variance_ = scatter.trace() / static_cast<double>(features.size());
  }

  double variance() const override { return variance_; }

  Regression solve(const std::vector<Id>& active, const ConstBlock& targets, double gamma,
                   Team& team) override {
    activate(active, team);
    factor_ = gram_;
    factor_.topLeftCorner(width_, width_) += gamma * penalty_;
    factor_leading(factor_, width_ + 1, team);
    Eigen::MatrixXd solved = moments(targets, team);
    solve_lower(factor_, solved, team);
    solve_upper(factor_, solved, team);

    Regression result;
    result.weights = solved.topRows(width_);
    result.biases = solved.row(width_) - inner_products(features_.mean(), result.weights);
    result.fitted.resize(features_.size(), targets.cols());
    team.parallel_for(features_.size(), kGrain, [&](Index begin, Index end) {
      if (targets.cols() == 1) {  // a Newton step, where copying the features would cost more than using them
        for (Index i = begin; i < end; ++i) result.fitted(i, 0) = features_.dot(i, solved.data());
      } else {
        result.fitted.middleRows(begin, end - begin) =
            inner_products(features_.gather(&all_[begin], end - begin), solved);
      }
    });
    return result;
  }

  Eigen::VectorXd freedoms(const Vector<const Id>& labels, Team& team) const override {
    std::vector<Id> places;
    std::vector<Id> wanted;
    for (Id place = 0; place < labels.size(); ++place) {
      if (!std::binary_search(active_.begin(), active_.end(), labels[place])) continue;
      places.push_back(place);
      wanted.push_back(labels[place]);
    }
    Eigen::VectorXd result = Eigen::VectorXd::Ones(labels.size());
    team.parallel_for(std::ssize(wanted), kGrain, [&](Index begin, Index end) {
      Eigen::MatrixXd whitened = features_.gather(&wanted[begin], end - begin);
      solve_lower(factor_, whitened);
      for (Index i = begin; i < end; ++i) result[places[i]] -= whitened.col(i - begin).squaredNorm();
    });
    return result;
  }

  Eigen::VectorXd penalize(const Eigen::VectorXd& weights) const override {
    return product(penalty_, weights);
  }

 private:
  // Brings the Gram matrix to a new active set, by the changes alone where they are fewer than its members.
  void activate(const std::vector<Id>& active, Team& team) {
    std::vector<Id> added = difference(active, active_);
    std::vector<Id> removed = difference(active_, active);
    const std::size_t inactive = all_.size() - active.size();
    if (added.size() + removed.size() > std::min(active.size(), inactive)) {
      const bool from_all = inactive < active.size();
      gram_ = (from_all ? 1.0 : 0.0) * features_.gram();
      added = from_all ? std::vector<Id>() : active;
      removed = from_all ? difference(all_, active) : std::vector<Id>();
    }
    features_.accumulate(gram_, added, 1, team);
    features_.accumulate(gram_, removed, -1, team);
    active_ = active;
  }

  // sum_active y v, from at most 32 partial sums.
  Eigen::MatrixXd moments(const ConstBlock& targets, Team& team) const {
    const Index count = std::ssize(active_);
    const Index grain = round_up(divide_up(count, 32), kGrain);
    std::vector<Eigen::MatrixXd> sums(divide_up(count, grain),
                                      Eigen::MatrixXd::Zero(width_ + 1, targets.cols()));
    team.parallel_for(count, grain, [&](Index begin, Index end) {
      for (Index first = begin; first < end; first += kGrain) {
        Eigen::MatrixXd chosen(std::min(kGrain, end - first), targets.cols());
        for (Index i = 0; i < chosen.rows(); ++i) chosen.row(i) = targets.row(active_[first + i]);
        sums[begin / grain] += product(features_.gather(&active_[first], chosen.rows()), chosen);
        team.checkpoint();
      }
    });
    for (std::size_t part = 1; part < sums.size(); ++part) sums[0] += sums[part];
    return sums[0];
  }

  const LabelFeatures& features_;
  Index width_;
  Eigen::MatrixXd penalty_;
  double variance_ = 0;
  std::vector<Id> all_;
  // Of the last solve:
  std::vector<Id> active_;
  Eigen::MatrixXd gram_;
  Eigen::MatrixXd factor_;
};

}  // namespace

LabelFeatures::LabelFeatures(Matrix<const float> table, Vector<const Id> rows, Team& team)
    : table_(std::move(table)),
      rows_(std::move(rows)),
      mean_(Eigen::VectorXd::Zero(table_.cols())),
      gram_(Eigen::MatrixXd::Zero(table_.cols() + 1, table_.cols() + 1)) {
  for (Index label = 0; label < size(); ++label) {
    mean_ += Eigen::Map<const Eigen::VectorXf>(table_.row(rows_[label]), table_.cols()).cast<double>();
    if (label % kBatch == 0) team.checkpoint();
  }
  mean_ /= static_cast<double>(size());
  accumulate(gram_, first_ids(size()), 1, team);
}

Eigen::MatrixXd LabelFeatures::gather(const Id* labels, Index count) const {
  const Index width = table_.cols();
  Eigen::MatrixXd columns(width + 1, count);
  for (Index i = 0; i < count; ++i) {
    const Eigen::Map<const Eigen::VectorXf> row(table_.row(rows_[labels[i]]), width);
    columns.col(i).head(width) = row.cast<double>() - mean_;
    columns(width, i) = 1;
  }
  return columns;
}

double LabelFeatures::dot(Index label, const double* weights) const {
  constexpr Index kChains = 16;  // independent sums, which the compiler turns into vectors
  const Index width = table_.cols();
  const float* const row = table_.row(rows_[label]);
  std::array<double, kChains> sums{};
  Index t = 0;
  for (; t + kChains <= width; t += kChains) {
#pragma omp simd
    for (Index k = 0; k < kChains; ++k) sums[k] += (row[t + k] - mean_.data()[t + k]) * weights[t + k];
  }
  for (; t < width; ++t) sums[0] += (row[t] - mean_[t]) * weights[t];
  return std::accumulate(sums.begin(), sums.end(), weights[width]);
}

void LabelFeatures::accumulate(Eigen::MatrixXd& sum, const std::vector<Id>& labels, double factor,
                               Team& team) const {
  for (Index first = 0; first < std::ssize(labels); first += kBatch) {
    add_gram(sum, gather(&labels[first], std::min(kBatch, std::ssize(labels) - first)), factor, team);
  }
}

std::unique_ptr<LeastSquares> primal_problem(const LabelFeatures& features, const ConstBlock& penalty,
                                             Team& team) {
  return std::make_unique<PrimalProblem>(features, penalty, team);
}

}  // namespace fewlabel::lapsvm
