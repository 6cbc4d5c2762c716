// A codebook of class-free anchors, and labels spread between anchors that fire together.
// The docstring of `OnlineCodebook` gives the equations.
#include <cmath>
#include <numeric>
#include <vector>

#include "fewlabel/solver.hpp"
#include "linalg/selection.hpp"
#include "prototypes/space.hpp"

namespace fewlabel::prototypes {
namespace {

constexpr double kRidge = 0.01;
constexpr double kSharpening = 1.6;  // smoothing leaves the scores too even to be read as probabilities
// A row takes over the least used anchor if its squared distance is this many times the usual one, or if its
// winner is used this many times as often as the average. Without that, late classes would share one anchor.
constexpr double kNovel = 9;
constexpr double kCrowded = 4;
constexpr double kQueuedShare = 0.01;  // of the rows, and of the labels, that may be waiting

void validate(const Codebook& model) {
  const Index anchors = model.store.capacity();
  const Index queue = model.queued_classes.size();
  const auto has_shape = [](const auto& matrix, Index rows, Index cols) {
    return matrix.rows() == rows && matrix.cols() == cols;
  };
  require(anchors >= 2 && queue > 0 && model.neighbors() > 0 && has_shape(model.links, anchors, anchors) &&
              has_shape(model.labeled_links, anchors, anchors) && model.votes.rows() == anchors &&
              has_shape(model.tallies, anchors, Codebook::kTallyFields) &&
              model.queued_anchors.rows() == queue &&
              has_shape(model.queued_weights, queue, model.neighbors() + 1) &&
              model.totals.size() == Codebook::kTotalFields,
          "malformed state: the learner's arrays do not match");
}

// A row's weights on its nearest anchors, nearest first. They sum to 1.
class Code {
 public:
  Code(Index neighbors, Index capacity) : neighbors_(neighbors), candidates_(capacity + kPadding) {}

  void compute(const float* distances, Index size) {
    const Index wanted = std::min(neighbors_ + 1, size);
    const Index found =
        positions_at_most(distances, size, bound_on_smallest(distances, size, wanted), candidates_.data());
    const Index ranked = std::min(wanted, found);
    require(ranked > 0, "malformed state: the anchors are not finite");
    std::partial_sort(candidates_.begin(), candidates_.begin() + ranked, candidates_.begin() + found,
                      [&](Id a, Id b) { return std::pair(distances[a], a) < std::pair(distances[b], b); });
    anchors.assign(candidates_.begin(), candidates_.begin() + std::max<Index>(ranked - 1, 1));
    const double least = distances[anchors[0]];
    const double width = distances[candidates_[ranked - 1]] - least;
    weights.clear();
    for (const Id j : anchors)
      weights.push_back(width > 0 ? std::exp(-3 * (distances[j] - least) / width) : 1);
    const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (double& weight : weights) weight /= sum;
  }

  std::vector<Id> anchors;
  std::vector<double> weights;

 private:
  Index neighbors_;
  std::vector<Id> candidates_;
};

class Learner {
 public:
  Learner(const Codebook& model, const CodebookOptions& options, Space& space)
      : model_(model),
        retention_(options.retention),
        space_(space),
        totals_(model.totals.data()),
        code_(model.neighbors(), model.store.capacity()),
        queued_(stored_count(totals_[Codebook::kQueued], model.queued_classes.size() - 1)) {
    require_ids(model.queued_anchors.items().slice(0, queued_ * model.queued_anchors.cols()), -1,
                model.store.capacity(), "malformed state: unknown anchor");
    require_ids(model.queued_classes.slice(0, queued_), -1, model.votes.cols(),
                "malformed state: unknown class");
  }

  void learn(Id label, const float* distances) {
    const Index size = space_.size();
    totals_[Codebook::kSeen] += 1;
    totals_[Codebook::kTotalUsage] += 1;
    if (size == 0) {
      found(0, label, 1, 0);
      return;
    }
    code_.compute(distances, size);
    const Id winner = code_.anchors[0];
    const double distance = distances[winner];
    double* const tally = model_.tallies.row(winner);
    const double mean_usage = totals_[Codebook::kTotalUsage] / static_cast<double>(size);
    const double reach = std::max(tally[Codebook::kReach], totals_[Codebook::kDistance]);
    const bool distinct = distance > kSamePoint;
    if (distinct) track(totals_[Codebook::kDistance], distance, totals_[Codebook::kSeen], 100);

    if (distinct && size < model_.store.capacity()) {
      found(size, label, 1, distance);
    } else if (distinct && size > std::ssize(code_.anchors) && distance > kNovel * reach) {
      found(vacate(), label, mean_usage / 2, 0);
    } else if (distinct && size > std::ssize(code_.anchors) &&
               tally[Codebook::kUsage] > kCrowded * std::max(mean_usage, 1.0)) {
      tally[Codebook::kUsage] /= 2;
      tally[Codebook::kMass] /= 2;
      found(vacate(), label, tally[Codebook::kUsage], distance);
    } else {
      tally[Codebook::kUsage] += 1;
      tally[Codebook::kMass] = std::max(tally[Codebook::kMass], 1.0) + 1;
      track(tally[Codebook::kReach], distance, tally[Codebook::kMass], 100);
      const auto step = static_cast<float>(1 / tally[Codebook::kMass]);
      space_.move(&winner, &step, 1);
      enqueue(label);
    }
  }

 private:
  // Makes the row an anchor, linked to those that were nearest. It takes half of its own code.
  void found(Index anchor, Id label, double usage, double reach) {
    space_.place(anchor);
    model_.tallies(anchor, Codebook::kMass) = 1;
    model_.tallies(anchor, Codebook::kUsage) = usage;
    model_.tallies(anchor, Codebook::kReach) = reach;
    for (double& weight : code_.weights) weight /= 2;
    code_.anchors.push_back(static_cast<Id>(anchor));
    code_.weights.push_back(code_.weights.empty() ? 1 : 0.5);
    enqueue(label);
    if (queued_ > 0) flush();  // an anchor without links has no scores
  }

  // Frees the least used anchor outside the current code. Its most closely linked one inherits its sums.
  Index vacate() {
    const Index size = space_.size();
    flush();
    Index leaving = -1;
    for (Index j = 0; j < size; ++j) {
      if (leaving >= 0 && model_.tallies(j, Codebook::kUsage) >= model_.tallies(leaving, Codebook::kUsage))
        continue;
      if (std::ranges::find(code_.anchors, j) == code_.anchors.end()) leaving = j;
    }
    Index heir = leaving == 0 ? 1 : 0;
    for (Index j = 0; j < size; ++j) {
      if (j != leaving && model_.links(leaving, j) > model_.links(leaving, heir)) heir = j;
    }
    const auto hand_over = [](double& from, double& to) { to += std::exchange(from, 0); };
    for (const Matrix<double>& sums : {model_.links, model_.labeled_links}) {
      for (Index j = 0; j < size; ++j) hand_over(sums(leaving, j), sums(heir, j));
      for (Index j = 0; j < size; ++j) hand_over(sums(j, leaving), sums(j, heir));
    }
    for (Index c = 0; c < model_.votes.cols(); ++c)
      hand_over(model_.votes(leaving, c), model_.votes(heir, c));
    hand_over(model_.tallies(leaving, Codebook::kUsage), model_.tallies(heir, Codebook::kUsage));
    return leaving;
  }

  void enqueue(Id label) {
    Id* const anchors = model_.queued_anchors.row(queued_);
    std::fill(std::ranges::copy(code_.anchors, anchors).out, anchors + model_.queued_anchors.cols(), -1);
    std::ranges::copy(code_.weights, model_.queued_weights.row(queued_));
    model_.queued_classes[queued_] = label;
    totals_[Codebook::kQueued] = static_cast<double>(++queued_);
    totals_[Codebook::kQueuedLabels] += static_cast<double>(label >= 0);
    if (queued_ == model_.queued_classes.size() || label >= totals_[Codebook::kClasses] ||
        totals_[Codebook::kQueued] > kQueuedShare * totals_[Codebook::kTotalUsage] ||
        totals_[Codebook::kQueuedLabels] > kQueuedShare * totals_[Codebook::kLabeled]) {
      flush();
    }
  }

  // Adds the queued codes to the sums. Old sums fade by new ones growing, until that growth is divided out.
  void flush() {
    double& growth = totals_[Codebook::kGrowth];
    growth = std::max(growth, 1.0);
    const double kept = std::pow(retention_, queued_);
    for (Index at = 0; at < queued_; ++at) {
      growth /= retention_;
      if (growth > 1e20) divide_out_growth();
      add_code(at, growth);
    }
    if (kept < 1) {
      for (Index j = 0; j < space_.size(); ++j) {
        for (const auto field : {Codebook::kMass, Codebook::kUsage}) {
          model_.tallies(j, field) = std::max(model_.tallies(j, field) * kept, 1e-30);
        }
      }
      totals_[Codebook::kTotalUsage] *= kept;
    }
    totals_[Codebook::kLabeled] = (totals_[Codebook::kLabeled] * kept) + totals_[Codebook::kQueuedLabels];
    totals_[Codebook::kRevision] += 1;
    totals_[Codebook::kQueued] = totals_[Codebook::kQueuedLabels] = 0;
    queued_ = 0;
  }

  void add_code(Index at, double growth) {
    const Id* const anchors = model_.queued_anchors.row(at);
    const double* const weights = model_.queued_weights.row(at);
    const Index length = std::find(anchors, anchors + model_.queued_anchors.cols(), -1) - anchors;
    const Id label = model_.queued_classes[at];
    const auto add_outer = [&](const Matrix<double>& sums, double weight) {
      for (Index a = 0; a < length; ++a) {
        for (Index b = 0; b < length; ++b) sums(anchors[a], anchors[b]) += weight * (weights[a] * weights[b]);
      }
    };
    // Later rows count more, because the anchors have settled.
    add_outer(model_.links, growth * (totals_[Codebook::kAdded] += 1));
    if (label < 0) return;
    add_outer(model_.labeled_links, growth);
    for (Index a = 0; a < length; ++a) model_.votes(anchors[a], label) += growth * weights[a];
    totals_[Codebook::kClasses] = std::max<double>(totals_[Codebook::kClasses], label + 1);
  }

  void divide_out_growth() {
    const double factor = 1 / std::exchange(totals_[Codebook::kGrowth], 1);
    for (const Matrix<double>& sums : {model_.links, model_.labeled_links, model_.votes}) {
      for (double& sum : sums.items()) sum = sum > 1e-200 ? sum * factor : 0;
    }
  }

  const Codebook& model_;
  double retention_;
  Space& space_;
  double* totals_;
  Code code_;
  Index queued_;
};

}  // namespace

void learn(const Codebook& model, const CodebookOptions& options, const Rows& rows,
           const Vector<const Id>& codes, Team& team) {
  validate(model.store, rows);
  validate(model);
  require(codes.size() == count_rows(rows), "each row needs one code");
  require_ids(codes, -1, model.votes.cols(), "the state has no room for a class");
  const auto space = Space::open(model.store, rows);
  Learner learner(model, options, *space);
  learn_rows(
      *space, codes, team, [](Index /*row*/) { return true; },
      [&](Index row, const float* distances) { learner.learn(codes[row], distances); });
}

Matrix<double> anchor_scores(const Codebook& model, double smoothing, Team& team) {
  validate(model.store);
  validate(model);
  const Index size = stored_count(model.store.totals[Store::kSize], model.store.capacity());
  const Matrix<double> right(size, model.votes.cols());
  const double label_weight = 1 / std::max(model.totals[Codebook::kGrowth], 1.0);
  double largest = 1e-300;
  for (Index at = 0; at < right.items().size(); ++at) largest = std::max(largest, model.votes.items()[at]);
  // Only the scores' ratios matter, and long-forgotten votes would underflow in the solver.
  for (Index at = 0; at < right.items().size(); ++at) right.items()[at] = model.votes.items()[at] / largest;

  std::vector<Index> starts{0};
  std::vector<Id> columns;
  std::vector<double> weights;
  std::vector<double> diagonal(size);
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < size; ++j) {
      if (model.links(i, j) == 0 || j == i) continue;
      columns.push_back(static_cast<Id>(j));
      weights.push_back(model.links(i, j));
      diagonal[i] += model.links(i, j);
    }
    starts.push_back(std::ssize(columns));
  }
  const double trace = std::accumulate(diagonal.begin(), diagonal.end(), 0.0);
  const double link_weight = trace > 0 ? smoothing * static_cast<double>(size) / trace : 0;
  for (Index i = 0; i < size; ++i) {
    for (Index at = starts[i]; at < starts[i + 1]; ++at) {
      weights[at] = (link_weight * weights[at]) - (label_weight * model.labeled_links(i, columns[at]));
    }
    diagonal[i] =
        (link_weight * diagonal[i]) + (label_weight * model.labeled_links(i, i)) + (smoothing * kRidge);
  }
  const SparseMatrix system{.starts = {starts.data(), size + 1},
                            .columns = {columns.data(), std::ssize(columns)},
                            .values = {weights.data(), std::ssize(weights)},
                            .width = size};
  return solve_graph_system<double>(system, {diagonal.data(), size}, right, {.tolerance = 1e-7}, team).values;
}

Prediction probabilities(const Codebook& model, const Matrix<const double>& scores, const Rows& rows,
                         Team& team) {
  validate(model.store, rows);
  validate(model);
  const Index size = stored_count(model.store.totals[Store::kSize], model.store.capacity());
  require(size > 0 && scores.rows() == size, "each anchor needs scores");
  const Index classes = scores.cols();
  const auto result = Matrix<double>::filled(count_rows(rows), classes, 0);
  const Vector<double> nearest(result.rows());
  const auto predict_range = [&](Index begin, Index end) {
    Code code(model.neighbors(), size);
    measure_rows(*Space::open(model.store, rows), begin, end, [&](Index row, const float* distances) {
      code.compute(distances, size);
      nearest[row] = std::sqrt(distances[code.anchors.front()]);
      double* const shares = result.row(row);
      for (std::size_t a = 0; a < code.anchors.size(); ++a) {
        for (Index c = 0; c < classes; ++c) shares[c] += code.weights[a] * scores(code.anchors[a], c);
      }
      for (Index c = 0; c < classes; ++c) shares[c] = std::pow(std::max(shares[c], 1e-30), kSharpening);
      const double sum = std::accumulate(shares, shares + classes, 0.0);
      for (Index c = 0; c < classes; ++c) shares[c] /= sum;
    });
  };
  team.parallel_for(result.rows(), Space::open(model.store, rows)->rows_per_range(), predict_range,
                    "Predicting");
  return {.probabilities = result, .distances = nearest};
}

}  // namespace fewlabel::prototypes
