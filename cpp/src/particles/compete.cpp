#include <algorithm>
#include <atomic>
#include <cmath>
#include <thread>

#include "fewlabel/particles.hpp"
#include "particles/walk.hpp"

namespace fewlabel::particles {
namespace {

// A run's result is the mean of this many states, spread over the last half of `moves_per_node`.
constexpr Index kSnapshots = 8;
constexpr Index kSweepsPerCheck = 10;
// The stable rule gives up after this many times its patience.
constexpr Index kMaxPatiences = 50;
constexpr Index kMovesPerCheckpoint = 4096;
constexpr Index kMaxMovesPerNode = 10'000'000;  // keeps every count of moves within 64 bits

void check_walk(const SparseMatrix& graph, const Matrix<const Id>& codes, Index classes,
                const WalkOptions& options) {
  require(classes >= 2 && classes <= kMaxTeams, "the number of classes must lie in 2 .. 4096");
  require(codes.cols() == graph.rows(), "codes must have an entry for each node");
  require_ids(codes.items(), -1, classes, "a code lies outside the classes");
  for (Index run = 0; run < codes.rows(); ++run) {
    require(std::any_of(codes.row(run), codes.row(run) + codes.cols(), [](Id code) { return code >= 0; }),
            "every run needs a labelled node");
  }
  require(options.p_greedy >= 0 && options.p_greedy <= 1, "p_greedy must lie in [0, 1]");
  require(options.delta_v > 0 && options.delta_v <= 1, "delta_v must lie in (0, 1]");
  require(options.moves_per_node >= 1 && options.moves_per_node <= kMaxMovesPerNode,
          "moves_per_node must lie in 1 .. 10,000,000");
}

// Counts the moves of all runs, for the progress bar, and lets them be interrupted.
class Progress {
 public:
  Progress(Team& team, double expected_moves) : team_(team), expected_moves_(expected_moves) {}

  void add(Index moves) {
    const auto done = static_cast<double>(moves_ += moves);
    if (std::this_thread::get_id() == owner_) team_.report("Competing", done / expected_moves_);
    team_.checkpoint();
  }

 private:
  Team& team_;
  double expected_moves_;
  std::atomic<Index> moves_{0};
  std::thread::id owner_ = std::this_thread::get_id();
};

// A walk under a stopping rule.
class Match {
 public:
  Match(Walk& walk, Progress& progress) : walk_(walk), progress_(progress) {}

  void play_until(Index moves) {
    while (moves_ < moves) {
      moves_ += walk_.advance();
      if (moves_ - reported_ < kMovesPerCheckpoint) continue;
      progress_.add(moves_ - reported_);
      reported_ = moves_;
    }
  }

  void play_until_stable(Index patience) {
    const Index interval = kSweepsPerCheck * static_cast<Index>(walk_.particles().size());
    Index record = 0;
    for (Index record_at = 0; moves_ - record_at <= patience && moves_ < kMaxPatiences * patience;) {
      play_until(moves_ + interval);
      if (walk_.ground().top_total() <= record) continue;
      record = walk_.ground().top_total();
      record_at = moves_;
    }
  }

  // Plays on for `span` moves, and writes the mean domination over them in the graph's numbering.
  void average_over(Index span, float* result) {
    const Ground& ground = walk_.ground();
    const Index classes = ground.classes();
    const auto mean = Matrix<float>::filled(ground.nodes(), classes, 0);
    // A power of two scales without rounding, so fused and plain arithmetic agree.
    constexpr float kScale = 0x1p-31F / kSnapshots;
    const Index start = moves_;
    for (Index snapshot = 1; snapshot <= kSnapshots; ++snapshot) {
      play_until(start + (span * snapshot / kSnapshots));
      for (Index node = 0; node < ground.nodes(); ++node) {
        for (Index code = 0; code < classes; ++code) {
          mean(node, code) += kScale * static_cast<float>(domination_of(ground(node, code)));
        }
      }
      progress_.add(0);
    }
    const float to_shares = 0x1p31F / static_cast<float>(ground.total());
    for (Index node = 0; node < ground.nodes(); ++node) {
      const float factor = ground.untouched(node) ? 0 : to_shares;
      float* const row = result + (walk_.original(node) * classes);
      for (Index code = 0; code < classes; ++code) row[code] = factor * mean(node, code);
    }
  }

  Index moves() const { return moves_; }

 private:
  Walk& walk_;
  Progress& progress_;
  Index moves_ = 0;
  Index reported_ = 0;
};

}  // namespace

Territories compete(const SparseMatrix& graph, const Matrix<const Id>& codes, Index classes,
                    const WalkOptions& options, Team& team) {
  check_walk(graph, codes, classes, options);
  const Links links = build_links(graph, team);
  const Index nodes = links.nodes();
  const Index budget = options.moves_per_node * nodes;
  Territories result{.domination = Matrix<float>(codes.rows() * nodes, classes),
                     .moves = Vector<Index>(codes.rows())};
  // The stable rule typically takes three times its patience.
  Progress progress(team, static_cast<double>(budget) * codes.rows() * (options.until_stable ? 3 : 1));
  team.parallel_for(codes.rows(), 1, [&](Index run, Index /*end*/) {
    Walk walk(links, codes.items().slice(run * nodes, (run + 1) * nodes), classes, options,
              Random(options.seed, run));
    Match match(walk, progress);
    if (options.until_stable) {
      match.play_until_stable(budget);
    } else {
      match.play_until(budget - (budget / 2));
    }
    match.average_over(budget / 2, result.domination.row(run * nodes));
    result.moves[run] = match.moves();
  });
  return result;
}

WalkState inspect_walk(const SparseMatrix& graph, const Vector<const Id>& codes, Index classes,
                       const WalkOptions& options, Index sweeps, Index draws, Team& team) {
  check_walk(graph, {codes, 1, codes.size()}, classes, options);
  require(sweeps >= 0 && sweeps <= kMaxId && draws >= 0 && draws <= kMaxId, "sweeps or draws out of range");
  const Links links = build_links(graph, team);
  Walk walk(links, codes, classes, options, Random(options.seed, 0));
  const auto count = static_cast<Index>(walk.particles().size());
  Progress progress(team, static_cast<double>(sweeps * count));
  Match(walk, progress).play_until(sweeps * count);

  const Ground& ground = walk.ground();
  const auto total = static_cast<double>(ground.total());
  WalkState state{.domination = {ground.nodes(), classes},
                  .distances = {ground.nodes(), classes},
                  .teams = Vector<Id>(count),
                  .positions = Vector<Id>(count),
                  .strengths = Vector<double>(count),
                  .picks = {count, draws}};
  for (Index node = 0; node < ground.nodes(); ++node) {
    for (Index code = 0; code < classes; ++code) {
      state.domination(walk.original(node), code) = domination_of(ground(node, code)) / total;
      state.distances(walk.original(node), code) = distance_of(ground(node, code));
    }
  }
  for (Index i = 0; i < count; ++i) {
    state.teams[i] = walk.particles()[i].team;
    state.positions[i] = walk.original(walk.particles()[i].node);
    state.strengths[i] = walk.particles()[i].strength / total;
  }
  for (Index draw = 0; draw < draws; ++draw) {
    for (Index first = 0; first < count; first += Walk::kBatch) {
      const Index size = std::min(Walk::kBatch, count - first);
      const auto& picked = walk.pick(first, size);
      for (Index i = 0; i < size; ++i)
        state.picks(first + i, draw) = picked[i] < 0 ? -1 : walk.original(picked[i]);
      team.checkpoint();
    }
  }
  return state;
}

}  // namespace fewlabel::particles
