#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

namespace onepass {

/// `bytes` rounded up to a multiple of `granule`, a power of two, and by up to a sixteenth more, so that a block that
/// has been freed also fits the next request of nearly its size. Never 0.
constexpr size_t size_class(size_t bytes, size_t granule) {
  const size_t step = std::max(granule, std::bit_floor(bytes) / 16);
  return std::max(step, (bytes + step - 1) & ~(step - 1));
}

}  // namespace onepass
