// Maps of a matrix's columns. A value's result does not depend on the rows beside it.
#pragma once

#include "fewlabel/arrays.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel {

// Each has an entry for each column, but `weights` may have none.
template <class T>  // float or double
struct ColumnScales {
  Vector<const T> lows;
  Vector<const T> highs;
  Vector<const T> centres;
  Vector<const T> units;
  Vector<const T> weights;
  double bound = 1;
};

// z = (x - centre) / unit, with x held within its limits and z within +-bound; or weight asinh(z). NaN stays.
template <class T>
Matrix<T> scale_columns(const Matrix<const T>& rows, const ColumnScales<T>& scales, Team& team);

// Line j joins the knots starts[j] .. starts[j + 1] - 1, whose x rise, and is level beyond them.
struct Lines {
  Vector<const Index> starts;
  Vector<const double> x;
  Vector<const double> y;
};

// The first columns, each through its line, and the others as they are.
template <class T>
Matrix<T> map_columns(const Matrix<const T>& rows, const Lines& lines, Team& team);

}  // namespace fewlabel
