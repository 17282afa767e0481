#pragma once

#include <string>

#include "uop/op.h"

namespace onepass {

/// A name that a user has given to a part of a program, with those of the parts around it: "layer3/attention".
/// 0 stands for none.
using ScopeId = uint16_t;

/// That of the nodes which this thread builds.
inline thread_local ScopeId current_scope = 0;

/// While this thread has any, the nodes which it builds ask for batch invariance. Those of coroutines end in any order.
inline thread_local int invariance_guards = 0;

/// `outer` itself, once there are too many scopes to number.
ScopeId scope_within(ScopeId outer, const std::string& name);
std::string path_of(ScopeId scope);

/// The op that the user wrote, and where. It serves to name kernels, and to carry the wish for batch invariance.
struct Origin {
  Origin(Op op) : op(op) {}
  operator Op() const { return op; }

  Op op;
  bool is_batch_invariant = invariance_guards > 0;
  ScopeId scope = current_scope;
};

}  // namespace onepass
