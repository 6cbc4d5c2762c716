// Limited-memory BFGS.
#pragma once

#include <functional>
#include <vector>

#include "fewlabel/arrays.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel::proportions {

struct Iterate {
  std::vector<double> position;
  std::vector<double> gradient;
  double value = 0;
};

// Sets the value and the gradient at the position.
using Objective = std::function<void(Iterate&)>;

struct Minimum {
  Iterate best;
  Index iterations = 0;
  bool converged = false;
};

// Stops once an iteration gains less than `tolerance` times max(|value|, 1), or rounding hides the gain.
Minimum minimize(const Objective& objective, std::vector<double> start, double tolerance,
                 Index max_iterations, Team& team);

}  // namespace fewlabel::proportions
