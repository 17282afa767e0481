#pragma once

#include "ops/interop/blob.h"

namespace onepass::api {

/// Memory that a run uses.
struct Region {
  const void* start;
  size_t bytes;
  bool is_written;
  const Blob* elements = nullptr;  ///< Null if all of its bytes count.
};

/// Kernels read and write in any order, so what a run writes must lie apart from all else. It reorders `regions`.
void check_apart(const Call& call, std::span<Region> regions);

}  // namespace onepass::api
