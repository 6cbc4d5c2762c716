#include "fewlabel/mixtures.hpp"

#include "cases.hpp"

namespace fewlabel::micro {
namespace {

using namespace mixtures;

// The shape of 20 Newsgroups. Words are drawn evenly, which is harder on the cache than real text.
constexpr Index kDocuments = 11314;
constexpr Index kWords = 32430;

Workload e_step(Index components) {
  const SparseMatrix documents = uniform_sparse(kDocuments, kWords, 140);
  const Matrix<double> log_words = uniform_matrix<double>(kWords, components);
  const auto log_weights = Vector<double>::filled(components, 0);
  const Supervision supervision{.codes = Vector<Id>::filled(kDocuments, -1),
                                .owners = Vector<Id>::filled(components, 0)};
  return {2 * documents.values.size() * components, [=] {
            Team team;
            keep(expect_multinomials(documents, log_words, log_weights, supervision, team));
          }};
}

Workload m_step(Index components) {
  const SparseMatrix postings = uniform_sparse(kWords, kDocuments, 49);
  const auto lengths = Vector<double>::filled(kDocuments, 70);
  const Matrix<double> masses = uniform_matrix<double>(kDocuments, components);
  const Smoothing smoothing{.of_word = Vector<double>::filled(kWords, 0.3),
                            .of_component = Vector<double>::filled(components, 1)};
  return {2 * postings.values.size() * components, [=] {
            Team team;
            keep(maximize_multinomials(postings, lengths, masses, smoothing, team));
          }};
}

const Register kCases{
    {"mixtures/E step, 2 components", "FLOP", [] { return e_step(2); }},
    {"mixtures/E step, 20 components", "FLOP", [] { return e_step(20); }},
    {"mixtures/M step, 2 components", "FLOP", [] { return m_step(2); }},
    {"mixtures/M step, 20 components", "FLOP", [] { return m_step(20); }},
};

}  // namespace
}  // namespace fewlabel::micro
