// Microbenchmark cases, independent of the harness that runs them. All run on one thread.
#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "fewlabel/arrays.hpp"
#include "fewlabel/random.hpp"

namespace fewlabel::micro {

struct Workload {
  Index work;  // per call, in the case's unit
  std::function<void()> call;
};

struct Case {
  std::string name;
  std::string unit;                   // "FLOP", "byte", ...
  std::function<Workload()> prepare;  // not timed
};

inline std::vector<Case>& cases() {
  static std::vector<Case> all;
  return all;
}

// Each file in cases/ defines one of these.
struct Register {
  Register(std::initializer_list<Case> added) { cases().insert(cases().end(), added); }
};

// The cases whose name contains the program's argument, if it has one.
inline std::vector<Case> chosen_cases(int argc, char** argv) {
  std::vector<Case> chosen = cases();
  if (argc > 1)
    std::erase_if(chosen, [&](const Case& one) { return one.name.find(argv[1]) == std::string::npos; });
  return chosen;
}

// Stops the compiler from discarding the work that made `value`.
template <class T>
void keep(const T& value) {
  asm volatile("" : : "r"(&value) : "memory");
}

template <class T = float>
Matrix<T> uniform_matrix(Index rows, Index cols, std::uint64_t seed = 0) {
  Matrix<T> matrix(rows, cols);
  Random random(seed, 0);
  for (T& value : matrix.items()) value = static_cast<T>(random.uniform());
  return matrix;
}

// `per_row` random entries in each row, one from each of as many equal bands of columns.
inline SparseMatrix uniform_sparse(Index rows, Index cols, Index per_row) {
  const Vector<Index> starts(rows + 1);
  const Vector<Id> columns(rows * per_row);
  Random random(0, 1);
  for (Index row = 0; row <= rows; ++row) starts[row] = row * per_row;
  for (Index at = 0; at < columns.size(); ++at) {
    columns[at] = static_cast<Id>((at % per_row * (cols / per_row)) + random.below(cols / per_row));
  }
  return {.starts = starts,
          .columns = columns,
          .values = uniform_matrix<double>(rows, per_row).items(),
          .width = cols};
}

}  // namespace fewlabel::micro
