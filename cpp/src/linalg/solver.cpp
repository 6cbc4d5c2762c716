#include "fewlabel/solver.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "linalg/ordering.hpp"
#include "linalg/prefetch.hpp"

namespace fewlabel {
namespace {

constexpr Index kGrain = 2048;
constexpr Index kLookAhead = 24;   // links between prefetching a node and reading it
constexpr Index kMaxColumns = 16;  // per pass over the graph: their sums stay in registers

// The system as (I - S) Z = D^-1/2 B, with S = D^-1/2 W D^-1/2 and X = D^-1/2 Z. Conjugate gradients on it
// equal the Jacobi-preconditioned method. Nodes are renumbered so that neighbours lie close in memory.
template <class Real>
struct ScaledSystem {
  Vector<Id> nodes;      // the original number of each node
  Vector<Id> numbers;    // the inverse
  Vector<double> scale;  // D^-1/2, by original number
  Vector<Real> sizes;    // D, as shares of its largest entry
  Vector<Index> starts;  // S, with kLookAhead spare columns after the last
  Vector<Id> columns;
  Vector<Real> weights;
};

template <class Real>
ScaledSystem<Real> scale_system(const SparseMatrix& graph, const Vector<const double>& diagonal, Team& team) {
  const Index size = graph.rows();
  const Vector<Id> nodes = breadth_first_order(graph, team);
  const Vector<Id> numbers(size);
  const Vector<double> scale(size);
  const Vector<Real> sizes(size);
  const Vector<Index> starts(size + 1);
  const double largest = size > 0 ? std::ranges::max(diagonal) : 1;
  starts[0] = 0;
  for (Index i = 0; i < size; ++i) {
    numbers[nodes[i]] = static_cast<Id>(i);
    scale[i] = 1 / std::sqrt(diagonal[i]);
    sizes[i] = static_cast<Real>(diagonal[nodes[i]] / largest);
    starts[i + 1] = starts[i] + graph.starts[nodes[i] + 1] - graph.starts[nodes[i]];
  }
  const Vector<Id> columns(graph.columns.size() + kLookAhead);
  std::fill_n(columns.end() - kLookAhead, kLookAhead, 0);
  const Vector<Real> weights(graph.values.size());
  team.parallel_for(size, kGrain, [&](Index begin, Index end) {
    for (Index node = begin; node < end; ++node) {
      const Index upcoming = starts[numbers[std::min(node + 8, size - 1)]];
      __builtin_prefetch(columns.data() + upcoming);
      __builtin_prefetch(weights.data() + upcoming);
      for (Index from = graph.starts[node], to = starts[numbers[node]]; from < graph.starts[node + 1];
           ++from, ++to) {
        columns[to] = numbers[graph.columns[from]];
        weights[to] = static_cast<Real>(scale[node] * graph.values[from] * scale[graph.columns[from]]);
      }
    }
  });
  return {nodes, numbers, scale, sizes, starts, columns, weights};
}

// Far from the labels, residuals decay until their squares are subnormal, which many processors are slow at.
void drop_negligible(float* values, Index size) {
#pragma omp simd
  for (Index i = 0; i < size; ++i) values[i] = std::abs(values[i]) < 1e-18F ? 0 : values[i];
}

// Conjugate gradients on up to kWidth columns, each with its own step lengths.
template <class Real, int kWidth>
class ColumnBlock {
  using Row = Eigen::Array<Real, kWidth, 1>;
  using Magnitudes = Eigen::Array<double, kWidth, 1>;
  // Each column's squared residual, scaled and as given. A node of tiny degree can make up the whole of the
  // first, so both must be small.
  using Norms = Eigen::Array<Real, kWidth, 2>;

 public:
  ColumnBlock(const ScaledSystem<Real>& system, Team& team) : system_(system), team_(team) {}

  // Solves the columns first .. first + count - 1 into `solution`.
  template <class T>
  void solve(const Matrix<const T>& right, Index first, Index count, const SolverOptions& options,
             Solution<T>& solution) {
    const auto scaled_row = [&](Index node) {
      Magnitudes row = Magnitudes::Zero();
      std::copy_n(right.row(node) + first, count, row.data());
      return (row * system_.scale[node]).eval();
    };
    // Each column is divided by its magnitude, so that squares cannot overflow or vanish.
    Magnitudes magnitudes = Magnitudes::Constant(std::numeric_limits<double>::min());
    for (Index node = 0; node < size_; ++node) magnitudes = magnitudes.max(scaled_row(node).abs());
    for_rows([&](Index node) {
      residual_[system_.numbers[node]] = (scaled_row(node) / magnitudes).template cast<Real>();
    });

    const auto [iterations, converged] = iterate(options, [&](double done) {
      team_.report("Spreading labels", (static_cast<double>(first) + (done * static_cast<double>(count))) /
                                           static_cast<double>(right.cols()));
    });
    for_rows([&](Index node) {
      const Magnitudes values =
          values_[system_.numbers[node]].template cast<double>() * system_.scale[node] * magnitudes;
      std::copy_n(values.template cast<T>().eval().data(), count, solution.values.row(node) + first);
    });
    solution.iterations = std::max(solution.iterations, iterations);
    solution.converged = solution.converged && converged;
  }

 private:
  // From values of 0. Returns the number of iterations, and whether they sufficed.
  std::pair<Index, bool> iterate(const SolverOptions& options, const std::function<void(double)>& report) {
    Norms squares = sum_rows<Norms>([&](Index i) {
      direction_[i] = residual_[i];
      values_[i] = Row::Zero();
      return squares_of(i);
    });
    const Norms targets =
        squares * static_cast<Real>(options.tolerance) * static_cast<Real>(options.tolerance);
    Index iteration = 0;
    for (; iteration < options.max_iterations && (squares > targets).any(); ++iteration) {
      const Row curvatures = multiply();
      // A finished column takes steps of length 0, so it does not depend on the columns beside it.
      const auto active = ((squares > targets).rowwise().any() && (curvatures > 0)).eval();
      if (!active.any()) break;
      const Row steps = active.select(squares.col(0) / curvatures, 0);
      const Norms new_squares = sum_rows<Norms>([&](Index i) {
        residual_[i] -= steps * product_[i];
        if constexpr (std::is_same_v<Real, float>) drop_negligible(residual_[i].data(), kWidth);
        return squares_of(i);
      });
      const Row turns = active.select(new_squares.col(0) / squares.col(0), 0);
      for_rows([&](Index i) {
        values_[i] += steps * direction_[i];
        direction_[i] = residual_[i] + (turns * direction_[i]);
      });
      squares = new_squares;
      const double excess = (squares > targets).select(squares / targets, 1).maxCoeff();
      report(std::max(0.0, 1 + (std::log(excess) / (2 * std::log(options.tolerance)))));
    }
    return {iteration, (squares <= targets).all()};
  }

  template <class Body>
  void for_rows(const Body& body) {
    team_.parallel_for(size_, kGrain, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) body(i);
    });
  }

  template <class Sum, class Term>
  Sum sum_rows(const Term& term) {
    const Vector<Sum> partial_sums(divide_up(size_, kGrain));
    team_.parallel_for(size_, kGrain, [&](Index begin, Index end) {
      Sum sum = Sum::Zero();
      for (Index i = begin; i < end; ++i) sum += term(i);
      partial_sums[begin / kGrain] = sum;
    });
    auto total = Sum::Zero().template cast<double>().eval();
    for (const Sum& sum : partial_sums) total += sum.template cast<double>();
    return total.template cast<Real>();
  }

  Norms squares_of(Index i) const {
    Norms squares;
    squares.col(0) = residual_[i].square();
    squares.col(1) = squares.col(0) * system_.sizes[i];
    return squares;
  }

  // product = (I - S) direction. Returns direction . product.
  Row multiply() {
    const Index* const starts = system_.starts.data();
    const Id* const columns = system_.columns.data();
    const Real* const weights = system_.weights.data();
    const Row* const direction = direction_.data();
    Row* const product = product_.data();
    return sum_rows<Row>([=](Index i) -> Row {
      Row sum = direction[i];
      for (Index at = starts[i]; at < starts[i + 1]; ++at) {
        prefetch(direction[columns[at + kLookAhead]].data(), kWidth);
        sum -= weights[at] * direction[columns[at]];
      }
      product[i] = sum;
      return sum * direction[i];
    });
  }

  const ScaledSystem<Real>& system_;
  Team& team_;
  Index size_ = system_.nodes.size();
  Vector<Row> values_{size_};
  Vector<Row> residual_{size_};
  Vector<Row> direction_{size_};
  Vector<Row> product_{size_};
};

// Single precision halves the memory that each pass reads. Its error is about 1e-7 / (1 - r), where r is
// the largest ratio of a row's weights to its diagonal entry, which bounds the eigenvalues of S.
bool single_precision_suffices(const SparseMatrix& weights, const Vector<const double>& diagonal,
                               double tolerance) {
  if (diagonal.size() == 0) return false;
  const double most_ratio = 1 - (5e-7 / tolerance);
  const auto [least, largest] = std::ranges::minmax(diagonal);
  if (!(tolerance >= 1e-5) || least < 1e-8 * largest) return false;
  for (Index node = 0; node < weights.rows(); ++node) {
    double sum = 0;
    for (Index at = weights.starts[node]; at < weights.starts[node + 1]; ++at)
      sum += std::abs(weights.values[at]);
    if (sum > most_ratio * diagonal[node]) return false;
  }
  return true;
}

template <class Real, class T>
Solution<T> solve_in(const SparseMatrix& weights, const Vector<const double>& diagonal,
                     const Matrix<const T>& right, const SolverOptions& options, Team& team) {
  const ScaledSystem<Real> system = scale_system<Real>(weights, diagonal, team);
  Solution<T> solution{.values = Matrix<T>(right.rows(), right.cols())};
  for (Index first = 0; first < right.cols(); first += kMaxColumns) {
    const Index count = std::min(kMaxColumns, right.cols() - first);
    const auto solve = [&](auto block) { block.solve(right, first, count, options, solution); };
    if (count <= 4) {
      solve(ColumnBlock<Real, 4>(system, team));
    } else if (count <= 8) {
      solve(ColumnBlock<Real, 8>(system, team));
    } else if (count <= 12) {
      // Twelve floats would straddle cache lines.
      solve(ColumnBlock<Real, std::is_same_v<Real, float> ? kMaxColumns : 12>(system, team));
    } else {
      solve(ColumnBlock<Real, kMaxColumns>(system, team));
    }
  }
  return solution;
}

}  // namespace

template <class T>
Solution<T> solve_graph_system(const SparseMatrix& weights, const Vector<const double>& diagonal,
                               const Matrix<const T>& right, const SolverOptions& options, Team& team) {
  weights.validate();
  const Index size = weights.rows();
  require(weights.cols() == size && diagonal.size() == size && right.rows() == size,
          "the weights must be square, with one diagonal entry and one right-hand row per node");
  const auto finite = [](auto value) { return std::isfinite(value); };
  require(std::ranges::all_of(diagonal, [&](double value) { return value > 0 && finite(value); }),
          "the diagonal must be positive and finite");
  require(std::ranges::all_of(weights.values, finite) && std::ranges::all_of(right.items(), finite),
          "the weights and the right-hand side must be finite");
  return single_precision_suffices(weights, diagonal, options.tolerance)
             ? solve_in<float>(weights, diagonal, right, options, team)
             : solve_in<double>(weights, diagonal, right, options, team);
}

template Solution<float> solve_graph_system(const SparseMatrix&, const Vector<const double>&,
                                            const Matrix<const float>&, const SolverOptions&, Team&);
template Solution<double> solve_graph_system(const SparseMatrix&, const Vector<const double>&,
                                             const Matrix<const double>&, const SolverOptions&, Team&);

}  // namespace fewlabel
