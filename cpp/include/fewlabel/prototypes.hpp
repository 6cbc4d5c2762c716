// One-pass learners that summarise a stream by prototypes.
//
// A learner's whole state is the arrays below, which start as zeros and are updated in place. The state after
// a row depends on the rows so far alone, not on how they were cut into calls. Bad input throws before
// anything changes; an interrupted call has learned the first rows of its batch.
#pragma once

#include <cstdint>
#include <variant>

#include "fewlabel/arrays.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel::prototypes {

using Rows = std::variant<Matrix<const double>, Matrix<const float>, SparseMatrix>;

enum class Geometry : std::uint8_t {
  kEuclidean,     // all columns on one scale
  kStandardized,  // each column on its own running scale
  kAdaptive,      // the second where the columns' spreads show mixed units, else the first
  kCosine,        // for wide sparse rows: a row costs time in proportion to its entries
};

// The prototypes' positions, and the running statistics of the space that they lie in.
struct Store {
  Geometry geometry = Geometry::kEuclidean;
  Matrix<float> coordinates;  // capacity x (width padded to 16); for kCosine, width x capacity
  Matrix<double> columns;     // kColumnFields x width
  Matrix<double> centers;     // classes x (width + 1): each class's mean, then its count; no rows for kCosine
  Matrix<double> lengths;     // capacity x kLengthFields, for kCosine
  Vector<double> totals;      // kTotalFields

  enum ColumnField : std::uint8_t {
    kMean,
    kDeviations,
    kSpread,
    kWithin,
    kOverall,
    kOrigin,
    kScale,
    kColumnFields
  };
  enum LengthField : std::uint8_t { kFactor, kSquaredLength, kAlongMean, kLengthFields };
  enum TotalField : std::uint8_t { kSize, kRows, kSampled, kLabeled, kVaries, kMeanSquared, kTotalFields };

  Index width() const { return columns.cols(); }
  Index capacity() const { return lengths.rows(); }
};

// The prototypes in the units of the input, one a row.
Matrix<double> positions(const Store& store);

struct Prediction {
  Matrix<double> probabilities;
  Vector<double> distances;  // to each row's nearest prototype, on a scale where the rows' spread is about 1
};

// ---- Learning vector quantisation

enum class Criterion : std::uint8_t { kNone, kMixture, kNeuralGas };
enum class Modulation : std::uint8_t { kAdaptive, kCounts, kGradients };

struct LvqOptions {
  Index per_class = 10;
  Criterion criterion = Criterion::kMixture;
  Modulation modulation = Modulation::kAdaptive;
  double learning_rate = 0.9;
  double attraction = 0.2;      // alpha, the weight of the pull towards a row's own class
  double unlabeled_weight = 1;  // rho
  double retention = 1;         // the share of the past that each row keeps
};

struct Lvq {
  Store store;
  Vector<Id> owners;       // each prototype's class
  Matrix<double> tallies;  // capacity x kTallyFields
  Vector<double> totals;   // kTotalFields

  enum TallyField : std::uint8_t { kMass, kWins, kReach, kTallyFields };
  enum TotalField : std::uint8_t {
    kLabeled,
    kUnlabeled,
    kMeasured,
    kGap,     // how much further a row's second class typically is than its first
    kWarmth,  // the temperature over its starting value, less 1
    kSteps,
    kLabeledGradient,
    kUnlabeledGradient,
    kTotalFields
  };
};

// `codes` holds each row's class, numbered in order of first appearance, or -1. The state must have room for
// `per_class` prototypes of each class.
void learn(const Lvq& model, const LvqOptions& options, const Rows& rows, const Vector<const Id>& codes,
           Team& team);

Prediction probabilities(const Lvq& model, Index classes, const Rows& rows, Team& team);

// ---- A codebook of class-free anchors

struct CodebookOptions {
  double retention = 1;
};

// A row's code z is its weights on its nearest anchors. Codes wait in a short queue before they are added to
// the sums, so that the system that gives the anchors' scores seldom changes from one row to the next.
struct Codebook {
  Store store;
  Matrix<double> links;           // G, the sum of z z^T over all rows
  Matrix<double> labeled_links;   // A, the same over labelled rows
  Matrix<double> votes;           // B, anchors x classes
  Matrix<double> tallies;         // capacity x kTallyFields
  Matrix<Id> queued_anchors;      // queue x (neighbours + 1), ended by -1 if short
  Matrix<double> queued_weights;  // the same shape
  Vector<Id> queued_classes;
  Vector<double> totals;  // kTotalFields

  enum TallyField : std::uint8_t { kMass, kUsage, kReach, kTallyFields };
  enum TotalField : std::uint8_t {
    kRevision,  // rises whenever the sums change
    kSeen,
    kAdded,
    kGrowth,
    kQueued,
    kQueuedLabels,
    kLabeled,
    kClasses,
    kTotalUsage,
    kDistance,
    kTotalFields
  };

  Index neighbors() const { return queued_anchors.cols() - 1; }
};

void learn(const Codebook& model, const CodebookOptions& options, const Rows& rows,
           const Vector<const Id>& codes, Team& team);

// The anchors' class scores F, from (A + smoothing (L + I / 100)) F = B. L is the Laplacian of G, scaled to a
// mean diagonal of 1.
Matrix<double> anchor_scores(const Codebook& model, double smoothing, Team& team);

Prediction probabilities(const Codebook& model, const Matrix<const double>& scores, const Rows& rows,
                         Team& team);

}  // namespace fewlabel::prototypes
