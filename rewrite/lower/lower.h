#pragma once

#include "rewrite/kernel/survey.h"
#include "uop/limits.h"
#include "uop/program.h"

namespace onepass {

/// What each thread of a kernel does.
struct Lowered {
  UOp sink;  ///< A Group of all its effects.
  LaunchShape launch;
  int64_t blocks = 0;
  int64_t mailbox_cells = 0;
  int64_t bytes_read = 0;
  int64_t bytes_written = 0;
};

/// `layout` covers the kernel, and `refusal` has nothing against it.
Lowered lower(const Survey& kernel, const RegisterLayout& layout, const DeviceLimits& limits);

struct Context;
class Scope;
/// The effects of a kernel's passes, and of `then`, which runs after them in the scope of its rows.
UOp run_passes(Context& context, absl::FunctionRef<void(Scope& rows)> then);

}  // namespace onepass
