#include "fewlabel/solver.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <vector>

namespace fewlabel {
namespace {

constexpr Index kGrain = 2048;
constexpr Index kLookAhead = 24;   // links between prefetching a node and reading it
constexpr Index kMaxColumns = 16;  // per pass over the graph: their sums stay in registers

// The system as (I - S) Z = D^-1/2 B, with S = D^-1/2 W D^-1/2 and X = D^-1/2 Z. Conjugate gradients on it
// equal the Jacobi-preconditioned method. Nodes are renumbered so that neighbours lie close in memory.
struct ScaledSystem {
  Vector<Id> nodes;      // the original number of each node
  Vector<double> scale;  // D^-1/2
  SparseMatrix weights;  // S, with kLookAhead spare columns after the last
};

Vector<Id> breadth_first_order(const SparseMatrix& graph, Team& team) {
  Vector<Id> order(graph.rows());
  std::vector<bool> seen(graph.rows());
  Index size = 0;
  const auto visit = [&](Id node) {
    if (seen[node]) return;
    seen[node] = true;
    order[size++] = node;
  };
  Id root = 0;
  for (Index head = 0; head < graph.rows(); ++head) {
    while (head == size) visit(root++);
    for (Index at = graph.starts[order[head]]; at < graph.starts[order[head] + 1]; ++at)
      visit(graph.columns[at]);
    if (head % kGrain == 0) team.checkpoint();
  }
  return order;
}

ScaledSystem scale_system(const SparseMatrix& graph, const Vector<const double>& diagonal, Team& team) {
  const Index size = graph.rows();
  const Vector<Id> nodes = breadth_first_order(graph, team);
  const Vector<Id> renumbered(size);
  const Vector<double> scale(size);
  const Vector<Index> starts(size + 1);
  starts[0] = 0;
  for (Index i = 0; i < size; ++i) {
    renumbered[nodes[i]] = static_cast<Id>(i);
    scale[i] = 1 / std::sqrt(diagonal[nodes[i]]);
    starts[i + 1] = starts[i] + graph.starts[nodes[i] + 1] - graph.starts[nodes[i]];
  }
  const Vector<Id> columns(graph.columns.size() + kLookAhead);
  std::fill_n(columns.end() - kLookAhead, kLookAhead, 0);
  const Vector<double> values(graph.values.size());
  team.parallel_for(size, kGrain, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      for (Index to = starts[i], from = graph.starts[nodes[i]]; to < starts[i + 1]; ++to, ++from) {
        columns[to] = renumbered[graph.columns[from]];
        values[to] = scale[i] * graph.values[from] * scale[columns[to]];
      }
    }
  });
  return {.nodes = nodes,
          .scale = scale,
          .weights = {.starts = starts, .columns = columns, .values = values, .width = size}};
}

// Conjugate gradients on up to kWidth columns, each with its own step lengths.
template <int kWidth>
class ColumnBlock {
  using Row = Eigen::Array<double, kWidth, 1>;
  // Each column's squared residual, scaled and as given. A node of tiny degree can make up the whole of the
  // first, so both must be small.
  using Norms = Eigen::Array<double, kWidth, 2>;

 public:
  ColumnBlock(const ScaledSystem& system, Team& team) : system_(system), team_(team) {}

  // Solves the columns first .. first + count - 1 into `solution`.
  void solve(const Matrix<const double>& right, Index first, Index count, const SolverOptions& options,
             Solution& solution) {
    const Row magnitudes = start(right, first, count);
    Norms squares = sum_rows<Norms>([&](Index i) { return squares_of(i); });
    const Norms targets = squares * options.tolerance * options.tolerance;
    Index iteration = 0;
    for (; iteration < options.max_iterations && (squares > targets).any(); ++iteration) {
      const Row curvatures = multiply();
      // A finished column takes steps of length 0, so it does not depend on the columns beside it.
      const auto active = ((squares > targets).rowwise().any() && (curvatures > 0)).eval();
      if (!active.any()) break;
      const Row steps = active.select(squares.col(0) / curvatures, 0);
      const Norms new_squares = sum_rows<Norms>([&](Index i) {
        residual_[i] -= steps * product_[i];
        return squares_of(i);
      });
      const Row turns = active.select(new_squares.col(0) / squares.col(0), 0);
      for_rows([&](Index i) {
        values_[i] += steps * direction_[i];
        direction_[i] = residual_[i] + (turns * direction_[i]);
      });
      squares = new_squares;
      const double excess = (squares > targets).select(squares / targets, 1).maxCoeff();
      const double done = std::max(0.0, 1 + (std::log(excess) / (2 * std::log(options.tolerance))));
      team_.report("Spreading labels", (static_cast<double>(first) + (done * static_cast<double>(count))) /
                                           static_cast<double>(right.cols()));
    }
    for_rows([&](Index i) {
      const Row values = values_[i] * system_.scale[i] * magnitudes;
      std::copy_n(values.data(), count, solution.values.row(system_.nodes[i]) + first);
    });
    solution.iterations = std::max(solution.iterations, iteration);
    solution.converged = solution.converged && (squares <= targets).all();
  }

 private:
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
    Sum total = Sum::Zero();
    for (const Sum& sum : partial_sums) total += sum;
    return total;
  }

  Norms squares_of(Index i) const {
    Norms squares;
    squares.col(0) = residual_[i].square();
    squares.col(1) = squares.col(0) * (1 / (system_.scale[i] * system_.scale[i]));
    return squares;
  }

  // Starts from 0, with each column divided by its magnitude so that squares cannot overflow or vanish.
  Row start(const Matrix<const double>& right, Index first, Index count) {
    Row magnitudes = Row::Constant(std::numeric_limits<double>::min());
    for (Index i = 0; i < size_; ++i) {
      residual_[i] = Row::Zero();
      std::copy_n(right.row(system_.nodes[i]) + first, count, residual_[i].data());
      residual_[i] *= system_.scale[i];
      magnitudes = magnitudes.max(residual_[i].abs());
    }
    for_rows([&](Index i) {
      direction_[i] = residual_[i] /= magnitudes;
      values_[i] = Row::Zero();
    });
    return magnitudes;
  }

  // product = (I - S) direction. Returns direction . product.
  Row multiply() {
    const Index* const starts = system_.weights.starts.data();
    const Id* const columns = system_.weights.columns.data();
    const double* const weights = system_.weights.values.data();
    const Row* const direction = direction_.data();
    Row* const product = product_.data();
    return sum_rows<Row>([=](Index i) -> Row {
      Row sum = direction[i];
      for (Index at = starts[i]; at < starts[i + 1]; ++at) {
        const double* const upcoming = direction[columns[at + kLookAhead]].data();
        for (int column = 0; column < kWidth; column += 8) __builtin_prefetch(upcoming + column);
        sum -= weights[at] * direction[columns[at]];
      }
      product[i] = sum;
      return sum * direction[i];
    });
  }

  const ScaledSystem& system_;
  Team& team_;
  Index size_ = system_.nodes.size();
  Vector<Row> values_{size_};
  Vector<Row> residual_{size_};
  Vector<Row> direction_{size_};
  Vector<Row> product_{size_};
};

}  // namespace

Solution solve_graph_system(const SparseMatrix& weights, const Vector<const double>& diagonal,
                            const Matrix<const double>& right, const SolverOptions& options, Team& team) {
  weights.validate();
  const Index size = weights.rows();
  require(weights.cols() == size && diagonal.size() == size && right.rows() == size,
          "the weights must be square, with one diagonal entry and one right-hand row per node");
  const auto finite = [](double value) { return std::isfinite(value); };
  require(std::ranges::all_of(diagonal, [&](double value) { return value > 0 && finite(value); }),
          "the diagonal must be positive and finite");
  require(std::ranges::all_of(weights.values, finite) && std::ranges::all_of(right.items(), finite),
          "the weights and the right-hand side must be finite");

  const ScaledSystem system = scale_system(weights, diagonal, team);
  Solution solution{.values = Matrix<double>(size, right.cols())};
  for (Index first = 0; first < right.cols(); first += kMaxColumns) {
    const Index count = std::min(kMaxColumns, right.cols() - first);
    const auto solve = [&](auto block) { block.solve(right, first, count, options, solution); };
    if (count <= 4) {
      solve(ColumnBlock<4>(system, team));
    } else if (count <= 8) {
      solve(ColumnBlock<8>(system, team));
    } else if (count <= 12) {
      solve(ColumnBlock<12>(system, team));
    } else {
      solve(ColumnBlock<kMaxColumns>(system, team));
    }
  }
  return solution;
}

}  // namespace fewlabel
