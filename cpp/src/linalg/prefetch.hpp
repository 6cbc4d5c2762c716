#pragma once

#include "fewlabel/arrays.hpp"

namespace fewlabel {

// Asks for `size` items to be brought into the cache.
template <class T>
void prefetch(const T* items, Index size) {
  constexpr Index kPerCacheLine = 64 / sizeof(T);
  for (Index i = 0; i < size; i += kPerCacheLine) __builtin_prefetch(items + i);
}

}  // namespace fewlabel
