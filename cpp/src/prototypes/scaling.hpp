// Running standardisation. Prototypes are stored as (x - origin) scale, in single precision, with the scales
// set so that the rows' total variance is 1. Origins and scales change at set row counts only.
#pragma once

#include "fewlabel/prototypes.hpp"

namespace fewlabel::prototypes {

// Scaled coordinates are cut off here, so that no squared distance overflows.
inline constexpr float kLargestCoordinate = 1e12F;

// Whether the next row enters the column statistics: all do at first, then one in eight.
bool samples_next_row(const Store& store);
void add_to_statistics(const Store& store, const double* row);

// The same for the statistics by class.
bool samples_label(const Store& store, Id code);
void add_to_class(const Store& store, const double* row, Id code);

// Whether the scales are renewed once the next row has been counted.
bool rescales_at_next_row(const Store& store);
// Takes origins and scales from the statistics, and rewrites the first `size` prototypes in them.
void rescale(const Store& store, Index size);

}  // namespace fewlabel::prototypes
