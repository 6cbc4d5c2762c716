#include "mixtures/expectation.hpp"

#include <Eigen/Core>
#include <cmath>
#include <numeric>

namespace fewlabel::mixtures {
namespace {

constexpr Index kGrain = 128;
// Responsibilities further below a row's largest become 0. Subnormal numbers would slow the M step.
constexpr double kLeastLogRatio = -300;

using Values = Eigen::Map<Eigen::ArrayXd>;

// Turns the scores of rows begin .. end - 1 into masses in place, and returns their log-likelihood.
double normalize(double* scores, Index begin, Index end, const Supervision& supervision) {
  const Index width = supervision.owners.size();
  double peaks[kGrain];
  for (Index i = 0; i < end - begin; ++i) {
    Values row(scores + (i * width), width);
    if (const Id code = supervision.codes[begin + i]; code >= 0) {
      for (Index j = 0; j < width; ++j) {
        if (supervision.owners[j] != code) row[j] = -std::numeric_limits<double>::infinity();
      }
    }
    peaks[i] = row.maxCoeff();
    row -= peaks[i];
  }
  // The shift makes the least ratio exactly 0, and is lost in the rounding of any ratio that matters.
  Values block(scores, (end - begin) * width);
  block = (block.max(kLeastLogRatio).exp() - (2 * std::exp(kLeastLogRatio))).max(0.0);

  double log_likelihood = 0;
  for (Index i = 0; i < end - begin; ++i) {
    Values row(scores + (i * width), width);
    const double weight = supervision.codes[begin + i] >= 0 ? 1 : supervision.unlabeled_weight;
    const double total = row.sum();
    row *= weight / total;
    log_likelihood += weight * (peaks[i] + std::log(total));
  }
  return log_likelihood;
}

}  // namespace

Expectation expect(Index rows, Index components, const Scorer& score, const Supervision& supervision,
                   Team& team) {
  require(supervision.codes.size() == rows, "there must be a code for each row");
  require(components >= 2 && supervision.owners.size() == components,
          "there must be at least two components, and a class for each");
  const Matrix<double> masses(rows, components);
  const Vector<double> parts(divide_up(rows, kGrain));
  team.parallel_for(rows, kGrain, [&](Index begin, Index end) {
    score(begin, end, masses.row(begin));
    parts[begin / kGrain] = normalize(masses.row(begin), begin, end, supervision);
  });
  return {.masses = masses, .log_likelihood = std::accumulate(parts.begin(), parts.end(), 0.0)};
}

Expectation expect_from_scores(const Matrix<const double>& scores, const Supervision& supervision,
                               Team& team) {
  const auto copy = [&](Index begin, Index end, double* out) {
    std::copy(scores.row(begin), scores.row(end), out);
  };
  return expect(scores.rows(), scores.cols(), copy, supervision, team);
}

}  // namespace fewlabel::mixtures
