// Online semi-supervised LVQ, after Shen et al. (2020). The docstring of `OnlineLVQ` gives the equations.
#include <cmath>
#include <vector>

#include "linalg/selection.hpp"
#include "prototypes/softmax.hpp"
#include "prototypes/space.hpp"

namespace fewlabel::prototypes {
namespace {

constexpr double kWindow = 1000;  // rows, for running means

// Temperatures, as shares of the typical gap. The labelled one is where the learned temperature starts.
constexpr double kLabeledTemperature = 0.25;
constexpr double kMixtureTemperature = 0.1;
constexpr double kGasRange = 0.3;
constexpr Index kGasRanks = 4;

// The adaptive modulation.
constexpr double kBudget = 6;         // labels a class that the unlabelled rows so far are worth
constexpr double kLabelsToStart = 2;  // a class

constexpr float kLeastPull = 0.02F;  // smaller ones cost time and gain nothing
constexpr Index kMembersToTune = 4;  // a class with fewer prototypes says little about the temperature
constexpr double kSettledLabels = 4096;
constexpr float kRemote = 25;  // a squared distance; the rows' total variance is 1
constexpr double kForgottenMass = 0.25;

float sharpness_at(const Lvq& model, double temperature) {
  return static_cast<float>(1 / std::max(temperature * model.totals[Lvq::kGap], 1e-12));
}

float learned_sharpness(const Lvq& model) {
  return sharpness_at(model, kLabeledTemperature * (1 + model.totals[Lvq::kWarmth]));
}

void validate(const Lvq& model, const Rows& rows) {
  validate(model.store, rows);
  require(model.owners.size() == model.store.capacity() && model.tallies.rows() == model.store.capacity() &&
              model.tallies.cols() == Lvq::kTallyFields && model.totals.size() == Lvq::kTotalFields,
          "malformed state: the learner's arrays do not match");
}

class Learner {
 public:
  Learner(const Lvq& model, const LvqOptions& options, Space& space)
      : model_(model),
        options_(options),
        space_(space),
        totals_(model.totals.data()),
        owners_(round_up(model.store.capacity() + 1, kPadding), -1),
        members_(model.store.capacity() / options.per_class),
        pulls_(owners_.size()),
        steps_(owners_.size()),
        moving_(owners_.size()) {
    std::copy_n(model.owners.data(), space.size(), owners_.data());
    require_ids({owners_.data(), space.size()}, 0, std::ssize(members_), "malformed state: unknown class");
    for (Index j = 0; j < space.size(); ++j) classes_ += static_cast<Index>(members_[owners_[j]]++ == 0);
  }

  void learn(Id code, const float* distances) {
    if (options_.retention < 1) forget();
    totals_[code < 0 ? Lvq::kUnlabeled : Lvq::kLabeled] += 1;
    if (code >= 0) {
      learn_labeled(code, distances);
    } else if (classes_ >= 2) {
      learn_unlabeled(distances);
    }
  }

 private:
  void forget() {
    const auto fade = [&](double& value) { value = value > 1e-30 ? value * options_.retention : 0; };
    for (Index j = 0; j < space_.size(); ++j) fade(model_.tallies(j, Lvq::kMass));
  }

  // Follows the typical lead of the winner's class.
  void measure(Nearest winner) {
    track(totals_[Lvq::kGap], winner.rival - winner.own, totals_[Lvq::kMeasured] += 1, kWindow);
  }

  void learn_labeled(Id code, const float* distances) {
    const Index size = space_.size();
    const Nearest nearest = nearest_by_class(distances, owners_.data(), size, code);
    // Once the scale and the temperature have settled, one label in seven is enough to follow them.
    const bool tunes = classes_ >= 2 && (totals_[Lvq::kLabeled] < kSettledLabels ||
                                         stored_count(totals_[Lvq::kLabeled]) % 7 == 0);
    if (tunes) {
      measure(nearest.own <= nearest.rival ? nearest
                                           : nearest_by_class(distances, owners_.data(), size,
                                                              owners_[position_of_minimum(distances, size)]));
    }
    const float slope =
        likelihood_pulls(distances, owners_.data(), size, code, nearest, learned_sharpness(model_),
                         static_cast<float>(options_.attraction), pulls_.data());
    if (tunes && members_[code] >= std::min(options_.per_class, kMembersToTune)) tune_temperature(slope);
    if (members_[code] < options_.per_class && size < model_.store.capacity() && nearest.own > kSamePoint) {
      classes_ += static_cast<Index>(members_[code]++ == 0);
      place(size, code);
      return;
    }
    if (options_.retention < 1 && nearest.rival < nearest.own && recycle(code)) return;
    const Index count = choose_moving();
    if (options_.modulation == Modulation::kGradients) {
      track(totals_[Lvq::kLabeledGradient], gradient_size(distances, count), totals_[Lvq::kLabeled], kWindow);
    }
    step(distances, count, 1);
  }

  // A gradient step on the loss of a row that the prototypes have not learned yet, which keeps the
  // probabilities calibrated.
  void tune_temperature(double slope) {
    const double rate = 0.35 / std::sqrt(std::min(totals_[Lvq::kSteps] += 1, 1e4) + 10);
    const double change = rate * std::clamp(slope, -4.0, 4.0);
    const double ratio = (1 + totals_[Lvq::kWarmth]) * (1 + change + (change * change / 2));
    totals_[Lvq::kWarmth] = std::clamp(ratio, 0.2, 8.0) - 1;
  }

  // Moves the class's most forgotten prototype, if it has one, to a row that the model got wrong.
  bool recycle(Id code) {
    Index weakest = -1;
    double least = kForgottenMass;
    for (Index j = 0; j < space_.size(); ++j) {
      if (owners_[j] != code || model_.tallies(j, Lvq::kMass) >= least) continue;
      weakest = j;
      least = model_.tallies(j, Lvq::kMass);
    }
    if (weakest >= 0) place(weakest, code);
    return weakest >= 0;
  }

  void place(Index prototype, Id code) {
    space_.place(prototype);
    owners_[prototype] = model_.owners[prototype] = code;
    std::fill_n(model_.tallies.row(prototype), Lvq::kTallyFields, 0);
    model_.tallies(prototype, Lvq::kMass) = 1;
  }

  void learn_unlabeled(const float* distances) {
    const Index size = space_.size();
    const Index winner = position_of_minimum(distances, size);
    const Nearest nearest = nearest_by_class(distances, owners_.data(), size, owners_[winner]);
    measure(nearest);
    double* const tally = model_.tallies.row(winner);
    track(tally[Lvq::kReach], nearest.own, tally[Lvq::kWins] += 1, 100);
    // The gates: the row's class must lead by the typical gap, and its winner be nearer than usual.
    if (options_.modulation == Modulation::kAdaptive &&
        (nearest.rival - nearest.own < totals_[Lvq::kGap] || nearest.own > tally[Lvq::kReach] ||
         totals_[Lvq::kLabeled] < kLabelsToStart * static_cast<double>(classes_))) {
      return;
    }
    if (options_.criterion == Criterion::kMixture) {
      soften(distances, size, nearest.own, sharpness_at(model_, kMixtureTemperature), pulls_.data());
    } else {
      rank_pulls(distances);
    }
    const Index count = choose_moving();
    step(distances, count, modulate(distances, count));
  }

  // Neural gas: pulls in proportion to exp(-rank / range).
  void rank_pulls(const float* distances) {
    const Index size = space_.size();
    const Index ranks = std::min(kGasRanks, size);
    const double ratio = std::exp(-1 / kGasRange);
    double pull = (1 - ratio) / (1 - std::pow(ratio, ranks));
    std::fill(pulls_.begin(), pulls_.end(), 0);
    std::copy_n(distances, size, steps_.data());
    for (Index rank = 0; rank < ranks; ++rank, pull *= ratio) {
      const Index next = position_of_minimum(steps_.data(), size);
      pulls_[next] = static_cast<float>(pull);
      steps_[next] = kFar;
    }
  }

  // The weight of an unlabelled row, beside 1 for a labelled one.
  double modulate(const float* distances, Index count) {
    double worth = totals_[Lvq::kLabeled];  // of all the unlabelled rows, in labels
    if (options_.modulation == Modulation::kGradients) {
      double& unlabeled = totals_[Lvq::kUnlabeledGradient];
      track(unlabeled, gradient_size(distances, count), unlabeled > 0 ? totals_[Lvq::kUnlabeled] : 1,
            kWindow);
      worth *= totals_[Lvq::kLabeledGradient] / std::max(unlabeled, 1e-12);
    } else if (options_.modulation == Modulation::kAdaptive) {
      // Cluster centres are a biased estimate of good prototypes, and more rows do not shrink the bias. So
      // they are worth a fixed number of labels, however many labels there are.
      worth = kBudget * static_cast<double>(classes_);
    }
    return std::min(options_.unlabeled_weight * worth / totals_[Lvq::kUnlabeled], 1.0);
  }

  double gradient_size(const float* distances, Index count) const {
    double squared = 0;
    for (Index i = 0; i < count; ++i)
      squared += pulls_[moving_[i]] * pulls_[moving_[i]] * distances[moving_[i]];
    return std::sqrt(squared);
  }

  // Lists the prototypes whose pull is worth a move.
  Index choose_moving() {
    const Index size = space_.size();
    for (Index j = 0; j < size; j += kLanes<float>) store(&steps_[j], -load(&pulls_[j]) * load(&pulls_[j]));
    return positions_at_most(steps_.data(), size, -kLeastPull * kLeastPull, moving_.data());
  }

  // w += rate pull / mass^(3/4) (x - w), where a prototype's mass is the sum of its pulls so far.
  void step(const float* distances, Index count, double weight) {
    const auto rate = static_cast<float>(options_.learning_rate * weight);
    for (Index i = 0; i < count; ++i) {
      const Id j = moving_[i];
      const double mass = model_.tallies(j, Lvq::kMass) += weight * std::abs(pulls_[j]);
      const float root = std::sqrt(static_cast<float>(std::max(mass, 1.0)));
      steps_[i] = std::clamp(rate * pulls_[j] / (root * std::sqrt(root)), -0.5F, 0.5F);
      // A remote row moves a prototype no further than one at kRemote would.
      if (distances[j] > kRemote) steps_[i] *= std::sqrt(kRemote / distances[j]);
    }
    space_.move(moving_.data(), steps_.data(), count);
  }

  const Lvq& model_;
  const LvqOptions& options_;
  Space& space_;
  double* totals_;
  std::vector<Id> owners_;      // padded with -1
  std::vector<Index> members_;  // each class's prototype count
  Index classes_ = 0;
  std::vector<float> pulls_;
  std::vector<float> steps_;
  std::vector<Id> moving_;
};

}  // namespace

void learn(const Lvq& model, const LvqOptions& options, const Rows& rows, const Vector<const Id>& codes,
           Team& team) {
  validate(model, rows);
  require(options.per_class > 0 && codes.size() == count_rows(rows), "each row needs one code");
  require_ids(codes, -1, model.store.capacity() / options.per_class, "the state has no room for a class");
  const auto space = Space::open(model.store, rows);
  Learner learner(model, options, *space);
  learn_rows(
      *space, codes, team,
      [&](Index row) { return codes[row] >= 0 || options.criterion != Criterion::kNone; },
      [&](Index row, const float* distances) { learner.learn(codes[row], distances); });
}

Prediction probabilities(const Lvq& model, Index classes, const Rows& rows, Team& team) {
  validate(model, rows);
  const Index size = stored_count(model.store.totals[Store::kSize], model.store.capacity());
  require(size > 0 && classes <= size, "each class needs a prototype");
  require_ids(model.owners.slice(0, size), 0, classes, "malformed state: unknown class");
  const auto result = Matrix<double>::filled(count_rows(rows), classes, 0);
  const Vector<double> nearest(result.rows());
  const float sharpness = learned_sharpness(model);
  const auto predict_range = [&](Index begin, Index end) {
    std::vector<float> weights(round_up(size, kPadding));
    measure_rows(*Space::open(model.store, rows), begin, end, [&](Index row, const float* distances) {
      const float least = distances[position_of_minimum(distances, size)];
      nearest[row] = std::sqrt(least);
      soften(distances, size, least, sharpness, weights.data());
      double sum = 0;
      for (Index j = 0; j < size; ++j) {
        result(row, model.owners[j]) += weights[j];
        sum += weights[j];
      }
      for (Index c = 0; c < classes; ++c) result(row, c) /= sum;
    });
  };
  team.parallel_for(result.rows(), Space::open(model.store, rows)->rows_per_range(), predict_range,
                    "Predicting");
  return {.probabilities = result, .distances = nearest};
}

}  // namespace fewlabel::prototypes
