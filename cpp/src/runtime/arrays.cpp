#include "fewlabel/arrays.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#elif defined(_WIN32)
#include <malloc.h>
#endif

namespace fewlabel {

std::shared_ptr<void> allocate(Index count, std::size_t item_bytes) {
  constexpr Index kCacheLine = 64;
  constexpr Index kHugePage = Index{1} << 21U;
  Index bytes = 0;
  if (count < 0 || __builtin_mul_overflow(count, item_bytes, &bytes) || bytes > Index{1} << 60U) {
    throw std::bad_alloc();
  }
  const Index alignment = bytes >= 2 * kHugePage ? kHugePage : kCacheLine;
  // No slack after the last item, so that a sanitizer sees any overrun.
  bytes = std::max<Index>(bytes, 1);
#ifdef _WIN32
  void* const memory = _aligned_malloc(bytes, alignment);
  if (memory == nullptr) throw std::bad_alloc();
  return {memory, [](void* block) { _aligned_free(block); }};
#else
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) != 0) throw std::bad_alloc();
#ifdef __linux__
  // Huge pages spare large arrays most of their page faults and TLB misses.
  if (alignment == kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return {memory, [](void* block) { std::free(block); }};
#endif
}

void require_ids(const Vector<const Id>& ids, Index lowest, Index limit, const char* message) {
  if (ids.size() == 0) return;
  Id low = ids[0];
  Id high = ids[0];
  for (const Id id : ids) {
    low = std::min(low, id);
    high = std::max(high, id);
  }
  require(low >= lowest && high < limit, message);
}

void require_offsets(const Vector<const Index>& offsets, Index total, const char* message) {
  require(offsets.size() > 0 && offsets[0] == 0 && offsets[offsets.size() - 1] == total &&
              std::is_sorted(offsets.begin(), offsets.end()),
          message);
}

void SparseMatrix::validate() const {
  require(width >= 0 && width <= kMaxId && rows() <= kMaxId, "malformed sparse matrix: shape out of range");
  require(columns.size() == values.size(), "malformed sparse matrix: indices and data differ in length");
  require_offsets(starts, values.size(),
                  "malformed sparse matrix: indptr must rise from 0 to the entry count");
  require_ids(columns, 0, width, "malformed sparse matrix: an index lies outside the shape");
}

}  // namespace fewlabel
