#pragma once

#include "rewrite/lower/scope.h"

namespace onepass {

/// What a GPU's thread holds of a chain's pairs on one trip. Elementwise work on them has to keep up with the tensor
/// cores, so what few tiles need is put behind a branch: masks, and the slow path of a division or a tanh.
class PairTile : public Scope {
 public:
  /// Of the tile `trip` along the elements, inside `loop`.
  PairTile(Context& context, Scope& rows, const Loop& loop, UOp trip);

  [[nodiscard]] Point extents() const { return counts(set_of(kRows) | set_of(kElements)); }
  /// Defines the nodes that have such a cheaper form. The nested reductions must be defined.
  void take_shortcuts();
  /// Defines a Max along the elements, and the exponentials that are measured from it.
  void define_maximum(const UOp& fold, const Tile& maximum);
  /// The value of `u`, with `outside` past the end of the row. Later work on `u` sees that too.
  Tile padded(const UOp& u, const UOp& outside);

 private:
  /// Gives the masked value from the unmasked one, for the chunks of a scope.
  using Mask = absl::FunctionRef<Tile(Scope&, const Tile&)>;

  void apply_to_rows(const UOp& u);
  /// Whether a test holds in each row, at both ends.
  [[nodiscard]] UOp all_of(const Tile& tests) const;
  void mask_unless_clear(const UOp& where, size_t kept);
  Tile masked_unless(const UOp& is_clear, const Tile& unmasked, Mask mask);

  Context& context_;
  Scope& rows_;
  const Loop& loop_;
  const UOp trip_;
  Scope ends_;  // The first and the last of the thread's elements.
};

}  // namespace onepass
