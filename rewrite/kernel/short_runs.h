#pragma once

#include "rewrite/kernel/split.h"
#include "rewrite/kernel/survey.h"

namespace onepass {

/// Where the rows of a plain kernel take turns in memory, their runs may not suit vectors. Dealing each row's elements
/// out to several columns makes a matrix that does. This is how many; 1 if nothing would be gained.
///
///     x[4096, 32, 10] over axes 0 and 2     runs of 10 elements      4096 x 320, with 10 columns for each row
///     x[4096, 3] over axis 0                runs of 3 rows           64 x 192, with 64
int64_t columns_for_row(const Survey& kernel, const DeviceLimits& limits);

/// Such a kernel as three that follow memory. The first reduces the columns, the second merges those of each row, and
/// the third, if there is one, does the later passes.
std::vector<Kernel> by_columns(const Survey& kernel, int64_t count, NewBuffer new_buffer);

}  // namespace onepass
