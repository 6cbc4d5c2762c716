#include "fewlabel/mixtures.hpp"

#include "convert.hpp"
#include "topics.hpp"

namespace fewlabel::bindings {

using namespace mixtures;

template <>
struct Fields<Supervision> {
  static auto of(auto& known) { return std::tie(known.codes, known.owners, known.unlabeled_weight); }
};

template <>
struct Fields<Expectation> {
  static auto of(auto& expectation) { return std::tie(expectation.masses, expectation.log_likelihood); }
};

template <>
struct Fields<Smoothing> {
  static auto of(auto& smoothing) { return std::tie(smoothing.of_word, smoothing.of_component); }
};

template <>
struct Fields<Multinomials> {
  static auto of(auto& model) {
    return std::tie(model.log_words, model.totals, model.sizes, model.log_prior);
  }
};

namespace {

using Values = Vector<const double>;
using Table = Matrix<const double>;

void bind_mixtures(py::module_& module) {
  module.def("expect_from_scores", [](const Table& scores, const Supervision& known, const Run& run) {
    return call(run, [&](Team& team) { return expect_from_scores(scores, known, team); });
  });
  module.def("expect_multinomials", [](const SparseMatrix& documents, const Table& log_words,
                                       const Values& log_weights, const Supervision& known, const Run& run) {
    return call(
        run, [&](Team& team) { return expect_multinomials(documents, log_words, log_weights, known, team); });
  });
  module.def("maximize_multinomials", [](const SparseMatrix& postings, const Values& lengths,
                                         const Table& masses, const Smoothing& smoothing, const Run& run) {
    return call(
        run, [&](Team& team) { return maximize_multinomials(postings, lengths, masses, smoothing, team); });
  });
  module.def("score_left_out", [](const SparseMatrix& documents, const Table& masses,
                                  const Multinomials& model, const Smoothing& smoothing, const Run& run) {
    return call(run, [&](Team& team) { return score_left_out(documents, masses, model, smoothing, team); });
  });
}

const Topic kTopic(bind_mixtures);

}  // namespace
}  // namespace fewlabel::bindings
