#include "particles/walk.hpp"

#include <algorithm>
#include <numeric>

namespace fewlabel::particles {
namespace {

constexpr Index kTries = 24;     // refused proposals before a pick weighs all neighbours
constexpr Index kMaxScan = 256;  // of more neighbours than this it weighs a sample, so no move is slow

constexpr std::array<float, kMaxHops + 1> kCloseness = [] {
  std::array<float, kMaxHops + 1> table{};
  for (Cell distance = 0; distance <= kMaxHops; ++distance) {
    table[distance] = 1 / static_cast<float>((1 + distance) * (1 + distance));
  }
  return table;
}();

// The greedy weight v / (1 + distance)^2.
float appeal(Cell cell) { return static_cast<float>(domination_of(cell)) * kCloseness[distance_of(cell)]; }

// Compacts `waiting` and returns its new size. This is a pass of its own because a store whose address hangs
// on a slow test holds up the loads behind it.
Index keep_open(std::array<Id, Walk::kBatch>& waiting, const std::array<bool, Walk::kBatch>& open,
                Index count) {
  Index kept = 0;
  for (Index at = 0; at < count; ++at) {
    waiting[kept] = waiting[at];
    kept += static_cast<Index>(open[at]);
  }
  return kept;
}

}  // namespace

Walk::Walk(const Links& links, const Vector<const Id>& codes, Index classes, const WalkOptions& options,
           Random random)
    : links_(links),
      greedy_cut_(static_cast<std::uint64_t>(options.p_greedy * 0x1p32)),
      bite_(options.delta_v / static_cast<double>((classes - 1) * kStep)),
      random_(random),
      ground_(links.nodes(), classes),
      places_(links.nodes()),
      homes_(1),
      nearest_(Matrix<std::uint8_t>::filled(links.nodes(), classes, kMaxHops)),
      nearest_mate_(Matrix<std::uint8_t>::filled(classes + 1, classes, kMaxHops)) {
  std::vector<Id> starts(classes + 1);
  for (const Id code : codes) starts[code + 1] += code >= 0 ? 1 : 0;
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  mates_.resize(starts.back() + 1);
  homes_[0].code = static_cast<Id>(classes);  // a row of nearest_mate_ that stays far

  std::vector<Id> placed(classes);
  for (Id node = 0; node < links.nodes(); ++node) {
    const Index first = links.starts[node];
    const auto degree = static_cast<Id>(links.starts[node + 1] - first);
    const Id code = codes[links.originals[node]];
    places_[node] = {
        .first_slot = first, .degree = degree, .home = code < 0 ? 0 : static_cast<Id>(homes_.size())};
    if (code < 0) continue;
    const Id mate_count = starts[code + 1] - starts[code] - 1;
    // Without a cap, particles would stay inside a large team's clique.
    const double breadth = links.breadths[node];
    const double pull = std::min<double>(mate_count, std::max(breadth, 1.0));
    const double share = pull > 0 ? pull / (pull + breadth) : 0;
    homes_.push_back({.code = code,
                      .first_mate = starts[code],
                      .mate_count = mate_count,
                      .rank = placed[code],
                      .mate_cut = static_cast<std::uint32_t>(share * UINT32_MAX)});
    mates_[starts[code] + placed[code]++] = Link::to(node);
    particles_.push_back({.node = node, .team = code, .strength = ground_.total()});
    ground_.settle(node, code);
    announce(node, code, 0);
  }
}

Index Walk::advance() {
  const auto all = static_cast<Index>(particles_.size());
  const Index count = std::min(kBatch, all - next_);
  pick(next_, count);
  for (Index i = 0; i < count; ++i) {
    if (picked_[i] >= 0) visit(particles_[next_ + i], picked_[i]);
  }
  next_ = next_ + count < all ? next_ + count : 0;
  return count;
}

// Rejection sampling: propose a neighbour in proportion to its link's weight, and accept it in proportion to
// its appeal. A random move accepts its first proposal.
const std::array<Id, Walk::kBatch>& Walk::pick(Index first, Index count) {
  const Particle* const batch = particles_.data() + first;
  for (Index i = 0; i < count; ++i) {
    __builtin_prefetch(&places_[batch[i].node]);
    __builtin_prefetch(&nearest_(batch[i].node, batch[i].team));
    __builtin_prefetch(&ground_(batch[i].node, batch[i].team));
  }
  for (Index i = 0; i < count; ++i) __builtin_prefetch(&homes_[places_[batch[i].node].home]);
  Random random = random_;  // a copy can stay in a register
  std::array<Id, kBatch> waiting;
  std::array<bool, kBatch> open;
  for (Index i = 0; i < count; ++i) {
    const auto [node, team, strength] = batch[i];
    const Place& place = places_[node];
    const Home& home = homes_[place.home];
    const float best = kCloseness[std::min(nearest_(node, team), nearest_mate_(home.code, team))];
    const std::array<float, 2> bars{-1, best * kWhole};
    Pick& pick = picks_[i];
    pick.slots = links_.slots.data() + place.first_slot;
    pick.home = &home;
    pick.degree = place.degree;
    pick.team = team;
    pick.bar = bars[(random.bits() >> 32U) < greedy_cut_ ? 1 : 0];
    picked_[i] = -1;
    waiting[i] = static_cast<Id>(i);
    open[i] = place.degree > 0 || home.mate_cut > 0;
  }
  Index left = keep_open(waiting, open, count);
  for (Index tries = 0; left > 0 && tries < kTries; ++tries) {
    for (Index at = 0; at < left; ++at) {
      Pick& pick = picks_[waiting[at]];
      propose(pick, random);
      __builtin_prefetch(pick.proposal);
      __builtin_prefetch(&pick.proposal->cut);  // which may lie on the next line
    }
    for (Index at = 0; at < left; ++at) {
      const Pick& pick = picks_[waiting[at]];
      const Id node = picked_[waiting[at]] = pick.proposal->end(pick.end_bits);
      __builtin_prefetch(&ground_(node, pick.team));
    }
    for (Index at = 0; at < left; ++at) {
      const Id i = waiting[at];
      const float level = static_cast<float>(static_cast<Id>(random.bits() >> 40U) + 1) * 0x1p-24F;
      open[at] = appeal(ground_(picked_[i], picks_[i].team)) <= level * picks_[i].bar;
    }
    left = keep_open(waiting, open, left);
  }
  random_ = random;
  for (Index at = 0; at < left; ++at) picked_[waiting[at]] = scan(picks_[waiting[at]]);
  return picked_;
}

inline void Walk::propose(Pick& pick, Random& random) const {
  const Home& home = *pick.home;
  const std::uint64_t bits = random.bits();
  const std::uint64_t high = bits >> 32U;
  // The product's upper half picks the slot, and its lower half is uniform enough to pick the slot's end.
  const std::uint64_t spot = high * static_cast<std::uint64_t>(pick.degree);
  const auto mate = static_cast<Id>(high * static_cast<std::uint64_t>(home.mate_count) >> 32U);
  const std::array<const Link*, 2> choices{pick.slots + (spot >> 32U), mates_.data() + home.mate(mate)};
  // With the lowest bit cleared, the largest cut always gives a team-mate.
  pick.proposal = choices[(static_cast<std::uint32_t>(bits) & ~1U) < home.mate_cut ? 1 : 0];
  pick.end_bits = static_cast<std::uint32_t>(spot);
}

// A roulette over all neighbours. If none has any appeal, the move is a random one.
Id Walk::scan(const Pick& pick) {
  std::array<Id, 2 * kMaxScan> nodes;
  std::array<float, 2 * kMaxScan> sums;
  Index count = 0;
  float total = 0;
  const auto add = [&](Id node, float weight) {
    total += weight * appeal(ground_(node, pick.team));
    nodes[count] = node;
    sums[count++] = total;
  };
  const auto draw = [&] {
    Pick trial = pick;
    propose(trial, random_);
    return trial.proposal->end(trial.end_bits);
  };
  const Home& home = *pick.home;
  if (Index{pick.degree} + home.mate_count > kMaxScan) {
    while (count < kMaxScan) add(draw(), 1);
  } else {
    const float mate_share = static_cast<float>(home.mate_cut) * 0x1p-32F;
    const float slot_weight = (1 - mate_share) / static_cast<float>(std::max(pick.degree, 1));
    for (const Link* slot = pick.slots; slot < pick.slots + pick.degree; ++slot) {
      const float first = slot_weight * static_cast<float>(slot->share_of_first());
      add(slot->ends[0], first);
      add(slot->ends[1], slot_weight - first);
    }
    for (Id mate = 0; mate < home.mate_count; ++mate) {
      add(mates_[home.mate(mate)].ends[0], mate_share / static_cast<float>(home.mate_count));
    }
  }
  if (!(total > 0)) return draw();
  const double level = random_.uniform() * total;
  return nodes[std::upper_bound(sums.begin(), sums.begin() + count - 1, level) - sums.begin()];
}

inline void Walk::visit(Particle& particle, Id node) {
  const Cell distance = distance_of(ground_(particle.node, particle.team)) + 1;
  const bool shorter = distance < distance_of(ground_(node, particle.team));
  // Rounding up lets the weakest particle among the most classes still gain ground.
  const auto steps = static_cast<Index>((bite_ * particle.strength) + 0.999);
  const auto [held, leads] =
      ground_.contest(node, particle.team, static_cast<Cell>(std::min<Index>(steps * kStep, kWhole)));
  if (shorter) {
    ground_.set_distance(node, particle.team, distance);
    announce(node, particle.team, distance);
  }
  particle.strength = held;
  const std::array<Id, 2> ends{particle.node, node};  // without the lead, a shock sends it back
  particle.node = ends[leads ? 1 : 0];
}

// Tells a node's neighbours of its new distance.
void Walk::announce(Id node, Id team, Cell distance) {
  const auto lower = [distance](std::uint8_t& least) { least = std::min<Cell>(least, distance); };
  const Place& place = places_[node];
  const Id* const neighbors = links_.neighbors.data() + place.first_slot;
  std::uint8_t* const column = &nearest_(0, team);
  const Index stride = nearest_.cols();
  for (Index at = 0, degree = place.degree; at < degree; ++at) lower(column[neighbors[at] * stride]);
  if (place.home > 0) lower(nearest_mate_(homes_[place.home].code, team));
}

}  // namespace fewlabel::particles
