// Nearest neighbours in Euclidean distance.
//
// Every search works the same way: a fast, inexact score nominates rows, and the distances of those rows
// are then summed directly as (x - y)^2. Reported distances are therefore accurate wherever the data lie.
// Each function validates the shapes and ids it is given.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fewlabel/arrays.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel {

// Chosen rows of a matrix, which is not copied. Point i is row rows[i].
template <class Storage>
struct Points {
  Storage matrix;
  Vector<const Id> rows;

  Index size() const { return rows.size(); }
  Index dimensions() const { return matrix.cols(); }
};

template <class T>  // float or double
using DensePoints = Points<Matrix<const T>>;
using SparsePoints = Points<SparseMatrix>;  // columns rise within each row

// For each query, the nearest points first; ties go to the lower id.
struct Neighbors {
  Matrix<Id> ids;
  Matrix<double> distances;
};

struct PlanOptions {
  Index neighbors = 11;  // per query, counting a point as its own nearest neighbour
  double recall = 0.98;  // to be reached on a sample of the points
  std::uint64_t seed = 0;
  Index effort = kMaxId;  // a dense query scans about this many points at most, even if recall falls short
};

// ---- Equal rows. Searches run on distinct rows, so that copies cost nothing and crowd nothing out.

struct RowSurvey {
  Vector<Id> first_copy;      // for each row, the lowest row that equals it
  Vector<double> magnitudes;  // each row's largest absolute value; NaN if it holds one
};

template <class T>
RowSurvey survey_rows(const Matrix<const T>& matrix, Team& team);
RowSurvey survey_rows(const SparseMatrix& matrix, Team& team);

// Turns neighbours among distinct points into the `count` nearest rows. Point p stands for the rows
// members[starts[p]] .. members[starts[p + 1] - 1], which rise.
Neighbors expand_copies(const Matrix<const Id>& ids, const Matrix<const double>& distances,
                        const Vector<const Index>& starts, const Vector<const Id>& members, Index count,
                        Team& team);

// ---- Dense rows.

template <class T>
Neighbors search_exact(const DensePoints<T>& points, const DensePoints<T>& queries, Index count, Team& team);

// Maps a row x to its sketch. With z = scale (x - centre), the sketch is z itself when the basis is empty,
// and otherwise z's coordinates in the basis followed by the length of what the basis misses.
struct Projection {
  Vector<const double> centre;
  double scale = 1;
  Matrix<const float> basis;  // as panels
};

// Vectors grouped into k-means cells. The layout is the same at every CPU level.
struct CellLevel {
  Matrix<const float> centroids;
  Vector<const Index> starts;  // cell c holds members[starts[c]] .. members[starts[c + 1] - 1]
  Vector<const Id> members;
  Matrix<const float> panels;  // the vectors relative to their centroid; each cell starts a new panel
  Index probes = 1;            // cells that a query scans
};

struct CellIndex {
  Projection projection;
  std::vector<CellLevel>
      levels;            // the first groups the points' sketches, each further one the centroids before it
  Index candidates = 1;  // points whose true distance a query measures
};

// Builds the index and plans its effort. Returns nothing when exact search would be about as quick.
template <class T>
std::optional<CellIndex> build_cells(const DensePoints<T>& points, const PlanOptions& options, Team& team);

// The first level's panels, which are as large as the sketches, and so are not stored.
template <class T>
Matrix<float> pack_points(const CellIndex& index, const DensePoints<T>& points, Team& team);

// Without `queries`, the points are the queries.
template <class T>
Neighbors search_cells(const CellIndex& index, const DensePoints<T>& points,
                       const std::optional<DensePoints<T>>& queries, Index count, Team& team);

// `count` centroids from a few Lloyd iterations on a sample of the rows, as the index places its cells.
Matrix<float> k_means(const Matrix<const float>& rows, Index count, std::uint64_t seed, Team& team);

// ---- Sparse rows.

struct InvertedIndex {
  SparseMatrix postings;  // per column, the points that use it, the largest magnitude first
  Vector<const double> squared_norms;
  Vector<const Id> by_norm;  // the points, the shortest first
  double cutoff = 0;         // a query q skips products below cutoff |q|; 0 makes the search exact
};

// With options.recall = 1 the index is exact, and so it is when skipping would save little.
InvertedIndex build_inverted(const SparsePoints& points, const PlanOptions& options, Team& team);

Neighbors search_inverted(const InvertedIndex& index, const SparsePoints& points, const SparsePoints& queries,
                          Index count, Team& team);

}  // namespace fewlabel
