#pragma once

#include "engine/capture.h"
#include "engine/report.h"
#include "rewrite/kernel/fuse.h"
#include "rewrite/lower/lower.h"

/// The compiler's passes, in order. Call them inside a Sharing.
namespace onepass::engine {

/// Expands, simplifies, fuses, merges and splits.
Schedule schedule(const Template& graph, const DeviceLimits& limits);

/// A kernel as source code, with what it takes to launch it.
struct Compiled {
  KernelInfo info;
  Program program;
  int64_t blocks = 0;
  int64_t mailbox_cells = 0;
};

/// Lays out, lowers, linearizes and renders. The kernel's hint, if it has a layout, overrules the chooser.
Compiled compile(const Kernel& kernel, const DeviceLimits& limits);

}  // namespace onepass::engine
