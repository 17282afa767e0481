#pragma once

#include <functional>
#include <string>

#include "../tensor.h"

namespace onepass {

/// A user's combiner: an associative operation on a tuple, the state, for `reduce` and `scan`.
///
///     const Reducer top2("top2", {-INFINITY, -INFINITY}, [](const Tensors& a, const Tensors& b) -> Tensors {
///       return {maximum(a[0], b[0]), maximum(minimum(a[0], b[0]), maximum(a[1], b[1]))};
///     });
///     const Tensors best = reduce({x, full_like(x, -INFINITY)}, top2, {.dim = -1});
///
/// Its functions are traced, on the first use with each list of source dtypes: they get 0-d stand-ins that have no
/// value, and may apply only elementwise ops to those and to numbers. A member of the state has its source's dtype,
/// except that the 16-bit floats are carried in float32 and rounded once at the end.
class Reducer {
 public:
  class Tile;
  struct Impl;

  /// Merges two states. In a scan, `left` covers the elements that come first.
  using Combine = std::function<Tensors(const Tensors& left, const Tensors& right)>;
  /// The state of a whole tile, where that is cheaper than merging its elements one by one.
  using Summarise = std::function<Tensors(const Tile& tile)>;

  /// `identity` is the state of no elements. For an integer member, an infinity stands for the end of its range.
  Reducer(std::string name, std::vector<Scalar> identity, Combine combine, Summarise summarise = nullptr);

  [[nodiscard]] Impl& impl() const { return *impl_; }

 private:
  std::shared_ptr<Impl> impl_;
};

/// The elements that one thread holds in its registers. Those that a `condition` leaves out hold the identity.
class Reducer::Tile {
 public:
  explicit Tile(Tensors element) : element_(std::move(element)) {}

  [[nodiscard]] size_t size() const { return element_.size(); }
  /// Member `i` of each element's state.
  [[nodiscard]] const Tensor& operator[](size_t i) const;

  /// These fold an expression of the members over the tile, and keep its dtype; a sum of bools is int64. What they
  /// return may be used in further folds.
  [[nodiscard]] Tensor sum(const Tensor& x) const;
  [[nodiscard]] Tensor amax(const Tensor& x) const;
  [[nodiscard]] Tensor amin(const Tensor& x) const;
  [[nodiscard]] Tensors fold(const Reducer& reducer, const Tensors& sources) const;

 private:
  Tensors element_;
};

struct ReduceOptions {
  Axes dim = std::nullopt;  ///< None, or `{}`, is every axis.
  bool keepdim = false;
  /// A state that enters each result once. Each member broadcasts to the results' shape.
  std::vector<Operand> init = {};
  /// Bool. Elements count only where it holds.
  std::optional<Tensor> condition = std::nullopt;
};

/// Merges the elements along `dim` and returns the members of the state. `sources` broadcast together and are the state
/// of each single element; an `arange` among them gives positions. A reducer that is found not to commute takes the
/// elements in row-major order, at the cost of a scan.
Tensors reduce(const Tensors& sources, const Reducer& reducer, const ReduceOptions& options = {});

struct ScanOptions {
  int64_t dim = -1;
  bool reverse = false;    ///< Start from the last element.
  bool exclusive = false;  ///< Leave each element out of its own result.
  /// The state before the first element. Each member broadcasts to the sources' shape without `dim`.
  std::vector<Operand> init = {};
  /// Bool. Elements count only where it holds.
  std::optional<Tensor> condition = std::nullopt;
};

/// The state after each element along `dim`. The reducer need not commute.
Tensors scan(const Tensors& sources, const Reducer& reducer, const ScanOptions& options = {});

}  // namespace onepass
