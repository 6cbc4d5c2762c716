#include "proportions/design.hpp"

#include <Eigen/Core>
#include <vector>

namespace fewlabel::proportions {
namespace {

constexpr Index kTileOutputs = 3;
constexpr Index kTileFeatures = 4;

// One block of factors and panels, and the sums that it adds to.
struct BlockProduct {
  const float* factors;
  const float* panels;  // at their first coordinate
  Index panel_count;
  Index depth;
  double* sums;

  template <Index kOutputs, Index kFeatures>
  void add_tile(Index output, Index feature) const {
    Simd<float> lanes[kOutputs][kFeatures] = {};
    const float* own = factors + (output * kBlock);
    const float* panel = panels + (feature * kPanelWidth);
    for (Index p = 0; p < panel_count; ++p, own += kPanelWidth, panel += panel_floats(depth)) {
      for (Index lane = 0; lane < kPanelWidth; lane += kLanes<float>) {
#pragma GCC unroll 4
        for (Index j = 0; j < kFeatures; ++j) {
          const Simd<float> values = load(panel + (j * kPanelWidth) + lane);
#pragma GCC unroll 4
          for (Index k = 0; k < kOutputs; ++k) lanes[k][j] += values * load(own + (k * kBlock) + lane);
        }
      }
    }
#pragma GCC unroll 4
    for (Index k = 0; k < kOutputs; ++k) {
#pragma GCC unroll 4
      for (Index j = 0; j < kFeatures; ++j)
        sums[((output + k) * depth) + feature + j] += sum_lanes<float>(lanes[k][j]);
    }
  }

  template <Index kFeatures>
  void add_strip(Index outputs, Index feature) const {
    Index output = 0;
    // Four outputs go as two and two, because a tile of one would wait on its own sums.
    for (; outputs - output >= kTileOutputs && outputs - output != 4; output += kTileOutputs)
      add_tile<kTileOutputs, kFeatures>(output, feature);
    for (; outputs - output >= 2; output += 2) add_tile<2, kFeatures>(output, feature);
    if (output < outputs) add_tile<1, kFeatures>(output, feature);
  }

  void add(Index outputs) const {
    Index feature = 0;
    for (; feature + kTileFeatures <= depth; feature += kTileFeatures)
      add_strip<kTileFeatures>(outputs, feature);
    for (; feature < depth; ++feature) add_strip<1>(outputs, feature);
  }
};

}  // namespace

void validate(const Design& design) {
  require(design.rows() > 0 && design.cols() % kPanelWidth == 0 && depth_of(design) > 0,
          "the design must be panels of at least one feature");
}

void Bags::validate(Index limit) const {
  require(groups() > 0 && classes() > 0 && starts.size() == groups() + 1 && variances.rows() == groups() &&
              variances.cols() == classes(),
          "starts, counts and variances must describe the same groups");
  require(mixed >= 0 && mixed <= groups(), "there are more bags than groups");
  require(starts[0] == 0 && rows() <= limit &&
              std::adjacent_find(starts.begin(), starts.end(), std::greater_equal<>()) == starts.end(),
          "starts must rise from 0, within the rows");
}

void exponentiate(float* values, Index count) {
  using Lanes = Eigen::Array<float, kPanelWidth, 1>;
  for (Index i = 0; i < count; i += kPanelWidth) {
    Eigen::Map<Lanes> lanes(values + i);
    lanes = lanes.max(-30.0F).exp();
  }
}

void score_rows(const Design& design, const Matrix<const float>& weights, Index begin, Index end, float* out,
                Index stride) {
  // One panel at a time, which then stays in the nearest cache for all the classes.
  for (Index row = begin; row < end; row += kPanelWidth) {
    multiply_panels(weights.data(), weights.rows(), weights.cols(), design.row(row / kPanelWidth), 1,
                    out + row - begin, stride);
  }
}

Matrix<double> weighted_sums(const Design& design, Index outputs, const FactorSource& source, Team& team) {
  const Index depth = depth_of(design);
  const Index slots = slots_of(design);
  // Each range has sums of its own, so there are fewer ranges where the sums are large.
  const Index most_ranges = std::clamp<Index>((Index{1} << 22U) / (outputs * depth), 4, 64);
  const Index grain = std::max(round_up(divide_up(slots, most_ranges), kBlock), 2 * kBlock);
  std::vector<Matrix<double>> partial(divide_up(slots, grain));
  team.parallel_for(slots, grain, [&](Index first, Index last) {
    const auto sums = partial[first / grain] = Matrix<double>::filled(outputs, depth, 0);
    const Matrix<float> factors(outputs, kBlock);
    for (Index begin = first; begin < last; begin += kBlock) {
      const Index end = std::min(begin + kBlock, last);
      source(begin, end, factors);
      BlockProduct{.factors = factors.data(),
                   .panels = design.row(begin / kPanelWidth) + kPanelWidth,
                   .panel_count = (end - begin) / kPanelWidth,
                   .depth = depth,
                   .sums = sums.data()}
          .add(outputs);
      team.checkpoint();
    }
  });
  double* const total = partial[0].data();
  for (std::size_t range = 1; range < partial.size(); ++range)
    std::transform(total, total + (outputs * depth), partial[range].data(), total, std::plus<>());
  return partial[0];
}

Matrix<float> map_rows(const Matrix<const float>& matrix, const Vector<const Id>& rows,
                       const Matrix<const float>& landmarks, const Matrix<const float>& transform,
                       Team& team) {
  const Index width = matrix.cols();
  const bool linear = landmarks.rows() == 0;
  const Index inputs = (linear ? width : landmarks.rows()) + 1;
  require_ids(rows, 0, matrix.rows(), "a row lies outside the matrix");
  require(landmarks.cols() == width && transform.cols() == inputs && transform.rows() > 0,
          "the rows, the landmarks and the transform do not fit together");
  // -|x - l|^2 = [2 l, -|l|^2] . [x, 1] - |x|^2, where the last term is the panel's bias.
  const Matrix<float> extended(landmarks.rows(), width + 1);
  for (Index j = 0; j < landmarks.rows(); ++j) {
    for (Index t = 0; t < width; ++t) extended(j, t) = 2 * landmarks(j, t);
    extended(j, width) = -squared_norm(landmarks.row(j), width);
  }
  const Matrix<float> design(divide_up(rows.size(), kPanelWidth), panel_floats(transform.rows()));
  const auto map_panels = [&](Index begin, Index end) {
    const Matrix<float> given = make_panels(1, width + 1);
    const Matrix<float> kernel = linear ? given : make_panels(1, inputs);
    std::fill_n(given.data() + panel_floats(width), kPanelWidth, 1.0F);
    std::fill_n(kernel.data() + panel_floats(inputs - 1), kPanelWidth, 1.0F);
    for (Index p = begin; p < end; ++p) {
      for (Index slot = 0; slot < kPanelWidth; ++slot) {
        // Spare slots repeat the last row.
        const float* const x = matrix.row(rows[std::min((p * kPanelWidth) + slot, rows.size() - 1)]);
        given(0, slot) = linear ? 0 : -squared_norm(x, width);
        for (Index t = 0; t < width; ++t) given(0, ((t + 1) * kPanelWidth) + slot) = x[t];
      }
      if (!linear) {
        float* const values = kernel.data() + kPanelWidth;
        multiply_panels(extended.data(), extended.rows(), width + 1, given.data(), 1, values, kPanelWidth);
        for (Index i = 0; i < extended.rows() * kPanelWidth; ++i) values[i] = std::min(values[i], 0.0F);
        exponentiate(values, extended.rows() * kPanelWidth);
      }
      std::fill_n(design.row(p), kPanelWidth, 0.0F);
      multiply_panels(transform.data(), transform.rows(), inputs, kernel.data(), 1,
                      design.row(p) + kPanelWidth, kPanelWidth);
      team.checkpoint();
    }
  };
  team.parallel_for(design.rows(), kBlock / kPanelWidth, map_panels, "Computing features");
  return design;
}

Matrix<float> group_means(const Design& design, const Bags& bags, Team& team) {
  validate(design);
  bags.validate(slots_of(design));
  const Matrix<float> means(bags.groups(), depth_of(design));
  team.parallel_for(bags.groups(), group_grain(bags), [&](Index begin, Index end) {
    for (Index group = begin; group < end; ++group) {
      std::vector<double> sums(means.cols());
      for (Index row = bags.starts[group]; row < bags.starts[group + 1]; ++row) {
        const float* const slot = panel_slot(design, row);
        for (Index j = 0; j < means.cols(); ++j) sums[j] += slot[(j + 1) * kPanelWidth];
        if (row % kBlock == 0) team.checkpoint();
      }
      for (Index j = 0; j < means.cols(); ++j) means(group, j) = sums[j] / bags.size(group);
    }
  });
  return means;
}

Matrix<double> weighted_gram(const Design& design, const Vector<const float>& row_weights, Team& team) {
  validate(design);
  require(row_weights.size() <= slots_of(design), "there are more weights than rows");
  const auto weigh = [&](Index begin, Index end, const Matrix<float>& factors) {
    for (Index row = begin; row < end; ++row) {
      const float weight = row < row_weights.size() ? row_weights[row] : 0;
      const float* const slot = panel_slot(design, row);
      for (Index j = 0; j < factors.rows(); ++j)
        factors(j, row - begin) = weight * slot[(j + 1) * kPanelWidth];
    }
  };
  return weighted_sums(design, depth_of(design), weigh, team);
}

}  // namespace fewlabel::proportions
