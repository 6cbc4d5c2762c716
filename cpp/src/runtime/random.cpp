#include "fewlabel/random.hpp"

#include <algorithm>

namespace fewlabel {

Vector<Id> Random::sample(Index count, Index limit) {
  Vector<Id> chosen(std::min(count, limit));
  // Selection sampling: take each number with probability (still needed) / (still to come).
  Index taken = 0;
  for (Index number = 0; taken < chosen.size(); ++number) {
    if (below(limit - number) < chosen.size() - taken) chosen[taken++] = static_cast<Id>(number);
  }
  return chosen;
}

}  // namespace fewlabel
