#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace onepass {

/// Counts `bytes` towards `live_bytes()` for as long as it lives. Every allocated Memory holds one.
class LiveBytes {
 public:
  explicit LiveBytes(size_t bytes) : bytes_(static_cast<int64_t>(bytes)) {
    total_.fetch_add(bytes_, std::memory_order_relaxed);
  }
  LiveBytes(const LiveBytes&) = delete;
  LiveBytes& operator=(const LiveBytes&) = delete;
  ~LiveBytes() { total_.fetch_sub(bytes_, std::memory_order_relaxed); }

  static int64_t total() { return total_.load(std::memory_order_relaxed); }

 private:
  static inline std::atomic<int64_t> total_ = 0;
  int64_t bytes_;
};

}  // namespace onepass
