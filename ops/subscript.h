#pragma once

#include "tensor.h"

/// Python's `x[key]` and `x[key] = value`, by PyTorch's rules.
namespace onepass {

/// `start:end:step`, with a positive step.
struct Slice {
  std::optional<int64_t> start = std::nullopt;
  std::optional<int64_t> end = std::nullopt;
  int64_t step = 1;
};
/// Python's `None`: a new axis of size 1.
struct NewAxis {};
/// Python's `...`: all the axes that the rest of the key leaves over.
struct Ellipsis {};

using Subscripts = std::vector<std::variant<int64_t, Slice, NewAxis, Ellipsis, Tensor>>;

/// A view, unless the key holds tensors of integers with axes. Those give a copy, and are checked like the index of
/// `gather`, except that they may be negative.
///
/// A 0-d tensor acts as an integer, and is read at once. In a traced function it has no value yet, so the result is a
/// read-only copy: write through `assign_subscript`.
Tensor subscript(const Tensor& x, const Subscripts& key);

/// Writes `value` to the elements that `key` names. Of equal indices the last wins, and one that is out of range writes
/// nothing. With a bool tensor in the key, fills in one value where it holds.
void assign_subscript(const Tensor& x, const Subscripts& key, const Operand& value);

/// A new tensor: `x` once `x[indices] = values`, or with `accumulate`, once each value has been added at its index.
/// An empty entry of `indices` stands for a whole axis.
Tensor index_put(const Tensor& x, const std::vector<std::optional<Tensor>>& indices, const Operand& values,
                 bool accumulate = false);

}  // namespace onepass
