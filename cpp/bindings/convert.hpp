// Conversions between Python objects and the core's types. Arrays are never copied or cast on the way in:
// one of the wrong type or layout is a TypeError.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "fewlabel/arrays.hpp"
#include "fewlabel/runtime.hpp"

namespace fewlabel::bindings {

namespace py = pybind11;

// Python's fewlabel._runtime.Run: the thread count, and None or a callable that takes (stage, fraction).
using Run = std::pair<int, py::object>;

// Calls work(team) without the GIL, taking it back briefly to notice Ctrl-C and to report progress.
template <class Work>
auto call(const Run& run, const Work& work) {
  const py::gil_scoped_release release;
  Team team(run.first, [&](const char* stage, double fraction) {
    const py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!run.second.is_none()) run.second(stage, fraction);
  });
  return work(team);
}

// Borrows the memory of a C-ordered array of T, which must be writeable unless T is const. The array stays
// alive until the bound function returns.
template <class T>
bool borrow(py::handle source, int dimensions, Vector<T>& items) {
  if (!py::isinstance<py::array_t<std::remove_const_t<T>, py::array::c_style>>(source)) return false;
  auto array = py::reinterpret_borrow<py::array>(source);
  if (array.ndim() != dimensions || reinterpret_cast<std::uintptr_t>(array.data()) % alignof(T) != 0)
    return false;
  if constexpr (std::is_const_v<T>) {
    items = {static_cast<T*>(array.data()), array.size()};
  } else {
    items = {static_cast<T*>(array.mutable_data()), array.size()};
  }
  py::detail::loader_life_support::add_patient(source);
  return true;
}

// Hands memory that the core allocated to NumPy.
template <class T>
py::handle adopt(const Vector<T>& items, std::vector<Index> shape) {
  using Owner = std::shared_ptr<void>;
  using Array = py::array_t<std::remove_const_t<T>>;
  if (!items.owner()) return Array(std::move(shape), items.data()).release();
  const py::capsule owner(new Owner(items.owner()), [](void* held) { delete static_cast<Owner*>(held); });
  return Array(std::move(shape), items.data(), owner).release();
}

// A struct that Python sees as a tuple names its members in a specialisation:
// static auto of(auto& value) { return std::tie(value.first_member, ...); }
template <class Struct>
struct Fields;

template <>
struct Fields<SparseMatrix> {
  static auto of(auto& matrix) {
    return std::tie(matrix.starts, matrix.columns, matrix.values, matrix.width);
  }
};

template <class Struct>
concept HasFields = requires(Struct& value) { Fields<Struct>::of(value); };

}  // namespace fewlabel::bindings

namespace pybind11::detail {

template <class T>
struct type_caster<fewlabel::Vector<T>> {
  PYBIND11_TYPE_CASTER(fewlabel::Vector<T>,
                       const_name("Vector[") + npy_format_descriptor<T>::name + const_name("]"));

  bool load(handle source, bool /*convert*/) { return fewlabel::bindings::borrow(source, 1, value); }

  static handle cast(const fewlabel::Vector<T>& vector, return_value_policy /*policy*/, handle /*parent*/) {
    return fewlabel::bindings::adopt(vector, {vector.size()});
  }
};

template <class T>
struct type_caster<fewlabel::Matrix<T>> {
  PYBIND11_TYPE_CASTER(fewlabel::Matrix<T>,
                       const_name("Matrix[") + npy_format_descriptor<T>::name + const_name("]"));

  bool load(handle source, bool /*convert*/) {
    fewlabel::Vector<T> items;
    if (!fewlabel::bindings::borrow(source, 2, items)) return false;
    const auto matrix = reinterpret_borrow<array>(source);
    value = {items, matrix.shape(0), matrix.shape(1)};
    return true;
  }

  static handle cast(const fewlabel::Matrix<T>& matrix, return_value_policy /*policy*/, handle /*parent*/) {
    return fewlabel::bindings::adopt(matrix.items(), {matrix.rows(), matrix.cols()});
  }
};

template <fewlabel::bindings::HasFields Struct>
struct type_caster<Struct> {
  using Fields = fewlabel::bindings::Fields<Struct>;
  template <class... Members>
  static std::tuple<Members...> values_of(std::tuple<Members&...>);
  using Tuple = decltype(values_of(Fields::of(std::declval<Struct&>())));

  PYBIND11_TYPE_CASTER(Struct, make_caster<Tuple>::name);

  bool load(handle source, bool convert) {
    make_caster<Tuple> members;
    if (!members.load(source, convert)) return false;
    Fields::of(value) = cast_op<Tuple>(std::move(members));
    return true;
  }

  static handle cast(const Struct& source, return_value_policy policy, handle parent) {
    return make_caster<Tuple>::cast(Tuple(Fields::of(source)), policy, parent);
  }
};

}  // namespace pybind11::detail
