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

/// Assigns `value` to the view that `key` names. With a bool tensor in the key, fills in one value where it holds.
void assign_subscript(const Tensor& x, const Subscripts& key, const Operand& value);

}  // namespace onepass
