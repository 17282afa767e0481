#pragma once

#include "tests/support/tensors.h"

/// For tests of what `explain` says.
namespace onepass::testing {

/// A tensor on sim, of any size, that may be explained but not run: its memory is never touched.
inline Tensor stand_in(const Shape& shape, DType dtype = DType::Float32, Device simulator = kSim) {
  alignas(16) static const std::byte kNowhere{};
  return from_blob(&kNowhere, shape, dtype, simulator);
}

inline int64_t bytes_of(const Tensor& x) { return x.numel() * size_of(x.dtype()); }

inline int64_t bytes_read(const Explanation& plan) {
  int64_t total = 0;
  for (const KernelInfo& kernel : plan.kernels) total += kernel.bytes_read;
  return total;
}

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string::npos; }

inline int occurrences(std::string_view text, std::string_view part) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + part.size())) ++count;
  return count;
}

}  // namespace onepass::testing
