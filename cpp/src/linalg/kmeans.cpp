#include "linalg/kmeans.hpp"

#include <algorithm>

#include "fewlabel/neighbors.hpp"
#include "linalg/grouping.hpp"
#include "linalg/panels.hpp"
#include "linalg/selection.hpp"

namespace fewlabel {

Matrix<float> gather_rows(const Matrix<const float>& rows, const Vector<const Id>& chosen) {
  Matrix<float> result(chosen.size(), rows.cols());
  for (Index i = 0; i < chosen.size(); ++i) std::copy_n(rows.row(chosen[i]), rows.cols(), result.row(i));
  return result;
}

Vector<Id> nearest_centroids(const Matrix<const float>& rows, const Matrix<const float>& centroids,
                             Team& team) {
  const Matrix<float> panels = pack_for_distance(centroids);
  Vector<Id> nearest(rows.rows());
  team.parallel_for(rows.rows(), 480, [&](Index begin, Index end) {
    const Matrix<float> scores(kTileRows, panels.rows() * kPanelWidth);
    for (Index first = begin; first < end; first += kTileRows) {
      const Index count = std::min(kTileRows, end - first);
      multiply_panels(rows.row(first), count, rows.cols(), panels.data(), panels.rows(), scores.data(),
                      scores.cols());
      for (Index r = 0; r < count; ++r) {
        nearest[first + r] = static_cast<Id>(position_of_minimum(scores.row(r), centroids.rows()));
      }
    }
  });
  return nearest;
}

Matrix<float> rough_centroids(const Matrix<const float>& rows, Index count, const Assign& assign,
                              Random& random, Team& team) {
  constexpr Index kSamplesPerCentroid = 24;
  constexpr int kIterations = 4;
  const Matrix<float> sample = gather_rows(rows, random.sample(kSamplesPerCentroid * count, rows.rows()));
  Matrix<float> centroids = gather_rows(sample, random.sample(count, sample.rows()));
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    const Groups cells = group_by(assign(sample, centroids), count);
    team.parallel_for(count, 64, [&](Index begin, Index end) {
      for (Index cell = begin; cell < end; ++cell) {
        const Index size = cells.starts[cell + 1] - cells.starts[cell];
        if (size == 0) continue;
        const float share = 1 / static_cast<float>(size);
        float* const centroid = centroids.row(cell);
        std::fill_n(centroid, rows.cols(), 0);
        for (Index at = cells.starts[cell]; at < cells.starts[cell + 1]; ++at) {
          const float* const member = sample.row(cells.members[at]);
          for (Index t = 0; t < rows.cols(); ++t) centroid[t] += share * member[t];
        }
      }
    });
  }
  return centroids;
}

Matrix<float> k_means(const Matrix<const float>& rows, Index count, std::uint64_t seed, Team& team) {
  require(rows.cols() > 0 && rows.rows() <= kMaxId && count >= 1 && count <= rows.rows(),
          "k-means needs a column, and a row for each centroid");
  Random random(seed, 0);
  const auto assign = [&](const Matrix<const float>& sample, const Matrix<const float>& centroids) {
    return nearest_centroids(sample, centroids, team);
  };
  return rough_centroids(rows, count, assign, random, team);
}

}  // namespace fewlabel
