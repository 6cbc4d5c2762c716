// The E step, whatever gives the scores.
#pragma once

#include <functional>

#include "fewlabel/mixtures.hpp"

namespace fewlabel::mixtures {

// Writes the log joint densities of rows begin .. end - 1, one row after another.
using Scorer = std::function<void(Index begin, Index end, double* scores)>;

// Normalises each block of rows while its scores are still in cache.
Expectation expect(Index rows, Index components, const Scorer& score, const Supervision& supervision,
                   Team& team);

}  // namespace fewlabel::mixtures
