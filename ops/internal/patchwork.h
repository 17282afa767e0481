#pragma once

#include <absl/container/flat_hash_map.h>

#include "ops/internal/window.h"

namespace onepass::api {

/// How gradients were put together from windows, so that one window can be read back without computing the whole.
/// The backward pass of n writes to the rows of a buffer would otherwise compute n gradients of all of it.
class Patchwork {
 public:
  /// `whole` is zeros, with `part` added at `window`.
  void note_placed(const UOp& whole, const UOp& part, const Window& window);
  /// `whole` is `from`, with zeros at `window`.
  void note_cleared(const UOp& whole, const UOp& from, const Window& window);
  void note_sum(const UOp& whole, const UOp& a, const UOp& b);

  /// What `window`, whose elements do not overlap, shows of `whole`; null for zeros.
  [[nodiscard]] UOp read(const UOp& whole, const Window& window) const;

 private:
  struct Piece {
    enum class Kind : uint8_t { Placed, Cleared, Sum };
    Kind kind;
    UOps sources;
    Window window;
  };

  absl::flat_hash_map<UOp, Piece> pieces_;
};

}  // namespace onepass::api
