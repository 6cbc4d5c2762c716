// Exact search: |x|^2 - 2 x.y + |y|^2 in single precision, less its largest possible rounding error, is a
// lower bound on each distance. Only the pairs that the bound cannot rule out are measured directly.
#include <array>
#include <numeric>
#include <vector>

#include "graph/nearest.hpp"
#include "graph/sketch.hpp"
#include "linalg/panels.hpp"
#include "linalg/selection.hpp"

namespace fewlabel {
namespace {

constexpr Index kMaxBlock = 512;

// Searches for one range of queries, packing the points a block at a time: the data is never copied whole.
template <class T>
class ExactRange {
 public:
  ExactRange(const DensePoints<T>& points, const DensePoints<T>& queries, const Projection& projection,
             Index count)
      : points_(points),
        queries_(queries),
        frame_(projection),
        squared_scale_(projection.scale * projection.scale),
        nearest_(queries.size(), Nearest(count)) {
    for (Index q = 0; q < queries.size(); ++q) {
      frame_.apply(row_of(queries, q), rows_.row(q));
      norms_[q] = shrink_ * squared_norm(rows_.row(q), width_);
    }
  }

  void search(const Neighbors& result, Index first_query, Team& team) {
    // Stepping through the blocks by the golden ratio tightens the limits early even on sorted data.
    const Index blocks = divide_up(points_.size(), block_);
    Index step = (blocks * 618 / 1000) + 1;
    while (std::gcd(step, blocks) != 1) ++step;
    for (Index visited = 0; visited < blocks; ++visited) {
      const Index first = visited * step % blocks * block_;
      scan_block(first, std::min(block_, points_.size() - first));
      team.checkpoint();
    }
    for (Index q = 0; q < queries_.size(); ++q) nearest_[q].finish(result, first_query + q);
  }

 private:
  void scan_block(Index first, Index size) {
    for (Index slot = 0; slot < size; ++slot) {
      frame_.apply(row_of(points_, first + slot), point_.data());
      pack(panels_, slot, point_.data(), -2, shrink_ * squared_norm(point_.data(), width_));
    }
    for (Index tile = 0; tile < queries_.size(); tile += kTileRows) {
      const Index count = std::min(kTileRows, queries_.size() - tile);
      multiply_panels(rows_.row(tile), count, width_, panels_.data(), divide_up(size, kPanelWidth),
                      bounds_.data(), block_);
      for (Index r = 0; r < count; ++r) measure(tile + r, bounds_.row(r), first, size);
    }
  }

  void measure(Index query, const float* bounds, Index first, Index size) {
    Nearest& nearest = nearest_[query];
    const auto current_limit = [&] {
      return float_above((nearest.limit() * squared_scale_) - norms_[query]);
    };
    float limit = current_limit();
    const Index found = positions_at_most(bounds, size, limit, hits_.data());
    for (Index h = 0; h < found; ++h) {
      if (bounds[hits_[h]] > limit) continue;
      const Index point = first + hits_[h];
      nearest.offer(true_distance(row_of(queries_, query), row_of(points_, point), width_),
                    static_cast<Id>(point));
      limit = current_limit();
    }
  }

  const DensePoints<T>& points_;
  const DensePoints<T>& queries_;
  Frame<T> frame_;
  double squared_scale_;
  std::vector<Nearest> nearest_;

  Index width_ = points_.dimensions();
  // Framing, the product, the norms and the direct sum together err by under (6 d + 64) 2^-24 (|x|^2 +
  // |y|^2).
  float shrink_ = 1 - (static_cast<float>((6 * width_) + 64) * 0x1p-24F);
  // A block of about 200 kB stays in the second-level cache.
  Index block_ = std::min(kMaxBlock, round_up(divide_up(50000, width_), kPanelWidth));

  Matrix<float> rows_{queries_.size(), width_};
  Vector<float> norms_{queries_.size()};
  Vector<float> point_{width_};
  Matrix<float> panels_ = make_panels(block_, width_);
  Matrix<float> bounds_{kTileRows, block_};
  std::array<Id, kMaxBlock> hits_{};
};

}  // namespace

template <class T>
Neighbors search_exact(const DensePoints<T>& points, const DensePoints<T>& queries, Index count, Team& team) {
  Neighbors result = start_search(points, queries, count);
  const Projection projection = fit_frame(points);
  // Long ranges spread the cost of packing; short ones keep every thread busy and very wide rows in bounds.
  const Index longest = std::clamp<Index>((Index{1} << 23U) / points.dimensions(), 1, 768);
  const Index grain = round_up(std::min(longest, std::max<Index>(96, queries.size() / 16)), kTileRows);
  const auto search = [&](Index begin, Index end) {
    const DensePoints<T> range{queries.matrix, queries.rows.slice(begin, end)};
    ExactRange<T>(points, range, projection, count).search(result, begin, team);
  };
  team.parallel_for(queries.size(), grain, search, kSearchStage);
  return result;
}

template Neighbors search_exact(const DensePoints<float>&, const DensePoints<float>&, Index, Team&);
template Neighbors search_exact(const DensePoints<double>&, const DensePoints<double>&, Index, Team&);

}  // namespace fewlabel
