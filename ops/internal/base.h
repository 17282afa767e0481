#pragma once

#include <absl/container/flat_hash_map.h>

#include <mutex>

#include "ops/internal/window.h"
#include "ops/tensor.h"

namespace onepass {

struct Claim;

namespace api {

/// Where a tensor's elements are.
struct Place {
  Device device;
  /// Not 0 for the stand-ins that a Reducer's functions get, which are on no device. Each tracing has its own number.
  uint64_t trace = 0;
};

/// While one is alive, this thread is tracing a function that will be replayed.
class TraceScope {
 public:
  TraceScope();
  TraceScope(const TraceScope&) = delete;
  TraceScope& operator=(const TraceScope&) = delete;
  ~TraceScope() { current_ = outer_; }

  /// A number that no other trace has; 0 outside them all.
  static uint64_t current() { return current_; }

 private:
  static inline thread_local uint64_t current_ = 0;
  uint64_t outer_;
};

class Base;
using Bases = std::vector<std::shared_ptr<Base>>;

/// While one is alive, the function that this thread traces may write to tensors made outside it. For this thread, each
/// such Base then gives way to a shadow, which starts as a stand-in for its memory.
class Shadows {
 public:
  struct Entry {
    std::shared_ptr<Base> original;
    UOp stand_in;
    std::shared_ptr<Base> shadow;
  };

  /// `originals` have shadows from the start.
  Shadows(Device device, const Bases& originals);
  Shadows(const Shadows&) = delete;
  Shadows& operator=(const Shadows&) = delete;
  ~Shadows() { current_ = outer_; }

  [[nodiscard]] const std::vector<Entry>& all() const { return entries_; }

  /// Null if it has none.
  static Base* of(const Base& original) { return current_ == nullptr ? nullptr : find(original); }
  /// Makes one if need be. Throws if none is alive.
  static Base& to_write(Base& original);

 private:
  static Base* find(const Base& original);
  Base& add(Base& original);

  static inline thread_local Shadows* current_ = nullptr;
  Device device_;
  Shadows* outer_;
  uint64_t trace_ = TraceScope::current();
  std::vector<Entry> entries_;
  absl::flat_hash_map<const Base*, size_t> places_;
};

/// The elements that a tensor and its views share. No two Bases have the same node as their value, so writing to the
/// memory of one never shows in another.
class Base : public std::enable_shared_from_this<Base> {
 public:
  enum class Writer : uint8_t { Library, Replay };

  Base(Place place, UOp value, bool read_only = false, bool is_argument = false);
  Base(const Base&) = delete;
  Base& operator=(const Base&) = delete;
  ~Base();

  [[nodiscard]] const Place& place() const { return place_; }
  [[nodiscard]] bool read_only() const { return read_only_; }
  /// Whether it stands for an array that a traced function is given.
  [[nodiscard]] bool is_argument() const { return is_argument_; }

  [[nodiscard]] UOp value() const {
    if (const Base* shadow = Shadows::of(*this)) return shadow->value();
    const std::lock_guard lock(mutex_);
    return value_;
  }
  [[nodiscard]] bool requires_grad() const {
    if (const Base* shadow = Shadows::of(*this)) return shadow->requires_grad();
    const std::lock_guard lock(mutex_);
    return value_.requires_grad();
  }

  /// By which `grad` finds the value on a tape. Null unless it requires grad.
  [[nodiscard]] std::shared_ptr<Claim> claim() const {
    if (const Base* shadow = Shadows::of(*this)) return shadow->claim();
    const std::lock_guard lock(mutex_);
    return value_.requires_grad() ? claim_ : nullptr;
  }

  /// Writes `elements`, which have the window's shape and the value's dtype, to `window`, moved by `start` times `step`
  /// elements if there is a `start`.
  void assign(const Window& window, const UOp& elements, const UOp& start = {}, int64_t step = 0);
  /// Sets or clears the value's mark. False, and no change, if it is computed from a marked one.
  bool mark(bool marked);
  /// Realizes the value for `writer` to change in place, and returns it. Earlier expressions keep the old elements.
  UOp lend(Writer writer = Writer::Library);

 private:
  /// How many times a marked value, of any Base, has been replaced or dropped.
  static inline std::atomic<uint64_t> updates_ = 0;

  [[nodiscard]] bool predates_an_update() const { return updates_seen_ != updates_.load(std::memory_order_relaxed); }
  void replace(const UOp& next, int times_kept);

  const Place place_;
  const bool read_only_;
  const bool is_argument_;
  const uint64_t made_in_ = TraceScope::current();
  mutable std::mutex mutex_;
  UOp value_;
  std::shared_ptr<Claim> claim_;
  int times_kept_ = 0;                                                ///< See `free_tape`.
  uint64_t updates_seen_ = updates_.load(std::memory_order_relaxed);  ///< When the value was set.
  bool assigned_ = false;  ///< The value comes from an `assign`, which is pending until it is realized.
};

/// A new node with the elements of `value`.
inline UOp copy_of(const UOp& value) { return ir::view(value, value.shape(), {ir::contiguous_strides(value.shape())}); }

/// The dtype that the IR holds a tensor in: for complex, that of its two parts.
constexpr DType stored_type(DType t) {
  return !is_complex(t) ? t : t == DType::Complex64 ? DType::Float32 : DType::Float64;
}

inline Dims dims_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

}  // namespace api

struct Tensor::Impl {
  Impl(std::shared_ptr<api::Base> base, DType dtype, api::Window window)
      : base(std::move(base)),
        dtype(dtype),
        window(std::move(window)),
        shape(this->window.shape.begin(), this->window.shape.end()) {}

  /// The window onto the Base's value, which for a complex tensor holds floats.
  [[nodiscard]] api::Window stored_window() const { return is_complex(dtype) ? window.parts() : window; }

  std::shared_ptr<api::Base> base;
  DType dtype;
  api::Window window;
  Shape shape;  ///< The window's, in the type that users see.
};

}  // namespace onepass
