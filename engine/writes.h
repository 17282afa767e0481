#pragma once

#include "engine/capture.h"
#include "rewrite/kernel/fuse.h"

/// Writing in place. Each Assign gives a new version of a buffer, with a slot of its own and the memory of the version
/// before it. All that reads a version must therefore run before the kernel that writes the next.
namespace onepass::engine {

/// A trace has Assigns to values that are in no memory. A chain of those that leads from an input to what is written
/// back to it becomes further outputs, which write only their parts. The others become expressions.
void place_writes(Template& graph);

/// Schedules the expanded `outputs` of `graph` so that no kernel reads a version too late: by their order where that is
/// possible, and otherwise from a copy of what it needs.
Schedule schedule_writes(const Template& graph, UOps outputs, absl::FunctionRef<Schedule(const UOps&)> schedule);

}  // namespace onepass::engine
