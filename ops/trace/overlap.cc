#include "ops/trace/overlap.h"

#include <algorithm>
#include <bit>

namespace onepass::api {
namespace {

int64_t first_byte(const Region& region) { return std::bit_cast<int64_t>(region.start); }

/// The bytes that an array spans within each `period`.
int64_t width_within(const Blob& array, int64_t period) {
  const int64_t element = size_of(array.dtype);
  int64_t width = element;
  for (size_t axis = 0; axis < array.window.shape.size(); ++axis) {
    const int64_t stride = std::abs(array.window.strides[axis]) * element;
    if (stride % period != 0) width += stride * (array.window.shape[axis] - 1);
  }
  return width;
}

/// Whether each lies in the other's gaps, as the columns of a matrix do. `a` does not start after `b`.
bool are_interleaved(const Region& a, const Region& b) {
  if (a.elements == nullptr || b.elements == nullptr) return false;
  return std::ranges::any_of(a.elements->window.strides, [&](int64_t stride) {
    const int64_t period = std::abs(stride) * size_of(a.elements->dtype);
    if (period == 0) return false;
    const int64_t shift = (first_byte(b) - first_byte(a)) % period;
    return width_within(*a.elements, period) <= shift && shift + width_within(*b.elements, period) <= period;
  });
}

}  // namespace

void check_apart(const Call& call, std::span<Region> regions) {
  std::ranges::sort(regions, {}, first_byte);
  for (auto a = regions.begin(); a != regions.end(); ++a) {
    for (auto b = a + 1; b != regions.end() && std::cmp_less(first_byte(*b) - first_byte(*a), a->bytes); ++b) {
      if (b->bytes == 0 || !(a->is_written || b->is_written) || are_interleaved(*a, *b)) continue;
      call.fail("memory that is written to overlaps other memory of the call at 0x", absl::Hex(first_byte(*b)),
                "; give each its own, or pass one array and take its views inside the function");
    }
  }
}

}  // namespace onepass::api
