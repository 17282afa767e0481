#pragma once

#include <vector>

#include "uop/notes.h"

namespace onepass::api {

/// A node, as it can be read without the graph's lock.
struct TapeEntry {
  /// Whether the gradient of the node goes on to that source of its definition.
  [[nodiscard]] bool flows_to(size_t i) const { return node.flows_to(i) && definition.src(i).requires_grad(); }

  UOp node;
  UOp definition;
  std::shared_ptr<Claim> claim;       ///< Null unless a tensor has held it.
  std::shared_ptr<const Past> freed;  ///< Null unless the tape has been cut here.
};

/// All that a gradient reaches from `roots`, sources first.
std::vector<TapeEntry> tape_of(const UOps& roots);

/// `roots`, and after them what a `grad` of theirs would rather read than compute again.
UOps with_statistics(UOps roots);

/// That of `u`, which requires grad, with one more holder.
std::shared_ptr<Claim> claim_of(const UOp& u);

/// Frees the tape beneath a value that is being overwritten, so that a running average does not keep the graph of every
/// step. True if it has. The nodes there are left as they are, since other tensors may have them.
///
/// That changes no gradient if no tensor holds a value beneath `old`. If one does, the tape is kept, except where it
/// would grow for ever in a training loop; asking for that gradient is then an error. `times_kept` counts the calls
/// that have kept this tensor's tape.
bool free_tape(const UOp& old, int times_kept);
/// The same for a value that its tensor has dropped, and only if that changes no gradient.
void free_unused_tape(const UOp& dropped);

}  // namespace onepass::api
