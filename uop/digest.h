#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

namespace onepass {

/// An XXH3-128 hash.
struct Digest {
  uint64_t low = 0;
  uint64_t high = 0;

  static Digest of(const void* data, size_t bytes);
  template <class Contiguous>
  static Digest of(const Contiguous& items) {
    return of(items.data(), items.size() * sizeof(*items.data()));
  }

  [[nodiscard]] std::string hex() const;
  bool operator==(const Digest&) const = default;

  template <class State>
  friend State AbslHashValue(State state, const Digest& digest) {
    return State::combine(std::move(state), digest.low);
  }
};

}  // namespace onepass
