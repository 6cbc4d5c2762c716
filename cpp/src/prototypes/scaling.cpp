// A column's spread is sum d^2 / sum |d| over its deviations d from the running mean. That is 1.25 standard
// deviations for a Gaussian; but for a column that is rarely non-zero, such as a pixel near the border, it is
// about half of the non-zero size however rare that is. So it tells a column's unit even when its variance
// does not.
#include "prototypes/scaling.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "fewlabel/random.hpp"
#include "prototypes/space.hpp"

namespace fewlabel::prototypes {
namespace {

constexpr Index kAlwaysSampled = 1024;
constexpr std::uint64_t kLongestInterval = 1024;
constexpr double kLargestDeviation = 20;  // in spreads; an outlier counts as no more
constexpr double kOften = 0.2;  // a column varies often if its mean deviation is this share of its spread
// In such a column, a value this many spreads out is a fault or a sentinel, and counts as an ordinary one.
// Were it only clipped, each recurrence would widen the spread further.
constexpr double kWildDeviation = 60;
constexpr double kSettledRows = 64;  // before this, a spread is too rough to call a value wild
constexpr double kTiny = 1e-290;

std::uint64_t next_row(const Store& store) { return stored_count(store.totals[Store::kRows]) + 1; }

// 0 if the columns seem to share a unit, 1 if they clearly do not.
double evidence_of_mixed_units(const Store& store, double widest) {
  const double count = store.totals[Store::kSampled];
  std::vector<double> spreads{widest};
  double off_centre = 0;
  double varying = 0;
  for (Index f = 0; f < store.width(); ++f) {
    const double spread = store.columns(Store::kSpread, f);
    if (spread <= kTiny) continue;
    varying += 1;
    off_centre += std::min(std::abs(store.columns(Store::kMean, f)) / spread, 1.0);
    // A column that seldom varies says little about its unit.
    if (store.columns(Store::kDeviations, f) / count >= kOften * spread) spreads.push_back(spread);
  }
  // Images have some faint pixels too, so the narrowest sixth must be far narrower to count.
  const auto sixth = spreads.begin() + ((std::ssize(spreads) - 2) / 6);
  std::ranges::nth_element(spreads, sixth);
  const double narrow = std::min(*sixth, 20 * std::ranges::min(spreads));
  // Centred columns, such as principal components, have been prepared, and their spreads are meant.
  const bool centred = off_centre / varying < 1.5 / std::sqrt(count) + 0.05;
  const double tolerated = centred ? 25 : 3;
  return std::clamp(std::log2(widest / narrow / tolerated), 0.0, 1.0);
}

// For each column, a weight that grows with the share of its variance that the classes explain. The weights
// are nearly equal while labels are few, and never so small that a column is lost.
std::vector<double> relevances(const Store& store) {
  std::vector<double> weights(store.width());
  double sum = 0;
  for (Index f = 0; f < store.width(); ++f) {
    const double overall = store.columns(Store::kOverall, f);
    const double left = overall > kTiny ? std::min(store.columns(Store::kWithin, f) / overall, 1.0) : 1;
    sum += weights[f] = 1 - (left * left);
  }
  const double floor =
      (0.25 * sum / static_cast<double>(store.width())) + (2 / (store.totals[Store::kLabeled] + 1));
  for (double& weight : weights) weight = std::sqrt(weight + floor);
  return weights;
}

}  // namespace

bool samples_next_row(const Store& store) {
  const std::uint64_t row = next_row(store);
  return row <= kAlwaysSampled || mix_bits(row) % 8 == 0 || store.totals[Store::kVaries] == 0;
}

void add_to_statistics(const Store& store, const double* row) {
  double* const means = store.columns.row(Store::kMean);
  double* const deviations = store.columns.row(Store::kDeviations);
  double* const spreads = store.columns.row(Store::kSpread);
  const Index width = store.width();
  const double count = store.totals[Store::kSampled] += 1;
  if (count == 1) {
    std::copy_n(row, width, means);
    return;
  }
  const double share = 1 / count;
#pragma omp simd
  for (Index f = 0; f < width; ++f) {
    const double spread = spreads[f];
    const double deviation = row[f] - means[f];
    const double limit = (kLargestDeviation * spread) + (spread > 0 ? 0 : 1e300);
    const double clipped = std::abs(deviation) < limit ? std::abs(deviation) : limit;
    const bool often = count > kSettledRows && deviations[f] * share > kOften * spread;
    const double size = often && std::abs(deviation) > kWildDeviation * spread ? 2 * spread : clipped;
    means[f] += share * std::copysign(size, deviation);
    deviations[f] += size;
    spreads[f] = spread + (size / (deviations[f] + kTiny) * (size - spread));
  }
}

bool samples_label(const Store& store, Id code) {
  return code >= 0 && code < store.centers.rows() &&
         (store.totals[Store::kLabeled] < kAlwaysSampled || samples_next_row(store));
}

void add_to_class(const Store& store, const double* row, Id code) {
  const Index width = store.width();
  double* const center = store.centers.row(code);
  const double count = center[width] += 1;
  const double* const means = store.columns.row(Store::kMean);
  const double* const spreads = store.columns.row(Store::kSpread);
  double* const within = store.columns.row(Store::kWithin);
  double* const overall = store.columns.row(Store::kOverall);
  // A class's first row has no centre to be compared with, and later ones have a noisy one.
  const double counts = count > 1 ? 1 : 0;
  const double correction = std::sqrt((count - 1) / count);
  const double share = 1 / count;
  store.totals[Store::kLabeled] += counts;
#pragma omp simd
  for (Index f = 0; f < width; ++f) {
    const double limit = kLargestDeviation * spreads[f];
    const double deviation = row[f] - means[f];
    const double size = std::abs(deviation) < limit ? std::abs(deviation) : limit;
    const double offset = means[f] + std::copysign(size, deviation) - center[f];
    overall[f] += counts * size;
    within[f] += correction * std::abs(offset);
    center[f] += share * offset;
  }
}

bool rescales_at_next_row(const Store& store) {
  const std::uint64_t row = next_row(store);
  const std::uint64_t interval = std::clamp<std::uint64_t>(std::bit_floor(row) / 8, 1, kLongestInterval);
  return (row & (interval - 1)) == 0 || store.totals[Store::kVaries] == 0;
}

void rescale(const Store& store, Index size) {
  const Index width = store.width();
  const double* const spreads = store.columns.row(Store::kSpread);
  const double widest = *std::max_element(spreads, spreads + width);
  std::vector<double> scales(width, 1);
  if (widest > kTiny) {
    store.totals[Store::kVaries] = 1;
    const double power = store.geometry == Geometry::kAdaptive       ? evidence_of_mixed_units(store, widest)
                         : store.geometry == Geometry::kStandardized ? 1
                                                                     : 0;
    const std::vector<double> weights = power > 0 ? relevances(store) : std::vector<double>(width, 1);
    double variance = 0;
    for (Index f = 0; f < width; ++f) {
      const double usual = store.columns(Store::kDeviations, f) / store.totals[Store::kSampled];
      // About the standard deviation, but no less than a quarter of the spread.
      const double unit = spreads[f] * std::max(std::sqrt(usual / (spreads[f] + kTiny)), 0.25);
      const double ratio = weights[f] * (spreads[f] > kTiny ? std::min(widest / unit, 1e100) : 1);
      scales[f] = (power == 1 ? ratio : std::pow(ratio, power)) / widest;
      variance += (scales[f] * spreads[f]) * (scales[f] * store.columns(Store::kDeviations, f));
    }
    const double norm = std::sqrt(store.totals[Store::kSampled] / variance);
    for (double& scale : scales) scale *= norm;
  }

  std::vector<float> factors(width);
  std::vector<float> shifts(width);
  const auto bounded = [](double value) {
    return static_cast<float>(std::clamp<double>(value, -kLargestCoordinate, kLargestCoordinate));
  };
  for (Index f = 0; f < width; ++f) {
    double& origin = store.columns(Store::kOrigin, f);
    double& scale = store.columns(Store::kScale, f);
    factors[f] = scale > 0 ? bounded(scales[f] / scale) : 0;
    shifts[f] = bounded((origin - store.columns(Store::kMean, f)) * scales[f]);
    origin = store.columns(Store::kMean, f);
    scale = scales[f];
  }
  for (Index j = 0; j < size; ++j) {
    float* const point = store.coordinates.row(j);
    for (Index f = 0; f < width; ++f) {
      const float moved = (point[f] * factors[f]) + shifts[f];
      point[f] = std::copysign(std::abs(moved) < kLargestCoordinate ? moved : kLargestCoordinate, moved);
    }
  }
}

}  // namespace fewlabel::prototypes
