#pragma once

#include "uop/uop.h"

/// Memory changes: an Assign writes in place, and so may whoever else has borrowed or exported memory. These keep what
/// lazy expressions and gradients still need of it, and copy no more than that.
namespace onepass::engine {

/// Tells a `source` that is watched of a user's node that has been built on it. If that is no smaller, its own readers
/// are watched for in turn.
void note_reader(const UOp& source, const UOp& reader);
/// Computes the small readers of `target`, a Buffer that is about to be written to, so that they need no copy of all
/// of it. It forgets the readers.
void compute_readers(const UOp& target, Device device);

/// A node that takes the gradient of `u` on to its sources and does not hold its elements. It needs the graph's lock.
UOp history_of(const UOp& u);

/// Makes the tapes of `results`, which have just been computed, read copies of the shared memory that they read.
void save_shared_inputs(const UOps& results, Device device);

}  // namespace onepass::engine
