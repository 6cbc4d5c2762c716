#include <Eigen/Core>
#include <cmath>
#include <numeric>

#include "fewlabel/mixtures.hpp"
#include "mixtures/expectation.hpp"
#include "mixtures/sparse_product.hpp"

namespace fewlabel::mixtures {
namespace {

using Values = Eigen::Map<Eigen::ArrayXd>;
using ConstValues = Eigen::Map<const Eigen::ArrayXd>;

ConstValues view(const Vector<const double>& values) { return {values.data(), values.size()}; }

// Eigen's sum starts at the first aligned item, so its rounding would depend on where the array lies.
double sum(const Vector<const double>& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

void check(const Smoothing& smoothing, Index words, Index components) {
  require(components >= 2, "there must be at least two components");
  require(smoothing.of_word.size() == words && smoothing.of_component.size() == components,
          "the smoothing must have an entry for each word and each component");
}

}  // namespace

Expectation expect_multinomials(const SparseMatrix& documents, const Matrix<const double>& log_words,
                                const Vector<const double>& log_weights, const Supervision& supervision,
                                Team& team) {
  documents.validate();
  const Index width = log_words.cols();
  require(log_words.rows() == documents.cols() && log_weights.size() == width,
          "log_words must have a row for each word and a column for each weight");
  const auto score = [&](Index begin, Index end, double* scores) {
    for (Index i = 0; i < end - begin; ++i) std::copy_n(log_weights.data(), width, scores + (i * width));
    add_product(documents, begin, end, log_words, scores);
  };
  return expect(documents.rows(), width, score, supervision, team);
}

Multinomials maximize_multinomials(const SparseMatrix& postings, const Vector<const double>& lengths,
                                   const Matrix<const double>& masses, const Smoothing& smoothing,
                                   Team& team) {
  postings.validate();
  const Index width = masses.cols();
  check(smoothing, postings.rows(), width);
  require(masses.rows() == postings.cols() && lengths.size() == masses.rows(),
          "there must be a length and a row of masses for each document");

  // The totals follow from the lengths, so each block of words is counted and finished in one pass.
  const auto sizes = Vector<double>::filled(width, 0);
  const Vector<double> totals(width);
  const double* const scales = smoothing.of_component.data();
  Values(totals.data(), width) = sum(smoothing.of_word) * view(smoothing.of_component);
  for (Index i = 0; i < masses.rows(); ++i) {
    const ConstValues row(masses.row(i), width);
    Values(sizes.data(), width) += row;
    Values(totals.data(), width) += lengths[i] * row;
  }
  const Eigen::ArrayXd log_totals = view(totals).log();

  constexpr Index kGrain = 128;
  const Matrix<double> log_words(postings.rows(), width);
  const Vector<double> parts(divide_up(postings.rows(), kGrain));
  team.parallel_for(postings.rows(), kGrain, [&](Index begin, Index end) {
    for (Index word = begin; word < end; ++word) {
      Values(log_words.row(word), width) = smoothing.of_word[word] * ConstValues(scales, width);
    }
    add_product(postings, begin, end, masses, log_words.row(begin));
    Values block(log_words.row(begin), (end - begin) * width);
    block = block.log();
    double log_prior = 0;
    for (Index word = begin; word < end; ++word) {
      Values row(log_words.row(word), width);
      row -= log_totals;
      log_prior += smoothing.of_word[word] * (row * ConstValues(scales, width)).sum();
    }
    parts[begin / kGrain] = log_prior;
  });
  return {.log_words = log_words, .totals = totals, .sizes = sizes, .log_prior = sum(parts)};
}

// s_j = log(1 + size_j - R_j) + sum_w x_w log(N_jw - R_j x_w) - |x| log(total_j - R_j |x|)
Matrix<double> score_left_out(const SparseMatrix& documents, const Matrix<const double>& masses,
                              const Multinomials& model, const Smoothing& smoothing, Team& team) {
  documents.validate();
  const Index width = masses.cols();
  check(smoothing, documents.cols(), width);
  require(masses.rows() == documents.rows(), "there must be a row of masses for each document");
  require(model.log_words.rows() == documents.cols() && model.log_words.cols() == width &&
              model.totals.size() == width && model.sizes.size() == width,
          "the model must match the words and the components");

  const double pseudo_total = sum(smoothing.of_word);
  const Matrix<double> scores(documents.rows(), width);
  team.parallel_for(documents.rows(), 16, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const auto words = documents.columns.slice(documents.starts[i], documents.starts[i + 1]);
      const auto counts = documents.values.slice(documents.starts[i], documents.starts[i + 1]);
      const double length = sum(counts);
      for (Index j = 0; j < width; ++j) {
        // Rounding must not take a count below its pseudo-count.
        const double own = masses(i, j);
        const double total = model.totals[j];
        const double scale = smoothing.of_component[j];
        double score = std::log1p(model.sizes[j] - own) +
                       (length * std::log(total / std::max(total - (own * length), pseudo_total * scale)));
        for (Index at = 0; at < words.size(); ++at) {
          double log_word = model.log_words(words[at], j);
          if (own > 0) {
            const double rest = std::exp(log_word) - (own * counts[at] / total);
            log_word = std::log(std::max(rest, smoothing.of_word[words[at]] * scale / total));
          }
          score += counts[at] * log_word;
        }
        scores(i, j) = score;
      }
    }
  });
  return scores;
}

}  // namespace fewlabel::mixtures
