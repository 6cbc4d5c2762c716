// One run of the competition.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "fewlabel/particles.hpp"
#include "fewlabel/random.hpp"
#include "particles/ground.hpp"
#include "particles/links.hpp"

namespace fewlabel::particles {

// Particles move in batches. All of a batch first pick a neighbour, in passes that overlap their cache misses
// and hardly branch; then they visit their picks one after another.
class Walk {
 public:
  static constexpr Index kBatch = 256;

  struct Particle {
    Id node;
    Id team;
    Cell strength;
  };

  // `codes` follow the graph's numbering, and all else that of `links`, which must outlive the walk.
  Walk(const Links& links, const Vector<const Id>& codes, Index classes, const WalkOptions& options,
       Random random);

  // Moves the next batch, which never runs past the end of a sweep, and returns its size.
  Index advance();

  // Draws the next node of `count` <= kBatch particles from `first` on, or -1 where there is no neighbour.
  const std::array<Id, kBatch>& pick(Index first, Index count);

  Id original(Index node) const { return links_.originals[node]; }
  const Ground& ground() const { return ground_; }
  const std::vector<Particle>& particles() const { return particles_; }

 private:
  // Where a node's neighbours are. Its links to team-mates are never stored: they are its class's list.
  struct Place {
    Index first_slot;
    Id degree;
    Id home;  // its entry in homes_; 0 if it has no label
  };

  struct Home {
    Id code = 0;
    Id first_mate = 0;  // its class's list in mates_, which includes itself
    Id mate_count = 0;
    Id rank = 0;
    std::uint32_t mate_cut = 0;  // 2^32 times the chance that a proposal is a team-mate

    // The entry of its team-mate `number`, skipping its own.
    Id mate(Id number) const { return first_mate + number + static_cast<Id>(number >= rank); }
  };

  // A pick in progress.
  struct Pick {
    const Link* slots;
    const Home* home;
    const Link* proposal;
    Id degree;
    Id team;
    float bar;  // what a neighbour's appeal must exceed a uniform share of; negative for a random move
    std::uint32_t end_bits;
  };

  void propose(Pick& pick, Random& random) const;
  Id scan(const Pick& pick);
  void visit(Particle& particle, Id node);
  void announce(Id node, Id team, Cell distance);

  const Links& links_;
  std::uint64_t greedy_cut_;
  double bite_;  // delta_v / (classes - 1), in steps for each unit of strength
  Random random_;

  Ground ground_;
  Vector<Place> places_;
  std::vector<Home> homes_;
  std::vector<Link> mates_;
  // Each team's least distance among a node's stored neighbours, and among a class's labelled nodes. They
  // bound the appeal of any proposal, so that few are refused even far from the labels.
  Matrix<std::uint8_t> nearest_;
  Matrix<std::uint8_t> nearest_mate_;

  std::vector<Particle> particles_;
  Index next_ = 0;
  std::array<Pick, kBatch> picks_{};
  std::array<Id, kBatch> picked_{};
};

}  // namespace fewlabel::particles
