// The steps of EM for a mixture in which each component belongs to one class.
#pragma once

#include "fewlabel/arrays.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel::mixtures {

// What is known of the rows. A row counts once if it is labelled, and `unlabeled_weight` times if not.
struct Supervision {
  Vector<const Id> codes;   // each row's class, or -1
  Vector<const Id> owners;  // each component's class; there are at least two components
  double unlabeled_weight = 1;
};

struct Expectation {
  Matrix<double> masses;      // rows by components: the row's weight times its responsibilities
  double log_likelihood = 0;  // the weighted sum over the rows
};

// The E step from log joint densities, rows by components. A labelled row keeps to its class's components.
Expectation expect_from_scores(const Matrix<const double>& scores, const Supervision& supervision,
                               Team& team);

// Word w has the pseudo-count of_word[w] of_component[j] in component j.
struct Smoothing {
  Vector<const double> of_word;
  Vector<const double> of_component;
};

struct Multinomials {
  Matrix<const double> log_words;  // words by components
  Vector<const double> totals;     // of each component's smoothed counts
  Vector<const double> sizes;      // each component's mass
  double log_prior = 0;            // the sum of the pseudo-counts times `log_words`
};

// The E step on documents by words, whose scores are log_weights + documents log_words.
Expectation expect_multinomials(const SparseMatrix& documents, const Matrix<const double>& log_words,
                                const Vector<const double>& log_weights, const Supervision& supervision,
                                Team& team);

// The M step. `postings` is the transpose of the documents, and `lengths` holds their sums.
Multinomials maximize_multinomials(const SparseMatrix& postings, const Vector<const double>& lengths,
                                   const Matrix<const double>& masses, const Smoothing& smoothing,
                                   Team& team);

// The scores of some documents, each under `model` less the counts that its own `masses` put there.
Matrix<double> score_left_out(const SparseMatrix& documents, const Matrix<const double>& masses,
                              const Multinomials& model, const Smoothing& smoothing, Team& team);

}  // namespace fewlabel::mixtures
