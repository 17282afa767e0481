#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "uop/uop.h"

namespace onepass {

/// Sums the gradients of one backward pass along axes, with as little work for each element as linearity allows:
///
///     sum(g * c)          = c * sum(g)                   where c is the same along the axes
///     sum(expand(g) * f)  = g * sum(f)                   which a forward pass can work out, since it needs no gradient
///     sum(scatter(g) * f) = sum(g * gather(f))           over the few places that were chosen
///     sum((g @ v.T) * p)  = sum(g * (p @ v))             over the few columns of the product
///
/// It reads the ops of a user's nodes, and so needs the graph's lock.
class GradientSums {
 public:
  struct Scatter {
    UOp values;
    UOp index;
    int axis;
  };

  /// result = left @ right, and the result's gradient.
  struct Product {
    UOp left;
    UOp result;
    UOp gradient;
  };

  /// part = whole[..., i:j], and the part's gradient.
  struct Slice {
    UOp whole;
    UOp part;
    UOp gradient;
  };

  /// False if it has been noted before.
  bool note_gradient(const UOp& u) { return gradients_.insert(u).second; }
  /// `u` is the sum of two gradients.
  void note_accumulation(const UOp& u, const UOps& terms) { accumulations_.try_emplace(u, terms); }
  /// `u` is the gradient of a Gather.
  void note_scatter(const UOp& u, const Scatter& scatter) { scatters_.try_emplace(u, scatter); }
  /// `u` is the gradient of a product's left factor.
  void note_product(const UOp& u, const Product& product) { products_.try_emplace(u, product); }
  /// `u` is that gradient padded with zeros, in any shape.
  void note_slice(const UOp& u, const Slice& slice) { slices_.try_emplace(u, slice); }

  /// The sum of `u`, which is linear in the gradients. It is differentiated as the plain sum.
  [[nodiscard]] UOp operator()(const UOp& u, AxisSet axes);

  /// Ends the backward pass: the sums of one gradient along different axes come to share a pass over it.
  void share_passes() const;

 private:
  class Expansion;

  /// Whether `u` is a gradient, or a derivative's formula of one.
  [[nodiscard]] bool has_gradient(const UOp& u, int depth) const;
  /// The source that has the gradient, if `u` only scales it; else null.
  [[nodiscard]] const UOp* scaled_source(const UOp& u) const;
  /// Null unless `u` is a product's left factor times its gradient, whose rows are worth summing by the last rule.
  /// The factor may be a slice of those rows, as where attention has a sink.
  [[nodiscard]] UOp through_product(const UOp& u, AxisSet axes) const;
  /// The plain sum of a gradient that differs from element to element.
  UOp dense_sum(const UOp& u, AxisSet axes);

  absl::flat_hash_set<UOp> gradients_;
  absl::flat_hash_map<UOp, UOps> accumulations_;
  absl::flat_hash_map<UOp, Scatter> scatters_;
  absl::flat_hash_map<UOp, Product> products_;
  absl::flat_hash_map<UOp, Slice> slices_;
  absl::flat_hash_map<UOp, UOps> dense_sums_;  ///< By the gradient that they are multiples of.
};

}  // namespace onepass
