#pragma once

#include <absl/functional/function_ref.h>

#include "uop/uop.h"

/// The index arithmetic of a kernel graph, and its guards, as nodes of a program.
namespace onepass {

/// The value of an Affine, given those of its Axis and Clamp nodes.
UOp lower_index(const UOp& affine, absl::FunctionRef<UOp(const UOp& base)> value_of);
/// The value of a Clamp, given that of its source.
UOp lower_clamp(const UOp& clamp, const UOp& source);
/// The effect of a Check, given where it has failed and the values there.
UOp lower_check(const UOp& check, const UOp& failed, const UOp& value);

}  // namespace onepass
