#include "fewlabel/prototypes.hpp"

#include "cases.hpp"

namespace fewlabel::micro {
namespace {

using namespace prototypes;

constexpr Index kClasses = 10;
constexpr Index kRows = 4096;
constexpr Index kWords = 30000;

Matrix<double> zeros(Index rows, Index cols) { return Matrix<double>::filled(rows, cols, 0); }

Store empty_store(Index capacity, Index width) {
  const bool text = width == kWords;
  return {.geometry = text ? Geometry::kCosine : Geometry::kAdaptive,
          .coordinates = text ? Matrix<float>::filled(width, capacity, 0)
                              : Matrix<float>::filled(capacity, round_up(width, 16), 0),
          .columns = zeros(Store::kColumnFields, width),
          .centers = zeros(text ? 0 : kClasses, width + 1),
          .lengths = zeros(capacity, Store::kLengthFields),
          .totals = zeros(1, Store::kTotalFields).items()};
}

// Rows around 30 centres, three a class; or text of 100 random words a row.
Rows stream(Index width) {
  if (width == kWords) return uniform_sparse(kRows, kWords, 100);
  const Matrix<float> rows = uniform_matrix(kRows, width);
  const Matrix<float> centers = uniform_matrix(3 * kClasses, width, 1);
  for (Index row = 0; row < kRows; ++row) {
    for (Index f = 0; f < width; ++f) rows(row, f) += centers(row % centers.rows(), f) / 2;
  }
  return Matrix<const float>(rows);
}

Vector<const Id> one_label_in(Index period) {
  const Vector<Id> codes(kRows);
  for (Index row = 0; row < kRows; ++row)
    codes[row] = row % period == 0 ? static_cast<Id>(row % kClasses) : -1;
  return codes;
}

// Each call continues the stream, whose start is not timed.
template <class Model, class Options>
Workload updates(const Model& model, const Options& options, Index period) {
  const auto call = [=, rows = stream(model.store.width()), codes = one_label_in(period)] {
    Team team;
    learn(model, options, rows, codes, team);
  };
  for (int pass = 0; pass < 3; ++pass) call();
  return {kRows, call};
}

Workload lvq(Index width, Index period, Criterion criterion = Criterion::kMixture) {
  constexpr Index kPrototypes = 10 * kClasses;
  const Lvq model{.store = empty_store(kPrototypes, width),
                  .owners = Vector<Id>::filled(kPrototypes, 0),
                  .tallies = zeros(kPrototypes, Lvq::kTallyFields),
                  .totals = zeros(1, Lvq::kTotalFields).items()};
  return updates(model, LvqOptions{.criterion = criterion}, period);
}

Codebook empty_codebook(Index width) {
  constexpr Index kAnchors = 500;
  constexpr Index kQueue = 256;
  return {.store = empty_store(kAnchors, width),
          .links = zeros(kAnchors, kAnchors),
          .labeled_links = zeros(kAnchors, kAnchors),
          .votes = zeros(kAnchors, kClasses),
          .tallies = zeros(kAnchors, Codebook::kTallyFields),
          .queued_anchors = Matrix<Id>::filled(kQueue, 8, 0),
          .queued_weights = zeros(kQueue, 8),
          .queued_classes = Vector<Id>::filled(kQueue, 0),
          .totals = zeros(1, Codebook::kTotalFields).items()};
}

Workload codebook(Index width) { return updates(empty_codebook(width), CodebookOptions{}, 101); }

Workload codebook_solve() {
  const Codebook model = empty_codebook(50);
  updates(model, CodebookOptions{}, 101);
  return {1, [=] {
            Team team;
            keep(anchor_scores(model, 0.4, team));
          }};
}

const Register kCases{
    {"prototypes/LVQ, labelled, 50 columns", "row", [] { return lvq(50, 1); }},
    {"prototypes/LVQ, labelled, 784 columns", "row", [] { return lvq(784, 1); }},
    {"prototypes/LVQ, labelled, text", "row", [] { return lvq(kWords, 1); }},
    {"prototypes/LVQ, mixture, 50 columns", "row", [] { return lvq(50, 101); }},
    {"prototypes/LVQ, neural gas, 50 columns", "row", [] { return lvq(50, 101, Criterion::kNeuralGas); }},
    {"prototypes/codebook, 50 columns", "row", [] { return codebook(50); }},
    {"prototypes/codebook, 784 columns", "row", [] { return codebook(784); }},
    {"prototypes/codebook, text", "row", [] { return codebook(kWords); }},
    {"prototypes/codebook, solve", "solve", codebook_solve},
};

}  // namespace
}  // namespace fewlabel::micro
