#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "fewlabel/lapsvm.hpp"
#include "fewlabel/random.hpp"

namespace fewlabel::lapsvm {
namespace {

constexpr Index kProposalsPerRow = 200;
constexpr Index kCheckEvery = 1 << 16;

// Draws the remaining rows without replacement, with weights exp(-energy): those whose exponential clocks,
// run at these rates, ring first.
void fill_up(const Vector<Id>& remaining, const Vector<const double>& energies,
             const std::vector<bool>& taken, Random& random, Team& team) {
  std::vector<std::pair<double, Id>> clocks;
  clocks.reserve(energies.size());
  for (Id row = 0; row < energies.size(); ++row) {
    if (!taken[row]) clocks.emplace_back(energies[row] + std::log(-std::log1p(-random.uniform())), row);
    if (row % kCheckEvery == 0) team.checkpoint();
  }
  std::partial_sort(clocks.begin(), clocks.begin() + remaining.size(), clocks.end());
  for (Index i = 0; i < remaining.size(); ++i) remaining[i] = clocks[i].second;
}

}  // namespace

ChainSample run_chain(const Vector<const double>& energies, Index count, Index burn_in, std::uint64_t seed,
                      Team& team) {
  const Index size = energies.size();
  require(size <= kMaxId && count >= 1 && count <= size, "the count must lie between 1 and the row count");
  require(burn_in >= 0 && burn_in <= kMaxId, "the burn-in must lie between 0 and 2^31 - 1");
  require(std::all_of(energies.begin(), energies.end(), [](double energy) { return std::isfinite(energy); }),
          "the energies must be finite");

  ChainSample sample{.rows = Vector<Id>(count)};
  std::vector<bool> taken(size);
  Random random(seed, 0);
  Index collected = 0;
  double current = energies[random.below(size)];
  const Index limit = burn_in + (kProposalsPerRow * count);
  for (; collected < count && sample.proposals < limit; ++sample.proposals) {
    if (sample.proposals % kCheckEvery == 0) team.checkpoint();
    const Index candidate = random.below(size);
    const double rise = energies[candidate] - current;
    if (rise > 0 && random.uniform() >= std::exp(-rise)) continue;
    current = energies[candidate];
    ++sample.accepted;
    if (sample.proposals < burn_in || taken[candidate]) continue;
    taken[candidate] = true;
    sample.rows[collected++] = static_cast<Id>(candidate);
  }
  sample.filled = count - collected;
  if (sample.filled > 0) fill_up(sample.rows.slice(collected, count), energies, taken, random, team);
  return sample;
}

}  // namespace fewlabel::lapsvm
