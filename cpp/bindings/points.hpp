// Points, as every topic that takes them converts them.
#pragma once

#include "convert.hpp"
#include "fewlabel/neighbors.hpp"

namespace fewlabel::bindings {

template <class Storage>
struct Fields<Points<Storage>> {
  static auto of(auto& points) { return std::tie(points.matrix, points.rows); }
};

}  // namespace fewlabel::bindings
